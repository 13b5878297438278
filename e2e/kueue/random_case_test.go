//go:build kueue

package kueue_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

const (
	podsPerCase = 8
	gpu         = "nvidia.com/gpu"
	checkName   = "approval"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func oneIn(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }

// createShared makes what every case may use.
func createShared(t *testing.T, env *harness.Env) {
	t.Helper()
	for name, spec := range map[string]cluster.Object{
		"plain": {},
		"east":  {"nodeLabels": cluster.Object{"zone": "east"}},
		"spot":  {"nodeLabels": cluster.Object{"zone": "west"}, "nodeTaints": []cluster.Object{{"key": "spot", "value": "true", "effect": "NoSchedule"}}},
		"gpu":   {},
	} {
		create(t, env, "ResourceFlavor", "resourceflavors", "", name, cluster.Object{"spec": spec})
	}
	create(t, env, "WorkloadPriorityClass", "workloadpriorityclasses", "", "high", cluster.Object{"value": 100})
	createCheck(t, env, checkName)
}

// createQueues makes one to three queues, which may share a cohort, and returns their names. Each LocalQueue has its ClusterQueue's name.
func createQueues(t *testing.T, env *harness.Env, r *rand.Rand, inCase string) (names []string) {
	t.Helper()
	shared := !oneIn(r, 3)
	if shared && oneIn(r, 3) {
		create(t, env, "Cohort", "cohorts", "", inCase+"-root", cluster.Object{"spec": cluster.Object{"resourceGroups": randomGroups(r, false)}})
		create(t, env, "Cohort", "cohorts", "", inCase, cluster.Object{"spec": cluster.Object{"parentName": inCase + "-root", "resourceGroups": randomGroups(r, true)}})
	}
	for i := range 1 + r.IntN(3) {
		name := fmt.Sprint(inCase, "-q", i)
		spec := cluster.Object{
			"namespaceSelector": cluster.Object{}, "resourceGroups": randomGroups(r, shared),
			"queueingStrategy": pick(r, "BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"),
		}
		if shared {
			spec["cohortName"] = inCase
		}
		check := ""
		switch r.IntN(24) {
		case 0:
			spec["stopPolicy"] = "Hold"
		case 1:
			spec["namespaceSelector"] = cluster.Object{"matchLabels": cluster.Object{"team": "other"}}
		case 2:
			check = "missing"
		case 3, 4, 5, 6:
			check = checkName
		}
		if check != "" {
			spec["admissionChecksStrategy"] = cluster.Object{"admissionChecks": []cluster.Object{{"name": check}}}
		}
		create(t, env, "ClusterQueue", "clusterqueues", "", name, cluster.Object{"spec": spec})
		createLocalQueue(t, env, name, name)
		names = append(names, name)
	}
	return names
}

func randomGroups(r *rand.Rand, inCohort bool) []cluster.Object {
	quota := func(name, unit string, sizes ...int) cluster.Object {
		nominal := pick(r, sizes...)
		q := cluster.Object{"name": name, "nominalQuota": fmt.Sprint(nominal, unit)}
		if inCohort && oneIn(r, 3) {
			q["borrowingLimit"] = fmt.Sprint(pick(r, 0, sizes[0], sizes[1]), unit)
		}
		if inCohort && oneIn(r, 3) {
			q["lendingLimit"] = fmt.Sprint(r.IntN(nominal+1), unit)
		}
		return q
	}
	var flavors []cluster.Object
	for _, name := range pick(r, []string{"plain"}, []string{"plain"}, []string{"east"}, []string{"spot"}, []string{"spot", "plain"}, []string{"east", "spot"}) {
		flavors = append(flavors, cluster.Object{"name": name, "resources": []cluster.Object{quota("cpu", "", 2, 3, 4, 6), quota("memory", "Gi", 4, 8, 16)}})
	}
	groups := []cluster.Object{{"coveredResources": []string{"cpu", "memory"}, "flavors": flavors}}
	if oneIn(r, 2) {
		groups = append(groups, cluster.Object{"coveredResources": []string{gpu}, "flavors": []cluster.Object{{"name": "gpu", "resources": []cluster.Object{quota(gpu, "", 1, 2)}}}})
	}
	return groups
}

type randomPod struct {
	name, inCase string
	// spare is a queue that exists, for a pod whose own does not.
	queue, spare string
	urgent       bool
	size         cluster.Resources
	selector     map[string]string
	tolerations  []corev1.Toleration

	admitted bool
	advice   []string
}

func newRandomPod(r *rand.Rand, inCase string, queues []string, i int) *randomPod {
	p := &randomPod{
		name: fmt.Sprint(inCase, "-p", i), inCase: inCase, queue: pick(r, queues...), spare: queues[0], urgent: oneIn(r, 5),
		size: cluster.Resources{"cpu": pick(r, "500m", "1", "1", "1500m", "2", "2", "2", "3", "4", "7"), "memory": pick(r, "1Gi", "1Gi", "2Gi", "2Gi", "4Gi", "4Gi", "6Gi", "12Gi")},
	}
	if oneIn(r, 30) {
		p.queue = "missing"
	}
	if oneIn(r, 8) {
		p.size[gpu] = pick(r, "1", "1", "2", "4")
	}
	if oneIn(r, 6) {
		p.selector = map[string]string{"zone": pick(r, "east", "west")}
	}
	if !oneIn(r, 3) {
		p.tolerations = []corev1.Toleration{{Key: "spot", Operator: corev1.TolerationOpExists}}
	}
	return p
}

func (p *randomPod) create(env *harness.Env) {
	labels, spec := p.manifest()
	queuePod(env, p.name, labels, spec)
}

func (p *randomPod) manifest() (map[string]string, corev1.PodSpec) {
	spec := cluster.PodSpec(cluster.Container("sandbox", cluster.WorkloadImage, p.size))
	spec.NodeSelector, spec.Tolerations = p.selector, p.tolerations
	labels := map[string]string{labelQueue: p.queue}
	if p.urgent {
		labels["kueue.x-k8s.io/priority-class"] = "high"
	}
	return labels, spec
}
