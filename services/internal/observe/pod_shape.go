package observe

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// podShape hashes what decides how long a pod waits for a node: its requests, its priority and where it may run.
func podShape(pod *corev1.Pod) uint64 {
	hash := sha256.New()
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amount := requests[name]
		fmt.Fprintln(hash, name, amount.MilliValue())
	}
	fmt.Fprintln(hash, pod.Spec.PriorityClassName)
	// Kueue adds its flavor's selector and tolerations when it admits a pod, which must keep its shape.
	if spec := &pod.Spec; pod.Labels[LabelQueue] == "" {
		fmt.Fprintln(hash, spec.NodeSelector)
		for _, toleration := range spec.Tolerations {
			// Admission adds two that expire to every pod, and a manifest that is only checked lacks them.
			if toleration.TolerationSeconds == nil {
				fmt.Fprintln(hash, toleration.Key, toleration.Value, toleration.Effect)
			}
		}
		if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
			fmt.Fprintln(hash, spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		}
	}
	return binary.BigEndian.Uint64(hash.Sum(nil))
}
