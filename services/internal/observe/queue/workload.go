package queue

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/observe/fit"
)

// A tenant writes a Workload's pod templates. One with more than this is left to Kueue's own words.
const (
	maxRuleBytes    = 2 << 10
	maxResources    = 16
	maxMessageBytes = 2 << 10
)

type workloadObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		QueueName string   `json:"queueName"`
		Priority  int32    `json:"priority"`
		Active    *bool    `json:"active"`
		PodSets   []podSet `json:"podSets"`
	} `json:"spec"`
	Status struct {
		Conditions      []metav1.Condition `json:"conditions"`
		AdmissionChecks []struct {
			Name    string `json:"name"`
			State   string `json:"state"`
			Message string `json:"message"`
		} `json:"admissionChecks"`
		ResourceRequests []struct {
			Resources corev1.ResourceList `json:"resources"`
		} `json:"resourceRequests"`
		ReclaimablePods []struct{} `json:"reclaimablePods"`
		Admission       struct {
			PodSetAssignments []struct {
				ResourceUsage corev1.ResourceList `json:"resourceUsage"`
			} `json:"podSetAssignments"`
		} `json:"admission"`
	} `json:"status"`
}

type podSet struct {
	Count    int32                  `json:"count"`
	MinCount *int32                 `json:"minCount"`
	Template corev1.PodTemplateSpec `json:"template"`
}

type amounts map[corev1.ResourceName]int64

type workload struct {
	name     string
	uid      types.UID
	owners   []types.UID
	queue    types.NamespacedName
	priority int32
	queuedAt time.Time

	reserved, deactivated, timedOut bool
	reason, message                 string
	check                           *v1.AdmissionCheck

	// asked is what its pods request. counted is what Kueue has made of that, or nil: its configuration may leave out or convert a resource.
	asked, counted amounts
	pods           int32
	// rules has only the tolerations, the node selector and the affinity. It is nil if the Workload cannot be weighed, or need not be.
	rules *corev1.PodSpec
}

func trimWorkload(object *workloadObject) *workload {
	status := &object.Status
	if meta.IsStatusConditionTrue(status.Conditions, "Finished") {
		return nil
	}
	w := &workload{
		name: object.Name, uid: object.UID, queue: types.NamespacedName{Namespace: object.Namespace, Name: object.Spec.QueueName},
		priority: object.Spec.Priority, queuedAt: object.CreationTimestamp.Time, deactivated: object.Spec.Active != nil && !*object.Spec.Active,
	}
	for _, owner := range object.OwnerReferences {
		w.owners = append(w.owners, owner.UID)
	}
	switch said := meta.FindStatusCondition(status.Conditions, "QuotaReserved"); {
	case said == nil:
	case said.Status != metav1.ConditionTrue && 0 < said.ObservedGeneration && said.ObservedGeneration < object.Generation:
		// A suspended Job's Workload is edited in place, and may not have been tried since.
		status.ResourceRequests = nil
	default:
		w.reserved, w.reason, w.message = said.Status == metav1.ConditionTrue, observe.ShortMessage(said.Reason), trimMessage(said.Message)
	}
	switch evicted := meta.FindStatusCondition(status.Conditions, "Evicted"); {
	case evicted == nil || evicted.Status != metav1.ConditionTrue:
	case w.deactivated:
		// An admission check that has rejected it is reset, so only this says why.
		w.reason, w.message = observe.ShortMessage(evicted.Reason), trimMessage(evicted.Message)
	case evicted.Reason == "PodsReadyTimeout", evicted.Reason == "AdmissionCheck":
		w.queuedAt, w.timedOut = evicted.LastTransitionTime.Time, evicted.Reason == "PodsReadyTimeout"
	}
	for _, check := range status.AdmissionChecks {
		if w.check == nil && check.State != "Ready" && (w.reserved || check.State != "Pending") {
			w.check = &v1.AdmissionCheck{Name: observe.ShortMessage(check.Name), State: observe.ShortMessage(check.State), Message: trimMessage(check.Message)}
		}
	}
	w.readRequests(object)
	return w
}

func trimMessage(text string) string { return observe.Cut(observe.Message(text), maxMessageBytes) }

// readRequests takes only a Workload with one fixed set of pods. Kueue may give several sets different flavors, or admit part of one.
func (w *workload) readRequests(object *workloadObject) {
	sets, status := object.Spec.PodSets, &object.Status
	if len(sets) != 1 || sets[0].MinCount != nil || sets[0].Count < 1 || len(status.ReclaimablePods) > 0 {
		return
	}
	spec := &sets[0].Template.Spec
	requests := podRequests(spec)
	for name, quantity := range requests {
		quantity.Mul(int64(sets[0].Count))
		requests[name] = quantity
	}
	var counted corev1.ResourceList
	if len(status.ResourceRequests) == 1 {
		counted = status.ResourceRequests[0].Resources
	} else if assigned := status.Admission.PodSetAssignments; len(assigned) == 1 {
		counted = assigned[0].ResourceUsage
	}
	if len(requests) > maxResources || len(counted) > maxResources {
		return
	}
	w.asked, w.pods = amountsOf(requests), sets[0].Count
	if counted != nil {
		w.counted = amountsOf(counted)
	}
	rules := &corev1.PodSpec{Tolerations: spec.Tolerations, NodeSelector: spec.NodeSelector}
	if spec.Affinity != nil {
		rules.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	if !w.reserved && rules.Size() <= maxRuleBytes {
		w.rules = rules
	}
}

// podRequests lets a limit stand for a missing request, which the API server does for a pod and not for a Job's template.
func podRequests(spec *corev1.PodSpec) corev1.ResourceList {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			requests := corev1.ResourceList{}
			maps.Copy(requests, resources.Limits)
			maps.Copy(requests, resources.Requests)
			resources.Requests = requests
		}
	}
	return resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

func amountsOf(list corev1.ResourceList) amounts {
	result := make(amounts, len(list))
	for name, quantity := range list {
		if value := fit.ValueOf(name, quantity); value > 0 {
			result[name] = value
		}
	}
	return result
}

// compareWorkloads is Kueue's order, unless the queue shares its admissions fairly between LocalQueues.
func compareWorkloads(a, b *workload) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), a.queuedAt.Compare(b.queuedAt), cmp.Compare(a.uid, b.uid))
}

func (w *workload) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(w.message, phrase) })
}
