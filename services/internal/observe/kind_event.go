package observe

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Events are joined to the objects of the other kinds by namespace and UID. A tenant can write an Event that
// names any object and any source, so it counts only in the namespace that it is kept in.
var Events = register(&Kind{
	Name: "Event", Resource: "events", Versions: []string{"v1"}, Type: &corev1.Event{},
	Without: "pull progress, mount failures and an autoscaler's answers do not show",
})

// routine lists the reasons of Normal Events that only repeat what the object's state tells.
// Killing is not one: nothing else says that the kubelet ended a container.
var routine = map[string]bool{
	"Scheduled": true, "Created": true, "Started": true,
	"SuccessfulMountVolume": true, "AddedInterface": true,
	"SandboxPodCreated": true, "SandboxReady": true, "SandboxSuspended": true,
	"SuccessfulCreate": true, "SuccessfulDelete": true,
}

// An Event's message is bounded by its reason. The shortest limit is the one that the events.k8s.io API sets.
const (
	maxEventBytes     = 1 << 10
	maxTellingBytes   = 4 << 10
	maxEventWordBytes = 128
)

// MaxEventReadBytes is the most that TrimEvent reads of a message.
const MaxEventReadBytes = 2 * MaxMessageBytes

// telling lists the reasons that can give a status its cause or its progress. Other Events are dropped and cut before these.
var telling = sets.New(
	"FailedScheduling", "TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated", "NoCompatibleInstanceTypes",
	"NetworkNotReady", "FailedCreatePodContainer", "FailedCreatePodSandBox", "FailedPodSandBoxStatus", "FailedPrepareDynamicResources",
	"FailedAttachVolume", "FailedMount", "FailedMapVolume", "SuccessfulAttachVolume", "ProvisioningFailed",
	"Pulling", "Pulled", "Failed", "BackOff", "InspectFailed", "ErrImageNeverPull", "FailedToRetrieveImagePullSecret",
	"Unhealthy", "FailedPostStartHook", "Killing", "FailedKillPod", "NodeNotReady", "Preempted", "Preempting", "Evicted", "TaintManagerEviction",
	"SandboxPodCreateFailed", ReasonFailedCreate, "Disrupted", "ScaleDown",
)

// IsTelling reports whether the Event has a reason that can decide a status.
func IsTelling(event *v1.Event) bool { return telling.Has(event.GetReason()) }

func isAboutScheduling(reason, container string) bool {
	return container == "" && (reason == "FailedScheduling" || reason == "NotTriggerScaleUp")
}

func eventMessageLimit(reason, container string) int {
	switch {
	case isAboutScheduling(reason, container):
		return MaxMessageBytes
	case telling.Has(reason):
		return maxTellingBytes
	}
	return maxEventBytes
}

// Event returns the Event as a fact about the same object as about, or nil if it is routine.
func Event(event *corev1.Event, about *v1.Fact, now time.Time) *v1.Fact {
	if about == nil || IsRoutine(event) {
		return nil
	}
	fact := About(about, event.ResourceVersion, now)
	fact.Body = &v1.Fact_Event{Event: TrimEvent(event)}
	return fact
}

// The source and the reasons of the Events that the notifier writes.
const (
	OwnEventSource         = "sandwatch"
	ReasonSandboxBlocked   = "SandboxBlocked"
	ReasonSandboxUnblocked = "SandboxUnblocked"
)

// IsOwnEvent reports whether the notifier wrote an Event. The reason decides where the source is not shown, as in `kubectl get events`.
func IsOwnEvent(source, reason string) bool {
	return source == OwnEventSource || source == "" && (reason == ReasonSandboxBlocked || reason == ReasonSandboxUnblocked)
}

// IsRoutine reports whether the Event says nothing that its object's state does not.
// Sandwatch's own are such: folded back in, each would keep alive the blocker that it tells of.
func IsRoutine(event *corev1.Event) bool {
	return event.Type != corev1.EventTypeWarning && routine[event.Reason] || IsOwnEvent(source(event), event.Reason)
}

// IsFromAutoscaler reports whether the Event claims to be a node autoscaler's. Pass its namespace to fit.Cluster.SawAutoscaler.
func IsFromAutoscaler(event *corev1.Event) bool {
	switch event.Reason {
	case "TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp":
		return true
	}
	from := source(event)
	return strings.Contains(from, "cluster-autoscaler") || strings.Contains(from, "karpenter")
}

// TrimEvent returns what is kept of an Event. The scheduler fills eventTime and series; the kubelet,
// the older count and timestamps.
func TrimEvent(event *corev1.Event) *v1.Event {
	firstAt := cmp.Or(timestamp(event.FirstTimestamp.Time), timestamp(event.EventTime.Time), timestamp(event.CreationTimestamp.Time))
	lastAt, count := timestamp(event.LastTimestamp.Time), event.Count
	if series := event.Series; series != nil {
		lastAt, count = cmp.Or(timestamp(series.LastObservedTime.Time), lastAt), max(count, series.Count)
	}
	container := Clip(containerOf(event.InvolvedObject.FieldPath), maxEventWordBytes)
	limit := eventMessageLimit(event.Reason, container)
	return &v1.Event{
		Uid:       word(string(event.UID)),
		Warning:   event.Type == corev1.EventTypeWarning,
		Reason:    Clip(event.Reason, maxEventWordBytes),
		Message:   message(event.Message, limit, 2*limit),
		Source:    Clip(source(event), maxEventWordBytes),
		Container: container,
		Count:     max(count, 1),
		FirstAt:   cmp.Or(firstAt, lastAt),
		LastAt:    cmp.Or(lastAt, firstAt),
	}
}

func source(event *corev1.Event) string {
	return cmp.Or(event.Source.Component, event.ReportingController)
}

// containerOf reads the name out of a field path such as "spec.initContainers{setup}".
func containerOf(fieldPath string) string {
	_, name, _ := strings.Cut(fieldPath, "{")
	return strings.Clone(strings.TrimSuffix(name, "}")) // It must not keep a long path alive.
}
