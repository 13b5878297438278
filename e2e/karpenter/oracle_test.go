//go:build karpenter

package karpenter_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sandwatch/sandwatch/e2e/addon"
	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	// restTime is how long nothing must change before Karpenter is taken to have done all that it will. It looks every 10 seconds.
	restTime = 40 * time.Second
	// repeatTime is a little over the 5 minutes after which Karpenter repeats a refusal.
	repeatTime = 330 * time.Second
	// maxAdvice bounds how often one pod is changed. A random pod can have several faults, and is told of one at a time.
	maxAdvice    = 5
	lookInterval = 2 * time.Second
)

var (
	nodePools  = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}
	nodeClaims = nodePools.GroupVersion().WithResource("nodeclaims")
)

// oracle has Karpenter and the scheduler decide which pods start.
type oracle struct {
	*harness.Env
	t        *testing.T
	statuses *harness.Watch
	pods     []*randomPod

	// states has each case's NodeClaims and placed pods, and changes the times at which those changed.
	states     map[string]string
	changes    map[string][]time.Time
	lastChange time.Time
	lookedAt   time.Time
	claims     int
	classMade  bool
}

func TestKarpenterAgreesWithTheVerdictsOnRandomPools(t *testing.T) {
	env, statuses := newLab(t, func(*harness.Env) []string { return nil })
	o := &oracle{Env: env, t: t, statuses: statuses, changes: map[string][]time.Time{}, lastChange: time.Now()}
	createClass(env, "working")
	seed := addon.Setting(t, "KARPENTER_SEED", "1")
	for n := range addon.Setting(t, "KARPENTER_CASES", "40") {
		r, name := rand.New(rand.NewPCG(uint64(seed), uint64(n))), fmt.Sprint("c", n)
		createPools(env, r, name)
		for i := range podsPerCase {
			o.pods = append(o.pods, newRandomPod(r, name, i))
		}
	}
	predictions := o.checkAndCreate()

	o.runUntil("Karpenter rests", false, 10*time.Minute, o.rests)
	held := o.left()
	atOnce, whileFull := len(o.pods)-len(held), o.tally(held)
	t.Logf("seed %d, %d pods: %d start at once; the rest are then %v", seed, len(o.pods), atOnce, whileFull)
	o.runUntil("every node is gone", true, 15*time.Minute, func() bool { return o.claims == 0 && o.rests() })
	never := o.left()
	o.run(false, repeatTime, func() bool { return o.tally(never)[v1.Verdict_VERDICT_NEEDS_ACTION] == len(never) })
	atTheEnd := o.tally(never)
	t.Logf("%d start once others end; %d never start, and are %v", len(o.pods)-atOnce-len(never), len(never), atTheEnd)

	fates := map[string]addon.Fate{}
	for _, pod := range o.pods {
		fates[pod.name] = addon.FateOf(!slices.Contains(held, pod), pod.started)
		history := statuses.History(pod.name)
		assert.False(t, pod.started && history.Ever(needsAction), "%+v started by itself:\n%s", pod, history)
		assert.False(t, o.changedBack(pod), "%+v changed back while nothing changed:\n%s", pod, history)
		if !pod.started && !needsAction(history.Last()) {
			t.Logf("%+v never starts:\n%s", pod, history)
		}
	}
	predictions.Judge(fates, o.statuses)
	assert.LessOrEqual(t, 20*whileFull[v1.Verdict_VERDICT_UNKNOWN], len(o.pods), "unknown while the pools are full")
	assert.LessOrEqual(t, 20*atTheEnd[v1.Verdict_VERDICT_UNKNOWN], len(o.pods), "unknown at the end")
	assert.GreaterOrEqual(t, 10*atTheEnd[v1.Verdict_VERDICT_NEEDS_ACTION], 9*len(never))

	o.run(true, 10*time.Minute, func() bool {
		for _, pod := range o.left() {
			if status := statuses.History(pod.name).Last(); needsAction(status) && len(pod.advice) < maxAdvice {
				o.follow(pod, status.GetBlockers()[0].GetAdvice()[0])
			}
		}
		return len(o.left()) == 0
	})
	steps, codes := map[int]int{}, map[string]int{}
	for _, pod := range never {
		if assert.True(t, pod.started, "advice did not start %+v:\n%s", pod, statuses.History(pod.name)) {
			steps[len(pod.advice)]++
		}
		for _, code := range pod.advice {
			codes[code]++
		}
	}
	t.Logf("pods started, by how many pieces of advice they took: %v; advice followed: %v", steps, codes)
}

func (o *oracle) left() []*randomPod {
	return slices.DeleteFunc(slices.Clone(o.pods), func(p *randomPod) bool { return p.started })
}

func (o *oracle) tally(pods []*randomPod) map[v1.Verdict]int {
	counts := map[v1.Verdict]int{}
	for _, pod := range pods {
		counts[o.statuses.History(pod.name).Last().GetVerdict()]++
	}
	return counts
}

func (o *oracle) rests() bool { return time.Since(o.lastChange) > restTime }

func (o *oracle) runUntil(what string, endPods bool, patience time.Duration, done func() bool) {
	o.t.Helper()
	require.True(o.t, o.run(endPods, patience, done), "timed out waiting until %s", what)
}

// run follows the cluster until done holds or patience ends. With endPods, a pod is deleted once it has a node.
func (o *oracle) run(endPods bool, patience time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(lookInterval) {
		o.look(endPods)
		if done() {
			return true
		}
	}
	return false
}

func (o *oracle) look(endPods bool) {
	states := map[string]string{}
	claims, err := o.Dynamic.Resource(nodeClaims).List(o.t.Context(), metav1.ListOptions{})
	require.NoError(o.t, err)
	for _, claim := range claims.Items {
		states[claim.GetLabels()["case"]] += fmt.Sprintln(claim.GetName(), claim.GetLabels()["karpenter.sh/initialized"], claim.GetDeletionTimestamp() != nil)
	}
	placed, err := o.Core.Pods(o.Namespace).List(o.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	require.NoError(o.t, err)
	for _, pod := range placed.Items {
		states[pod.Spec.NodeSelector["case"]] += fmt.Sprintln(pod.Name)
		if i := slices.IndexFunc(o.pods, func(p *randomPod) bool { return p.name == pod.Name }); i >= 0 {
			o.pods[i].started = true
		}
		if endPods {
			o.remove(pod.Name)
		}
	}
	for _, pod := range o.pods {
		if name := pod.inCase; states[name] != o.states[name] {
			o.lastChange = time.Now()
			o.changes[name] = append(o.changes[name], o.lastChange)
		}
	}
	o.states, o.claims, o.lookedAt = states, len(claims.Items), time.Now()
}

// remove allows for a pod that Karpenter has just evicted.
func (o *oracle) remove(name string) {
	require.NoError(o.t, o.Core.Pods(o.Namespace).DeleteCollection(o.t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "metadata.name=" + name}))
}

// changedBack reports a verdict that went and came again while its case's nodes and placed pods stayed as they were.
func (o *oracle) changedBack(pod *randomPod) bool {
	history := slices.DeleteFunc(o.statuses.History(pod.name), func(s harness.Status) bool { return s.GetVerdict() <= v1.Verdict_VERDICT_PROGRESSING })
	history = slices.CompactFunc(history, func(a, b harness.Status) bool { return a.GetVerdict() == b.GetVerdict() })
	for i, first := range history {
		for _, again := range history[i+1:] {
			// The test sees a change a little after Sandwatch does.
			between := func(at time.Time) bool {
				return at.After(first.Received) && at.Before(again.Received.Add(5*time.Second))
			}
			if again.GetVerdict() == first.GetVerdict() && !slices.ContainsFunc(o.changes[pod.inCase], between) {
				return true
			}
		}
	}
	return false
}

// follow does what the advice says, to the pod or to the pool that it names, and creates the pod again.
func (o *oracle) follow(pod *randomPod, advice *v1.Advice) {
	roomy := cluster.Object{"cpu": "1000", "memory": nil}
	switch advice.GetCode() {
	case "check_selector":
		pod.dropTermsIn(advice.GetText())
	case "tolerate_taint_and_wait":
		for _, taint := range advice.GetTaints() {
			pod.tolerations = append(pod.tolerations, tolerate(corev1.Taint{Key: taint.GetKey(), Value: taint.GetValue(), Effect: corev1.TaintEffect(taint.GetEffect())}))
		}
	case "raise_pool_limit":
		o.editPool(advice.GetPool(), cluster.Object{"limits": roomy})
	case "check_pool_sizes":
		if !pod.shrinkToLargestType() {
			o.editPool(advice.GetPool(), cluster.Object{"limits": roomy, "template": cluster.Object{"spec": cluster.Object{"requirements": requirementsFor(allTypes)}}})
		}
	case "fix_node_pool":
		if !o.classMade {
			o.classMade = true
			createClass(o.Env, "missing")
		}
	default:
		require.NotEmpty(o.t, advice.GetRequests(), "%+v got advice that cannot be followed: %v", pod, advice)
		maps.Copy(pod.size, advice.GetRequests())
	}
	o.remove(pod.name)
	pod.name, pod.advice = pod.name+"x", append(pod.advice, advice.GetCode())
	pod.create(o.Env)
}

func (o *oracle) editPool(name string, spec cluster.Object) {
	patch, err := json.Marshal(cluster.Object{"spec": spec})
	require.NoError(o.t, err)
	_, err = o.Dynamic.Resource(nodePools).Patch(o.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(o.t, err)
}
