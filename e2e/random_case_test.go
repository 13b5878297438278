package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	caseLabel     = "example.com/case"
	gpuResource   = "nvidia.com/gpu"
	overheadClass = "with-overhead"
)

// randomCase is a small cluster and one pod. The pod selects only its own case's nodes,
// so many cases can share one real scheduler.
type randomCase struct {
	seed, number uint64
	name         string
	nodes        []randomNode
	fillers      []corev1.PodSpec
	pod          corev1.PodSpec
	// sandbox is what Sandwatch said, if the pod was not scheduled at once.
	sandbox *v1.Sandbox
	// predicted is what it said before the pod existed.
	predicted *v1.Sandbox
}

type randomNode struct {
	cluster.Node
	cordoned, notReady bool
}

// dice makes the same case from the same seed and number, whatever other cases there are.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

var randomTaints = []corev1.Taint{
	cluster.NoSchedule("dedicated", "batch"),
	cluster.NoSchedule("dedicated", "web"),
	{Key: "example.com/spot", Effect: corev1.TaintEffectNoExecute},
	{Key: "example.com/slow", Effect: corev1.TaintEffectPreferNoSchedule},
	cluster.NoSchedule("node-role.kubernetes.io/control-plane", ""),
}

func newRandomCase(seed, number uint64) *randomCase {
	d := dice{rand.New(rand.NewPCG(seed, number))}
	c := &randomCase{seed: seed, number: number, name: fmt.Sprint("case-", number)}
	for pool := range 1 + d.IntN(3) {
		c.addPool(d, fmt.Sprint("pool-", pool))
	}
	c.pod = d.pod()
	c.pod.NodeSelector[caseLabel] = c.name
	return c
}

func (c *randomCase) addPool(d dice, pool string) {
	cpu, memory, gpus, slots := pick(d, 1930, 4000, 7910, 16000), pick(d, 3700, 8192, 15031, 62810), pick(d, 0, 0, 0, 1, 4), pick(d, 2, 110, 110, 110)
	labels := map[string]string{
		caseLabel: c.name, pick(d, "cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", corev1.LabelInstanceTypeStable): pool,
		"disk": pick(d, "ssd", "hdd"), "generation": pick(d, "1", "2", "3"),
	}
	var taints []corev1.Taint
	for _, taint := range randomTaints {
		if d.chance(12) && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			taints = append(taints, taint)
		}
	}
	for i := range 1 + d.IntN(2) {
		// Nodes of one pool differ a little in memory, as real ones do.
		size := cluster.Resources{"cpu": fmt.Sprint(cpu, "m"), "memory": fmt.Sprint(memory*1024-d.IntN(3)*8, "Ki"), "pods": fmt.Sprint(slots)}
		if gpus > 0 {
			size[gpuResource] = fmt.Sprint(gpus)
		}
		node := cluster.Node{Name: fmt.Sprintf("%s-%s-%d", c.name, pool, i), Labels: labels, Taints: taints, Size: size}
		c.nodes = append(c.nodes, randomNode{node, d.chance(7), d.chance(7)})

		if len(taints) > 0 && d.chance(50) {
			continue // Reserved pools are often idle.
		}
		fillers := pick(d, 0, 1, 1, 1, 1, 1, 1, 2)
		for range fillers {
			percent := func() int { return pick(d, 30, 70, 85, 95, 100) / fillers }
			used := cluster.Resources{"cpu": fmt.Sprint(cpu*percent()/100, "m"), "memory": fmt.Sprint((memory-1)*percent()/100, "Mi")}
			if gpus >= fillers && d.chance(50) {
				used[gpuResource] = fmt.Sprint(gpus / fillers)
			}
			filler := cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, used))
			filler.NodeName = node.Name
			if d.chance(20) {
				filler.Containers[0].Ports = hostPort
			}
			c.fillers = append(c.fillers, filler)
		}
	}
}

var hostPort = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}

// requests includes the nodes' exact sizes, where rounding or a miscount would show.
func (d dice) requests() cluster.Resources {
	return cluster.Resources{
		"cpu":    pick(d, "100m", "500m", "1", "1", "1500m", "1500m", "1930m", "3", "4", "7910m"),
		"memory": pick(d, "256Mi", "1Gi", "1Gi", "2Gi", "2Gi", "3G", "3700Mi", "8Gi", "15031Mi", "40Gi"),
	}
}

func (d dice) pod() corev1.PodSpec {
	container := func(name string, r cluster.Resources) corev1.Container {
		return cluster.Container(name, cluster.WorkloadImage, r)
	}
	small := cluster.Resources{"cpu": "250m", "memory": "300Mi"}
	main := d.requests()
	if d.chance(12) {
		main[gpuResource] = pick(d, "1", "2", "8")
	}
	pod := cluster.PodSpec(container("sandbox", main))
	if d.chance(10) {
		pod.Containers[0] = container("sandbox", nil)
		pod.Resources = &corev1.ResourceRequirements{Requests: d.requests().List()}
	} else {
		if d.chance(25) {
			pod.Containers = append(pod.Containers, container("second", small))
		}
		if d.chance(25) {
			sidecar := container("sidecar", small)
			sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			pod.InitContainers = append(pod.InitContainers, sidecar)
		}
		if d.chance(20) {
			pod.InitContainers = slices.Insert(pod.InitContainers, d.IntN(len(pod.InitContainers)+1), container("setup", d.requests()))
		}
	}
	if d.chance(20) {
		pod.RuntimeClassName = new(overheadClass)
	}
	if d.chance(8) {
		pod.Containers[0].Ports = hostPort
	}
	d.place(&pod)
	return pod
}

func (d dice) place(pod *corev1.PodSpec) {
	pod.NodeSelector = map[string]string{}
	if d.chance(15) {
		pod.NodeSelector["disk"] = pick(d, "ssd", "ssd", "hdd", "nvme")
	}
	if d.chance(20) {
		expression := func() corev1.NodeSelectorRequirement {
			return pick(d, []corev1.NodeSelectorRequirement{
				{Key: "disk", Operator: corev1.NodeSelectorOpIn, Values: []string{"ssd", "nvme"}},
				{Key: "disk", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"ssd"}},
				{Key: "generation", Operator: corev1.NodeSelectorOpGt, Values: []string{"1"}},
				{Key: "generation", Operator: corev1.NodeSelectorOpLt, Values: []string{"3"}},
				{Key: "eks.amazonaws.com/nodegroup", Operator: corev1.NodeSelectorOpExists},
				{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpDoesNotExist},
			}...)
		}
		terms := make([]corev1.NodeSelectorTerm, 1+d.IntN(2))
		for i := range terms {
			terms[i].MatchExpressions = []corev1.NodeSelectorRequirement{expression(), expression()}[:1+d.IntN(2)]
		}
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
		}}
	}
	if d.chance(30) {
		pod.Tolerations = []corev1.Toleration{pick(d, []corev1.Toleration{
			{Key: "dedicated", Value: "batch"},
			{Key: "dedicated", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			{Key: "example.com/spot", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			{Operator: corev1.TolerationOpExists},
		}...)}
	}
}

// following returns the pod as someone would change it who did just what the advice says.
func (c *randomCase) following(advice *v1.Advice) corev1.PodSpec {
	pod := *c.pod.DeepCopy()
	for _, taint := range advice.GetTaints() {
		pod.Tolerations = append(pod.Tolerations,
			corev1.Toleration{Key: taint.GetKey(), Value: taint.GetValue(), Effect: corev1.TaintEffect(taint.GetEffect())})
	}
	var lists []corev1.ResourceList
	if pod.Resources != nil {
		lists = append(lists, pod.Resources.Requests)
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		if container.RestartPolicy == nil {
			lists = append(lists, container.Resources.Limits)
		}
	}
	for name, text := range advice.GetRequests() {
		for _, list := range lists {
			if most := resource.MustParse(text); most.Cmp(list[corev1.ResourceName(name)]) < 0 {
				list[corev1.ResourceName(name)] = most
			}
		}
	}
	return pod
}

func createOverheadClass(c *cluster.Client) {
	c.Create("node.k8s.io/v1", "RuntimeClass", metav1.ObjectMeta{Name: overheadClass}, cluster.Object{
		"handler": "runc", "overhead": cluster.Object{"podFixed": cluster.Resources{"cpu": "120m", "memory": "160Mi"}},
	})
}
