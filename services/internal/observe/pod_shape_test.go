package observe

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestAPodsShapeIsWhatItAsksOfANode(t *testing.T) {
	shape := func(edits ...func(*corev1.Pod)) uint64 {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Gi")}},
		}}}}
		for _, edit := range edits {
			edit(pod)
		}
		return podShape(pod)
	}
	cpu := func(amount string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse(amount) }
	}
	selector := func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"pool": "gpu"} }
	toleration := func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Key: "gpu"}} }
	affinity := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone"}}}},
		}}}
	}
	queued := func(p *corev1.Pod) { p.Labels = map[string]string{LabelQueue: "team"} }

	assert.Equal(t, shape(), shape(cpu("1000m"), func(p *corev1.Pod) { p.Name, p.Spec.NodeName, p.Spec.Containers[0].Image = "a", "b", "c" }))
	assert.Equal(t, shape(affinity), shape(affinity))
	assert.Equal(t, shape(queued), shape(queued, selector, toleration), "admission to a queue changes nothing")
	for i, edit := range []func(*corev1.Pod){cpu("2"), selector, toleration, affinity, func(p *corev1.Pod) { p.Spec.PriorityClassName = "high" }} {
		assert.NotEqual(t, shape(), shape(edit), i)
	}
}
