package receiver

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
)

func blockedBy(cause string) *v1.Sandbox {
	return &v1.Sandbox{
		Cluster: "east 1", Namespace: "ns", Id: "x", Name: "x", Workspace: "team", Verdict: v1.Verdict_VERDICT_NEEDS_ACTION, CreatedAt: timestamppb.Now(),
		Blockers: []*v1.Blocker{{
			Verdict: v1.Verdict_VERDICT_NEEDS_ACTION, Causes: []*v1.Cause{{Code: cause}}, Explanation: "It is too large.", Advice: []*v1.Advice{{Text: "Ask for less."}},
		}},
	}
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAWebhookIsACloudEventSignedWithEachSecret(t *testing.T) {
	secrets := []string{"whsec_b2xkIHNlY3JldCBvZiAyNCBieXRlcy4u", "whsec_bmV3IHNlY3JldCBvZiAyNCBieXRlcy4u"}
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		event, err := cehttp.NewEventFromHTTPRequest(request)
		if !assert.NoError(t, err) {
			return
		}
		assert.NoError(t, event.Validate())
		assert.Equal(t, []string{"id", typeCleared, "/clusters/east%201", "ns/x"}, []string{event.ID(), event.Type(), event.Source(), event.Subject()})
		assert.Contains(t, string(event.Data()), `"created_at"`)
		assert.Equal(t, "Bearer token", request.Header.Get("Authorization"))
		for _, secret := range secrets {
			verifier, _ := standardwebhooks.NewWebhook(secret)
			assert.NoError(t, verifier.Verify(event.Data(), request.Header))
		}
	}))
	defer server.Close()
	webhook, err := NewWebhook(config.NotifyRule{
		Webhook: server.URL, SecretFile: file(t, "\ufeff"+strings.Join(secrets, "\r\n")+"\r\n"), AuthorizationFile: file(t, "Bearer token\n"),
		CAFile: file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
	})
	require.NoError(t, err)
	assert.NoError(t, webhook.Send(t.Context(), Notice{ID: "id", Cleared: true, At: time.Now().Add(-time.Hour), Sandbox: blockedBy("a")}))
}

func TestABadSecretIsNamedAndNotRepeated(t *testing.T) {
	for text, want := range map[string]string{"": "it is empty", "hunter2!": "not a secret", "whsec_": "not a secret"} {
		_, err := NewWebhook(config.NotifyRule{SecretFile: file(t, text)})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestARedirectIsAFailure(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	webhook, err := NewWebhook(config.NotifyRule{Webhook: server.URL})
	require.NoError(t, err)
	assert.ErrorContains(t, webhook.Send(t.Context(), Notice{ID: "id", Sandbox: blockedBy("a")}), "307 Temporary Redirect, and redirects are not followed")
}

func TestAnotherCauseResolvesTheAlertOfTheLast(t *testing.T) {
	posted := make(chan []alert, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var alerts []alert
		body, _ := io.ReadAll(request.Body)
		assert.NoError(t, json.Unmarshal(body, &alerts))
		assert.Equal(t, "/prefix/api/v2/alerts", request.URL.Path)
		posted <- alerts
	}))
	defer server.Close()
	for _, path := range []string{"/prefix/", "/prefix/api/v2/alerts"} {
		alertmanager, err := NewAlertmanager(config.NotifyRule{Alertmanager: server.URL + path})
		require.NoError(t, err)
		require.NoError(t, alertmanager.Send(t.Context(), Notice{Sandbox: blockedBy("new"), Previous: blockedBy("old")}))
		firing := map[string]bool{}
		for _, alert := range <-posted {
			firing[alert.Labels["cause"]] = alert.EndsAt.After(time.Now())
			assert.False(t, alert.EndsAt.Before(alert.StartsAt))
		}
		assert.Equal(t, map[string]bool{"new": true, "old": false}, firing)
	}
}

func TestAnAlertStartsWhenItIsSentSoThatItWaitsForItsGroup(t *testing.T) {
	var alerts []alert
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&alerts))
	}))
	alertmanager, err := NewAlertmanager(config.NotifyRule{Alertmanager: server.URL})
	require.NoError(t, err)
	sandbox, sentAt := blockedBy("a"), time.Now()
	sandbox.Blockers[0].Since = timestamppb.New(time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))

	require.NoError(t, alertmanager.Send(t.Context(), Notice{Sandbox: sandbox}))
	server.Close()

	require.Len(t, alerts, 1)
	assert.WithinRange(t, alerts[0].StartsAt, sentAt, time.Now())
	assert.Equal(t, "2020-01-02T03:04:05Z", alerts[0].Annotations["since"])
}

func TestAnEventFitsTheAPIAndKeepsItsFix(t *testing.T) {
	sandbox := blockedBy("a")
	sandbox.Blockers[0].Explanation = "Image \x1b[2J\u202e\n" + strings.Repeat("é", 2000)
	object := &v1.ObjectRef{Kind: v1.ObjectKind_OBJECT_KIND_SANDBOX, Name: strings.Repeat("a-", 126) + "a", Uid: "uid"}

	event := newEvent(Notice{ID: "blocked-" + strings.Repeat("0", 32), Sandbox: sandbox, Object: object})

	assert.Empty(t, validation.IsDNS1123Subdomain(event.Name))
	assert.LessOrEqual(t, len(event.Message), maxEventBytes)
	assert.Regexp(t, `^Needs action: Image \[2J é.*é Ask for less\.$`, event.Message)
}
