package receiver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/kube"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/text/enum"
)

const (
	eventsPerSecond   = 50
	eventsConcurrency = 8
	eventsPerSandbox  = 10
	// The API server keeps an Event for an hour after its last write, unless it is set up otherwise.
	eventRepeat = 20 * time.Minute
	// This is the limit of the events.k8s.io API, through which the same Events can be read.
	maxEventBytes = 1 << 10
	// A name has 253 characters at most, and must also hold a notice's id.
	maxNamePrefix = 200
)

// Events writes Kubernetes Events. `kubectl describe` finds them by their object's kind, name and UID, and OpenShell by its kind and name.
type Events struct {
	config *rest.Config
	client corev1client.EventsGetter
}

// NewEvents returns a receiver with a rate limit of its own.
func NewEvents(cluster *rest.Config) (*Events, error) {
	config := rest.CopyConfig(cluster)
	config.QPS, config.Burst = eventsPerSecond, 2*eventsPerSecond
	client, err := corev1client.NewForConfig(config)
	return &Events{config, client}, err
}

func (*Events) Traits() Traits {
	return Traits{Kind: "events", Concurrency: eventsConcurrency, RepeatEvery: eventRepeat, SandboxBurst: eventsPerSandbox, NeedsObject: true}
}

// Send names the Event after the notice, so that a retry or another replica writes no second one.
func (e *Events) Send(ctx context.Context, notice Notice) error {
	event := newEvent(notice)
	if event == nil {
		return nil
	}
	events, verb := e.client.Events(event.Namespace), "create"
	_, err := events.Create(ctx, event, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) && notice.Repeat {
		patch, _ := json.Marshal(map[string]any{"count": event.Count, "lastTimestamp": event.LastTimestamp, "message": event.Message, "involvedObject": event.InvolvedObject})
		verb = "patch"
		_, err = events.Patch(ctx, event.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	namespaceIsGone := verb == "create" && (apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause))
	if err == nil || apierrors.IsAlreadyExists(err) || namespaceIsGone {
		return nil
	}
	return kube.Explain(e.config, verb+" events in namespace "+event.Namespace, err)
}

// newEvent returns nil if the cluster has no object to put it on.
func newEvent(notice Notice) *corev1.Event {
	sandbox, object := notice.Sandbox, notice.Object
	if object == nil || sandbox.GetRecording() || sandbox.GetPhase() == v1.Phase_PHASE_DELETING || sandbox.GetPhase() == v1.Phase_PHASE_DELETED {
		return nil
	}
	kind := observe.FindKind(func(kind *observe.Kind) bool { return kind.ObjectKind == object.GetKind() })
	prefix := strings.TrimRight(object.GetName()[:min(len(object.GetName()), maxNamePrefix)], ".-")
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.GetNamespace(), Name: prefix + "." + notice.ID},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: schema.GroupVersion{Group: kind.Group, Version: kind.Versions[0]}.String(), Kind: kind.Name,
			Namespace: sandbox.GetNamespace(), Name: object.GetName(), UID: types.UID(object.GetUid()),
		},
		Source: corev1.EventSource{Component: observe.OwnEventSource}, ReportingController: observe.OwnEventSource,
		FirstTimestamp: metav1.NewTime(notice.At), LastTimestamp: metav1.NewTime(notice.At), Count: 1,
		Type: corev1.EventTypeNormal, Reason: observe.ReasonSandboxUnblocked, Message: "The sandbox is no longer blocked.",
	}
	if !notice.Cleared {
		event.Type, event.Reason, event.Message = corev1.EventTypeWarning, observe.ReasonSandboxBlocked, blockedMessage(sandbox)
	}
	if notice.Repeat {
		event.LastTimestamp, event.Count = metav1.Now(), 1+int32(time.Since(notice.At)/eventRepeat)
	}
	return event
}

// blockedMessage leaves Kubernetes' own message out where there is an explanation: it is in the Events beside this one.
func blockedMessage(sandbox *v1.Sandbox) string {
	blocker, verdict := WorstBlocker(sandbox), enum.Words(sandbox.GetVerdict())
	if sandbox.GetVerdict() == v1.Verdict_VERDICT_UNKNOWN {
		verdict = "blocked"
	}
	heading := strings.ToUpper(verdict[:1]) + verdict[1:]
	if role := blocker.GetRole(); role != "" && role != v1.RoleWorkload {
		heading += " (" + role + " pod)"
	}
	advice := observe.Cut(fix(blocker), maxEventBytes/2)
	explanation := oneLine(heading+":", cmp.Or(blocker.GetExplanation(), blocker.GetMessage()))
	return oneLine(observe.Cut(explanation, maxEventBytes-len(advice)-1), advice)
}
