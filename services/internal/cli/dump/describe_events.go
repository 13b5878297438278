package dump

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Only the newest Events bear on a status, and each is compared with every container.
const maxDescribedEvents = 256

// describedEvents looks for rows in the whole description if it has lost the heading over them.
func (d *Dump) describedEvents(fields describedFields, all []describedLine) []*eventRow {
	var table eventTable
	if fields.has("Events") {
		all = fields["Events"]
	}
	for _, line := range all {
		// The copy lets the rest of the description's text go.
		if !table.read(strings.Clone(line.text)) && fields.has("Events") {
			d.note("line %d is %s, and was ignored", line.number, notKubectl)
		}
	}
	return withAges(withoutOwn(table.rows))
}

// times returns when a row was first and last seen, given the time from which its ages count back.
func (r eventRow) times(now time.Time) (first, last time.Time) {
	if r.dated {
		return r.first, r.last
	}
	return now.Add(r.first.Sub(placeholderNow)), now.Add(r.last.Sub(placeholderNow))
}

// savedAt is a time that is no later than the description, or zero if it shows none.
func (p *description) savedAt() time.Time {
	pod := p.pod()
	newest := newestInPod(pod)
	for _, event := range p.events {
		// A pod's start time is when its node first saw it, so the node's Events are no older.
		if started := pod.Status.StartTime; event.dated {
			newest = later(newest, event.last)
		} else if started != nil && (event.reason == "Scheduled" || event.from == "kubelet") {
			newest = later(newest, started.Add(placeholderNow.Sub(event.first)))
		}
	}
	return newest
}

// pairLabel relates OpenShell's two pods. A description shows only a controlling owner, which the supervisor lacks.
const pairLabel = "openshell.ai/boundary-pair"

// adoptDescribed turns descriptions into pods and Events, now that the time of the input is known.
func (d *Dump) adoptDescribed() {
	owners := map[objectName][]metav1.OwnerReference{}
	for _, p := range d.described {
		if pod := p.pod(); pod.Labels[pairLabel] != "" && pod.OwnerReferences != nil {
			owners[objectName{pod.Namespace, pod.Labels[pairLabel]}] = pod.OwnerReferences
		}
	}
	// A later description of one pod is the newer, and the pod's own JSON says more than either.
	for _, p := range slices.Backward(d.described) {
		pod := p.pod()
		if known, found := d.pods.find(pod.Namespace, pod.Name); found {
			pod = known
		} else {
			if pod.OwnerReferences == nil {
				pod.OwnerReferences = owners[objectName{pod.Namespace, pod.Labels[pairLabel]}]
			}
			p.complete(pod, d.now())
			d.inferred[d.pods.add(pod)] = inference{eventsExpired: p.expired && pod.Status.StartTime != nil}
		}
		for i, row := range p.events {
			d.events.add(row.event(pod, i, d.now()))
		}
		*p = description{}
	}
}

// joinRowsToPods makes Events of the rows that are about a pod whose state is in the input. A pod with no name
// is the one that the rows are about, and rows with no name are about the only pod.
func (d *Dump) joinRowsToPods() {
	if len(d.rows) == 0 {
		return
	}
	byName := map[string]int{}
	for name, i := range d.pods.index {
		byName[name.name] = max(i, byName[name.name])
	}
	if d.pods.len() == 1 && d.section == 0 {
		byName[""] = 0
	}
	number, pod, podAt := maxDescribedEvents, &corev1.Pod{}, -1
	d.rows = slices.DeleteFunc(d.rows, func(row *eventRow) bool {
		i, found := d.pods.index[row.about.objectName]
		if !found && row.about.namespace == "" {
			i, found = byName[row.about.name]
		}
		// Rows that name no object may also be the tail of an owner's or a claim's description.
		if !found || row.stated || row.about.kind != podKind && (row.about.kind != "" || slices.Contains([]topic{refusal, provisioning}, readRow(*row).topic)) {
			return false
		}
		if number++; i != podAt {
			pod, podAt = d.pods.at(i), i
		}
		d.events.add(row.event(pod, number, d.now()))
		return true
	})
}

// complete fills in what a description leaves out of the pod, from its Events.
func (p *description) complete(pod *corev1.Pod, now time.Time) {
	created := now
	for _, event := range p.events {
		if first, _ := event.times(now); first.Before(created) {
			created = first
		}
	}
	if started := pod.Status.StartTime; started != nil && (started.Time.Before(created) || p.events == nil || p.events[0].reason == "Scheduled") {
		created = started.Time
	}
	pod.CreationTimestamp = metav1.NewTime(created)
	for _, event := range slices.Backward(p.events) {
		status := failingContainer(pod)
		if status == nil || status.State.Waiting.Message != "" {
			return
		}
		// The kubelet reports a container that it cannot create or start as "Error: " and the state's message.
		reason := status.State.Waiting.Reason
		if said, ok := strings.CutPrefix(event.message, "Error: "); ok && strings.Contains(reason, "Container") {
			status.State.Waiting.Message = said
		} else if reason == "CrashLoopBackOff" && strings.HasPrefix(event.message, "Back-off restarting") {
			status.State.Waiting.Message = event.message
		}
	}
}

func (r eventRow) event(pod *corev1.Pod, row int, now time.Time) *corev1.Event {
	about := corev1.ObjectReference{Kind: podKind, Namespace: pod.Namespace, Name: pod.Name}
	if name := r.containerIn(pod); name != "" {
		about.FieldPath = "spec.containers{" + name + "}"
	}
	first, last := r.times(now)
	kind := corev1.EventTypeNormal
	if r.warning {
		kind = corev1.EventTypeWarning
	}
	name := fmt.Sprintf("%s.%04d", pod.Name, row)
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, UID: types.UID(name), ResourceVersion: strconv.Itoa(row + 1)},
		InvolvedObject: about, Type: kind, Reason: r.reason, Message: r.message, Source: corev1.EventSource{Component: r.from}, Count: r.count,
		FirstTimestamp: metav1.NewTime(first), LastTimestamp: metav1.NewTime(last),
	}
}

// containerIn works out which container an Event is about, as a description does not say.
func (r eventRow) containerIn(pod *corev1.Pod) string {
	if name := cmp.Or(r.container, firstGroup(namedContainer, r.message)); name != "" {
		return name
	}
	switch r.reason {
	case "Pulling", "Pulled", "Failed", "BackOff", "InspectFailed", "ErrImageNeverPull":
	case "Unhealthy", "ProbeWarning", "FailedPostStartHook", "Killing":
		return r.unreadyContainer(pod)
	default:
		return ""
	}
	_, rest, _ := strings.Cut(r.message, `"`)
	quoted, _, _ := strings.Cut(rest, `"`)
	failing, found := failingContainer(pod), ""
	for _, container := range someOf(pod.Spec.InitContainers, pod.Spec.Containers) {
		runsIt := quoted != "" && (quoted == container.Image || quoted == container.Image+":latest")
		if runsIt && (found == "" || failing != nil && failing.Name == container.Name) {
			found = container.Name
		}
	}
	if found == "" && failing != nil && r.warning {
		return failing.Name
	}
	return found
}

// unreadyContainer is the container that is not ready and has the probe that the Event names, if it names one.
// Of several, it is the one that has restarted most.
func (r eventRow) unreadyContainer(pod *corev1.Pod) string {
	statuses := someOf(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	kind, _, _ := strings.Cut(r.message, " probe ")
	found, restarts := "", int32(-1)
	for _, spec := range someOf(pod.Spec.InitContainers, pod.Spec.Containers) {
		probe, named := map[string]*corev1.Probe{"Liveness": spec.LivenessProbe, "Readiness": spec.ReadinessProbe, "Startup": spec.StartupProbe}[kind]
		i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name })
		// A pod that was made from its status shows no probes.
		if i < 0 || named && probe == nil && pod.Spec.NodeName != someNode || statuses[i].Ready && kind != "Liveness" {
			continue
		}
		if statuses[i].RestartCount > restarts {
			found, restarts = spec.Name, statuses[i].RestartCount
		}
	}
	return found
}

func failingContainer(pod *corev1.Pod) *corev1.ContainerStatus {
	for _, status := range someOf(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason) {
			return &status
		}
	}
	return nil
}

// someOf joins a pod's init containers and its others, up to more than any real pod has.
func someOf[T any](init, others []T) []T {
	const most = 64
	return slices.Concat(init[:min(len(init), most)], others[:min(len(others), most)])
}
