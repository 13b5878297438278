package receiver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/text/enum"
)

const (
	alertsPath              = "/api/v2/alerts"
	alertmanagerConcurrency = 16

	// Alertmanager keeps alerts only in memory, and resolves one whose end has passed. So each is sent again and again,
	// with an end so far off that an outage of the notifiers does not pass for a recovery.
	alertRepeat   = time.Minute
	alertLifetime = time.Hour
	// Alertmanager keeps an alert's later end if the new one is still to come by its own clock.
	clockSkew = 10 * time.Second
)

// Alertmanager fires one alert for each blocked sandbox, and resolves it.
type Alertmanager struct{ endpoint *endpoint }

// NewAlertmanager takes Alertmanager's base URL from the rule, or that of its API for alerts.
func NewAlertmanager(rule config.NotifyRule) (*Alertmanager, error) {
	address, err := url.Parse(rule.Alertmanager)
	if err != nil {
		return nil, err
	}
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), alertsPath) + alertsPath
	endpoint, err := newEndpoint(rule, address.String(), alertmanagerConcurrency)
	return &Alertmanager{endpoint}, err
}

func (*Alertmanager) Traits() Traits {
	return Traits{Kind: "alertmanager", Concurrency: alertmanagerConcurrency, RepeatEvery: alertRepeat}
}

type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// Send also resolves the previous alert: labels are an alert's identity, so another cause or verdict is another alert.
func (a *Alertmanager) Send(ctx context.Context, notice Notice) error {
	var alerts []alert
	now := time.Now()
	if !notice.Cleared {
		alerts = append(alerts, newAlert(notice.Sandbox, now, now.Add(alertLifetime)))
	}
	if notice.Previous != nil {
		ended := now.Add(-clockSkew)
		if resolved := newAlert(notice.Previous, ended, ended); notice.Cleared || !maps.Equal(resolved.Labels, alerts[0].Labels) {
			alerts = append(alerts, resolved)
		}
	}
	body, err := json.Marshal(alerts)
	if err != nil {
		return err
	}
	return a.endpoint.post(ctx, func(request *http.Request) error {
		request.Header.Set("Content-Type", "application/json")
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		return nil
	})
}

// newAlert does not start at the blocker's own time: Alertmanager skips group_wait for an alert that is older than that,
// and would send it alone. Of an alert's repeats it keeps the earliest start.
func newAlert(sandbox *v1.Sandbox, startsAt, endsAt time.Time) alert {
	blocker := WorstBlocker(sandbox)
	cause := diagnose.MainCause(blocker)
	return alert{
		StartsAt: startsAt, EndsAt: endsAt,
		Labels: map[string]string{
			"alertname": "SandboxBlocked",
			"cluster":   sandbox.GetCluster(), "namespace": sandbox.GetNamespace(), "sandbox_id": sandbox.GetId(),
			"workspace": sandbox.GetWorkspace(), "sandbox": sandbox.GetName(),
			"cause": cause, "verdict": enum.Label(sandbox.GetVerdict()), "actor": actorLabel(blocker.GetActor()),
		},
		Annotations: map[string]string{
			"summary":     oneLine(fmt.Sprintf("Sandbox %s/%s is blocked by %s (%s).", sandbox.GetWorkspace(), sandbox.GetName(), cause, enum.Words(sandbox.GetVerdict()))),
			"description": oneLine(blocker.GetExplanation()),
			"fix":         fix(blocker),
			"message":     oneLine(blocker.GetMessage()),
			"since":       cmp.Or(blocker.GetSince(), sandbox.GetCreatedAt()).AsTime().Format(time.RFC3339),
		},
	}
}

// actorLabel is never empty, because Alertmanager drops such a label.
func actorLabel(actor v1.Actor) string {
	if actor == v1.Actor_ACTOR_UNSPECIFIED {
		return "none"
	}
	return enum.Label(actor)
}
