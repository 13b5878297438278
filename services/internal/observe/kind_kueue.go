package observe

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	kueueGroup = "kueue.x-k8s.io"
	// LabelQueue is how a pod or a Job asks for one of Kueue's queues. Until it is admitted, a pod has GateAdmission and a Job is suspended.
	LabelQueue    = kueueGroup + "/queue-name"
	GateAdmission = kueueGroup + "/admission"
	// LabelQueuePriority names a WorkloadPriorityClass, which decides the place in line instead of the pod's priority.
	LabelQueuePriority = kueueGroup + "/priority-class"
)

// Kueue's kinds are read together, by package queue.
var (
	Workloads = register(&Kind{
		Name: "Workload", Resource: "workloads", Group: kueueGroup, Versions: KueueVersions,
		Without: "a sandbox in one of Kueue's queues shows neither why it waits nor its position",
	})
	LocalQueues = register(&Kind{
		Name: "LocalQueue", Resource: "localqueues", Group: kueueGroup, Versions: KueueVersions,
		Without: "a queued sandbox is judged only by what Kueue last said of it",
	})
	ClusterQueues = register(&Kind{
		Name: "ClusterQueue", Resource: "clusterqueues", Group: kueueGroup, Versions: KueueVersions, ClusterScoped: true,
		Without: "a sandbox that is too large for its queue shows so only once Kueue has tried it",
	})
	Cohorts = register(&Kind{
		Name: "Cohort", Resource: "cohorts", Group: kueueGroup, Versions: KueueVersions, ClusterScoped: true,
		Without: "how much a queue may borrow is unknown",
	})
	ResourceFlavors = register(&Kind{
		Name: "ResourceFlavor", Resource: "resourceflavors", Group: kueueGroup, Versions: KueueVersions, ClusterScoped: true,
		Without: "the taints and labels of a queue's flavors are not weighed",
	})

	KueueKinds = []*Kind{Workloads, LocalQueues, ClusterQueues, Cohorts, ResourceFlavors}
	// KueueVersions are also those of its visibility API.
	KueueVersions = []string{"v1beta2", "v1beta1"}
)

// VisibilityGroup is Kueue's API for positions in a queue. It cannot be watched.
const VisibilityGroup = "visibility." + kueueGroup

// AwaitedQueue returns the LocalQueue that a pod or a Job asks for, and whether Kueue holds it back.
func AwaitedQueue(object metav1.Object) (name string, held bool) {
	name = object.GetLabels()[LabelQueue]
	switch object := object.(type) {
	case *corev1.Pod:
		held = IsKueueGated(gateNames(object))
	case *batchv1.Job:
		held = name != "" && isSuspended(object)
	}
	return word(name), held && object.GetDeletionTimestamp() == nil
}

// IsKueueGated reports whether a pod with these scheduling gates waits for Kueue to admit it.
func IsKueueGated(gates []string) bool { return slices.Contains(gates, GateAdmission) }

func gateNames(pod *corev1.Pod) (names []string) {
	for _, gate := range first(pod.Spec.SchedulingGates) {
		names = append(names, word(gate.Name))
	}
	return names
}
