//go:build karpenter

package karpenter_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

const (
	podsPerCase = 8
	gpu         = "nvidia.com/gpu"
)

// The instance types of scripts/lab/addons.sh. Each name ends in its number of CPUs, and g-8 has one GPU.
var allTypes = []string{"m-4", "m-8", "m-16", "g-8"}

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// ownLabels and ownTaint keep the cases apart. With two labels, another case's pool is never a pod's nearest miss.
func ownLabels(name string) map[string]string {
	return map[string]string{"case": name, "case-again": name}
}

func ownTaint(name string) corev1.Taint { return cluster.NoSchedule("case", name) }

func tolerate(taint corev1.Taint) corev1.Toleration {
	return corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
}

func createClass(env *harness.Env, name string) {
	env.Create("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", metav1.ObjectMeta{Name: name}, cluster.Object{"spec": cluster.Object{"nodeRegistrationDelay": "3s"}})
}

func requirementsFor(types []string) []corev1.NodeSelectorRequirement {
	return []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: types},
		{Key: "karpenter.sh/capacity-type", Operator: corev1.NodeSelectorOpIn, Values: []string{"on-demand"}},
	}
}

// createPools makes 1 to 3 pools, and for one case in five a DaemonSet.
func createPools(env *harness.Env, r *rand.Rand, name string) {
	for i := range pick(r, 1, 1, 2, 2, 3) {
		labels, taints := ownLabels(name), []corev1.Taint{ownTaint(name)}
		types := pick(r, allTypes[:1], allTypes[:2], allTypes[:3], allTypes[:3], allTypes[1:3], allTypes[3:], allTypes)
		if team := pick(r, "", "a", "b"); team != "" {
			labels["team"] = team
		}
		if len(types) == 1 && types[0] == "g-8" {
			taints = append(taints, cluster.NoSchedule(gpu, ""))
		} else if r.IntN(4) == 0 {
			taints = append(taints, cluster.NoSchedule("reserved", "yes"))
		}
		class := "working"
		if r.IntN(12) == 0 {
			class = "missing"
		}
		env.Create("karpenter.sh/v1", "NodePool", metav1.ObjectMeta{Name: fmt.Sprint(name, "-", i)}, cluster.Object{"spec": cluster.Object{
			"template": cluster.Object{"metadata": cluster.Object{"labels": labels}, "spec": cluster.Object{
				"nodeClassRef": cluster.Object{"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": class},
				"requirements": requirementsFor(types), "taints": taints,
			}},
			"limits":     pick(r, cluster.Resources{}, cluster.Resources{"cpu": "1000"}, cluster.Resources{"cpu": pick(r, "4", "8", "12")}, cluster.Resources{"cpu": pick(r, "16", "24")}, cluster.Resources{"memory": pick(r, "32Gi", "64Gi")}),
			"disruption": cluster.Object{"consolidationPolicy": "WhenEmpty", "consolidateAfter": "0s", "budgets": []cluster.Object{{"nodes": "100%"}}},
		}})
	}
	if r.IntN(5) == 0 {
		spec := cluster.PodSpec(cluster.Container("agent", cluster.WorkloadImage, cluster.Resources{"cpu": "1"}))
		spec.RestartPolicy, spec.NodeSelector, spec.Tolerations = corev1.RestartPolicyAlways, ownLabels(name), []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		env.Create("apps/v1", "DaemonSet", metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem}, cluster.Object{"spec": cluster.Object{
			"selector": metav1.LabelSelector{MatchLabels: ownLabels(name)},
			"template": corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: ownLabels(name)}, Spec: spec},
		}})
	}
}

// randomPod is one sandbox. It gets a new name each time that advice is applied to it.
type randomPod struct {
	name, inCase string
	size         cluster.Resources
	selector     map[string]string
	tolerations  []corev1.Toleration

	started bool
	advice  []string
}

func newRandomPod(r *rand.Rand, inCase string, i int) *randomPod {
	p := &randomPod{
		name: fmt.Sprint(inCase, "-p", i), inCase: inCase, selector: ownLabels(inCase), tolerations: []corev1.Toleration{tolerate(ownTaint(inCase))},
		size: cluster.Resources{"cpu": pick(r, "500m", "1", "2", "3", "3500m", "3500m", "6", "7", "12", "24"), "memory": pick(r, "256Mi", "1Gi", "8Gi", "20Gi")},
	}
	if r.IntN(8) == 0 {
		p.size[gpu] = pick(r, "1", "1", "2")
	}
	if r.IntN(5) == 0 {
		p.selector["team"] = pick(r, "a", "b")
	}
	if r.IntN(8) == 0 {
		p.selector[corev1.LabelTopologyZone] = pick(r, "zone-a", "zone-z")
	}
	for _, taint := range []corev1.Taint{cluster.NoSchedule("reserved", "yes"), cluster.NoSchedule(gpu, "")} {
		if r.IntN(2) == 0 {
			p.tolerations = append(p.tolerations, tolerate(taint))
		}
	}
	return p
}

func (p *randomPod) create(env *harness.Env) {
	labels, spec := p.manifest()
	env.CreatePod(p.name, labels, spec)
}

func (p *randomPod) manifest() (map[string]string, corev1.PodSpec) {
	spec := cluster.PodSpec(cluster.Container("sandbox", cluster.WorkloadImage, p.size))
	spec.NodeSelector, spec.Tolerations = p.selector, p.tolerations
	return map[string]string{"app.kubernetes.io/managed-by": "sandboxwich", "sandboxwich.dev/sandbox-id": p.name}, spec
}

// shrinkToLargestType reports whether the pod was larger than every instance type, beside a DaemonSet.
func (p *randomPod) shrinkToLargestType() (shrunk bool) {
	before := maps.Clone(p.size)
	if p.size[gpu] != "" {
		p.size[gpu] = "1"
	}
	if p.size["cpu"] == "24" || p.size[gpu] != "" && slices.Contains([]string{"7", "12"}, p.size["cpu"]) {
		p.size["cpu"] = "6"
	}
	return !maps.Equal(before, p.size)
}

// dropTermsIn removes the selector's terms that the text names.
func (p *randomPod) dropTermsIn(text string) {
	maps.DeleteFunc(p.selector, func(key, value string) bool {
		return ownLabels(p.inCase)[key] == "" && strings.Contains(text, key+"="+value)
	})
}
