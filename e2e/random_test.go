package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// batchSize cases share the cluster at once. The scheduler tries every node for every pod, so more is slower.
const batchSize = 20

// The scheduler is the oracle: each verdict and each piece of advice is a prediction, which is then tried.
// VERDICT_CASES is the least number of unscheduled pods to judge, and VERDICT_SEED picks them.
// Every pod is checked before it is created. CHECK_CASES of them are also made under quotas, LimitRanges and RuntimeClasses.
func TestVerdictsAndAdviceHoldOnRandomClusters(t *testing.T) {
	want, seed := numberFromEnv(t, "VERDICT_CASES", 100), numberFromEnv(t, "VERDICT_SEED", 1)
	governed := numberFromEnv(t, "CHECK_CASES", 40)
	env := harness.Exclusive(t)
	env.Up()
	createOverheadClass(env.Client)

	namespaces := make([]*cluster.Client, batchSize+1)
	for i := range namespaces {
		namespaces[i] = env.NewNamespace("governed")
	}

	counts := map[string]uint64{}
	for first := uint64(0); (counts["judged"] < want || counts["governed"] < governed) && !t.Failed(); first += batchSize {
		ran, judgedBefore := false, counts["judged"]
		t.Run(fmt.Sprintf("seed %d from case %d", seed, first), func(t *testing.T) {
			ran = true
			b := batch{t: t, env: env.For(t), counts: counts}
			for number := range uint64(batchSize) {
				b.cases = append(b.cases, newRandomCase(seed, first+number))
			}
			defer b.deletePods("")
			b.build()
			b.judge()
			if counts["governed"] < governed {
				b.awaitScheduler("judged")
				b.judgeGoverned(namespaces)
			}
			if judgedBefore < want {
				b.tryPredictions()
			}
		})
		require.True(t, ran, "batches cannot be picked with -run")
	}
	t.Log(counts)
	assert.LessOrEqual(t, counts[v1.Verdict_VERDICT_UNKNOWN.String()]*20, counts["judged"], "at most 5% are unknown")
	assert.GreaterOrEqual(t, counts["check agreed"]*100, counts["checked"]*99, "check agrees in at least 99%")
	if want >= 100 {
		for _, check := range []string{"needs action", "waiting for room", "lower_request", "tolerate_taint"} {
			assert.Positive(t, counts[check], "no case tried %q", check)
		}
	}
}

func numberFromEnv(t *testing.T, name string, fallback uint64) uint64 {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	number, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, "%s must be a whole number", name)
	return number
}

type batch struct {
	t      *testing.T
	env    *harness.Env
	cases  []*randomCase
	counts map[string]uint64
}

func (b *batch) tryPredictions() {
	b.tryAdvice("lower_request")
	b.tryAdvice("tolerate_taint")

	b.deletePods("")
	forNodes := func(c *randomCase) bool { return c.advice("restore_nodes") != nil }
	b.tryVerdict("waiting for room", true, func(c *randomCase) bool { return c.called(v1.Verdict_VERDICT_WAITING) && !forNodes(c) })

	// "Needs action" must hold in the best cluster that waiting could bring: empty, and with every node back.
	b.restoreNodes()
	b.tryVerdict("waiting for nodes", true, forNodes)
	b.tryVerdict("needs action", false, func(c *randomCase) bool { return c.called(v1.Verdict_VERDICT_NEEDS_ACTION) })
	b.tryAdvice("lower_request_and_wait")
	b.tryAdvice("tolerate_taint_and_wait")
}

func (b *batch) nodes() cluster.Exclusive { return cluster.Exclusive{Client: b.env.Client} }

func (b *batch) build() {
	inParallel(b.cases, func(c *randomCase) {
		for _, node := range c.nodes {
			if node.notReady {
				node.Taints = append(slices.Clone(node.Taints), cluster.NoSchedule(corev1.TaintNodeNotReady, ""))
			}
			b.nodes().AddNode(node.Node)
			if node.cordoned {
				b.nodes().EditNode(node.Name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
			}
		}
		for i, filler := range c.fillers {
			b.env.CreatePod(fmt.Sprint(c.name, "-filler-", i), nil, filler)
		}
	})
	b.awaitScheduler("built")
}

func (b *batch) restoreNodes() {
	for _, c := range b.cases {
		for _, node := range c.nodes {
			if node.cordoned || node.notReady {
				b.nodes().EditNode(node.Name, func(n *corev1.Node) { n.Spec = corev1.NodeSpec{Taints: node.Taints} })
			}
		}
	}
	b.awaitScheduler("restored")
}

// awaitScheduler returns once the scheduler and the informer have seen every change to nodes and pods so far, which reach them in order.
func (b *batch) awaitScheduler(stage string) {
	name := b.cases[0].name + "-" + stage
	b.nodes().AddNode(cluster.Node{Name: name})
	pod := cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, nil))
	pod.NodeSelector = map[string]string{corev1.LabelHostname: name}
	pod.Containers[0].Ports = hostPort
	b.env.CreatePod(name, nil, pod)
	b.env.AwaitPod(name, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" })
	b.awaitCheck(b.env.Client, pod, "host_port")
}

// judge takes Sandwatch's first answer that has node fit: it gets no time to change its mind.
func (b *batch) judge() {
	for _, c := range b.cases {
		c.predicted = b.check(manifestOf("v1", "Pod", b.env.Meta(c.name, nil), c.pod))
	}
	inParallel(b.cases, func(c *randomCase) {
		b.env.CreatePod(c.name, map[string]string{"sandboxwich.dev/sandbox-id": c.name, "trial": "yes"}, c.pod)
	})
	scheduled := b.awaitDecisions(false)
	cluster.Eventually(b.t, "a verdict on every unscheduled pod", func() (err error) {
		said := map[string]*v1.Sandbox{}
		for _, sandbox := range b.env.List("--blocked") {
			said[sandbox.GetName()] = sandbox
		}
		for _, c := range b.cases {
			switch blockers := said[c.name].GetBlockers(); {
			case scheduled[c.name] || c.sandbox != nil:
			case len(blockers) > 0 && blockers[0].GetFit() != nil:
				c.sandbox = said[c.name]
				b.counts["judged"]++
				b.counts[c.sandbox.GetVerdict().String()]++
			default:
				err = fmt.Errorf("%s has none: %v", c.name, said[c.name])
			}
		}
		return err
	})
	for _, c := range b.cases {
		b.compare(c.name, c.predicted, c.sandbox)
	}
	b.counts["generated"] += uint64(len(b.cases))
	b.deletePods("trial")
}

func (c *randomCase) called(verdict v1.Verdict) bool { return c.sandbox.GetVerdict() == verdict }

func (c *randomCase) advice(code string) *v1.Advice {
	if c.sandbox == nil {
		return nil
	}
	return harness.Advice(c.sandbox.GetBlockers()[0], code)
}

func (b *batch) tryAdvice(code string) {
	pods := map[*randomCase]corev1.PodSpec{}
	for _, c := range b.cases {
		if advice := c.advice(code); advice != nil {
			pods[c] = c.following(advice)
			for _, taint := range advice.GetTaints() {
				assert.NotContains(b.t, taint.GetKey(), "kubernetes.io/", "%s is told to tolerate a system taint", c.name)
			}
		}
	}
	b.try(code, true, pods)
}

func (b *batch) tryVerdict(claim string, schedules bool, applies func(*randomCase) bool) {
	pods := map[*randomCase]corev1.PodSpec{}
	for _, c := range b.cases {
		if applies(c) {
			pods[c] = c.pod
		}
	}
	b.try(claim, schedules, pods)
}

// try gives the scheduler one new pod a case, and takes them away again.
func (b *batch) try(claim string, schedules bool, pods map[*randomCase]corev1.PodSpec) {
	for c, pod := range pods {
		b.env.CreatePod(c.name+"-trial", map[string]string{"trial": "yes"}, pod)
	}
	// Deferred, so that a wait that times out also shows which predictions failed.
	defer func() {
		scheduled := b.scheduledTrials()
		for c := range pods {
			assert.Equal(b.t, schedules, scheduled[c.name+"-trial"], "%s: %q was wrong\n%v\n%+v", c.name, claim, c.sandbox, c.nodes)
		}
		b.counts[claim] += uint64(len(pods))
		b.deletePods("trial")
	}()
	b.awaitDecisions(schedules)
}

// awaitDecisions waits until the scheduler has placed every trial pod or, unless all must be placed, refused it.
func (b *batch) awaitDecisions(all bool) map[string]bool {
	cluster.Eventually(b.t, "the scheduler's decisions", func() error {
		for _, pod := range b.trials() {
			if pod.Spec.NodeName == "" && (all || !cluster.PodUnschedulable(&pod)) {
				return fmt.Errorf("%s: %s", pod.Name, cluster.Condition(&pod, corev1.PodScheduled).Message)
			}
		}
		return nil
	})
	return b.scheduledTrials()
}

func (b *batch) trials() []corev1.Pod {
	pods, err := b.env.Core.Pods(b.env.Namespace).List(b.t.Context(), metav1.ListOptions{LabelSelector: "trial"})
	require.NoError(b.t, err)
	return pods.Items
}

func (b *batch) scheduledTrials() map[string]bool {
	scheduled := map[string]bool{}
	for _, pod := range b.trials() {
		scheduled[pod.Name] = pod.Spec.NodeName != ""
	}
	return scheduled
}

func (b *batch) deletePods(selector string) {
	require.NoError(b.t, b.env.Core.Pods(b.env.Namespace).DeleteCollection(b.t.Context(),
		*metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: selector}))
}
