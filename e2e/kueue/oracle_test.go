//go:build kueue

package kueue_test

import (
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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sandwatch/sandwatch/e2e/addon"
	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	// restTime is how long nothing must be admitted before Kueue is taken to have done all that it will.
	restTime = 15 * time.Second
	// maxAdvice bounds how often one pod is advised. Its queue can have a fault, and then the pod several.
	maxAdvice = 5
)

// oracle has Kueue decide which pods are admitted.
type oracle struct {
	*harness.Env
	t          *testing.T
	statuses   *harness.Watch
	pods       []*randomPod
	lastChange time.Time
}

func TestKueueAgreesWithTheVerdictsOnRandomQueues(t *testing.T) {
	env := newLab(t)
	env.Up()
	o := &oracle{Env: env, t: t, statuses: env.Watch()}
	createShared(t, env)
	seed := addon.Setting(t, "KUEUE_SEED", "1")
	for n := range addon.Setting(t, "KUEUE_CASES", "40") {
		r, name := rand.New(rand.NewPCG(uint64(seed), uint64(n))), fmt.Sprint("c", n)
		queues := createQueues(t, env, r, name)
		for i := range podsPerCase {
			o.pods = append(o.pods, newRandomPod(r, name, queues, i))
		}
	}
	predictions := o.checkAndCreate()

	o.runToRest(false)
	held := o.left()
	atOnce, whileFull := len(o.pods)-len(held), o.tally(held)
	t.Logf("seed %d, %d pods: %d are admitted at once; the rest are then %v", seed, len(o.pods), atOnce, whileFull)
	o.runToRest(true)
	never := o.left()
	atTheEnd := o.tally(never)
	t.Logf("%d are admitted once others end; %d never are, and are %v", len(o.pods)-atOnce-len(never), len(never), atTheEnd)

	fates := map[string]addon.Fate{}
	for _, pod := range o.pods {
		fates[pod.name] = addon.FateOf(!slices.Contains(held, pod), pod.admitted)
		history := o.statuses.History(pod.name)
		assert.False(t, pod.admitted && history.Ever(needsAction), "%+v was admitted by itself:\n%s", pod, history)
		assert.False(t, changedBack(history), "%+v changed back:\n%s", pod, history)
		if !pod.admitted && !needsAction(history.Last()) {
			t.Logf("%+v is never admitted:\n%s", pod, history)
		}
	}
	predictions.Judge(fates, o.statuses)
	assert.LessOrEqual(t, 20*whileFull[v1.Verdict_VERDICT_UNKNOWN], len(o.pods), "unknown while the queues are full")
	assert.LessOrEqual(t, 20*atTheEnd[v1.Verdict_VERDICT_UNKNOWN], len(o.pods), "unknown at the end")
	assert.GreaterOrEqual(t, 10*atTheEnd[v1.Verdict_VERDICT_NEEDS_ACTION], 9*len(never))
	addon.Record(t, env, "kueue-random")

	for round := 0; round < maxAdvice && len(o.left()) > 0; round++ {
		// Each is read before any is followed, since one pod's advice may change another's.
		advised := map[*randomPod][]*v1.Advice{}
		for _, pod := range o.left() {
			if status := o.statuses.History(pod.name).Last(); needsAction(status) {
				advised[pod] = status.GetBlockers()[0].GetAdvice()
			}
		}
		for pod, advice := range advised {
			o.follow(pod, advice)
		}
		o.runToRest(true)
	}
	rounds, codes := map[int]int{}, map[string]int{}
	for _, pod := range never {
		if assert.True(t, pod.admitted, "advice did not get %+v admitted:\n%s", pod, o.statuses.History(pod.name)) {
			rounds[len(pod.advice)]++
		}
		for _, code := range pod.advice {
			codes[code]++
		}
	}
	t.Logf("pods admitted, by how many pieces of advice they took: %v; advice followed: %v", rounds, codes)
}

func (o *oracle) left() []*randomPod {
	return slices.DeleteFunc(slices.Clone(o.pods), func(p *randomPod) bool { return p.admitted })
}

func (o *oracle) tally(pods []*randomPod) map[v1.Verdict]int {
	counts := map[v1.Verdict]int{}
	for _, pod := range pods {
		counts[o.statuses.History(pod.name).Last().GetVerdict()]++
	}
	return counts
}

// changedBack reports a verdict that went and came again while the pod was queued.
func changedBack(history harness.History) bool {
	history = slices.DeleteFunc(slices.Clone(history), func(s harness.Status) bool {
		return s.GetVerdict() <= v1.Verdict_VERDICT_PROGRESSING || s.GetScheduling().GetState() != v1.SchedulingState_SCHEDULING_STATE_GATED
	})
	seen := map[v1.Verdict]bool{}
	for _, status := range slices.CompactFunc(history, func(a, b harness.Status) bool { return a.GetVerdict() == b.GetVerdict() }) {
		if seen[status.GetVerdict()] {
			return true
		}
		seen[status.GetVerdict()] = true
	}
	return false
}

// runToRest passes every admission check. With endPods, a pod is deleted once it is admitted.
func (o *oracle) runToRest(endPods bool) {
	for o.lastChange = time.Now(); time.Since(o.lastChange) < restTime; time.Sleep(time.Second) {
		o.passChecks()
		for _, found := range o.Pods() {
			i := slices.IndexFunc(o.pods, func(p *randomPod) bool { return p.name == found.Name })
			if i < 0 || len(found.Spec.SchedulingGates) > 0 || found.DeletionTimestamp != nil {
				continue
			}
			if endPods {
				o.DeletePod(found.Name)
			}
			if endPods || !o.pods[i].admitted {
				o.pods[i].admitted, o.lastChange = true, time.Now()
			}
		}
	}
}

func (o *oracle) passChecks() {
	workloads, err := o.Dynamic.Resource(resource("workloads")).Namespace(o.Namespace).List(o.t.Context(), metav1.ListOptions{})
	require.NoError(o.t, err)
	for _, workload := range workloads.Items {
		_, reserved, _ := unstructured.NestedFieldNoCopy(workload.Object, "status", "admission")
		checks, _, _ := unstructured.NestedSlice(workload.Object, "status", "admissionChecks")
		if reserved && len(checks) > 0 && checks[0].(map[string]any)["state"] == "Pending" {
			answerCheck(o.t, o.Env, workload.GetName(), checkName, "Ready", "")
			o.lastChange = time.Now()
		}
	}
}

// follow does what the advice says, to the queue, or to the pod, which it then creates again.
func (o *oracle) follow(pod *randomPod, all []*v1.Advice) {
	editQueue := func(spec cluster.Object) {
		patch(o.t, o.Env, "clusterqueues", "", pod.queue, cluster.Object{"spec": spec})
	}
	for _, advice := range all {
		pod.advice = append(pod.advice, advice.GetCode())
		switch advice.GetCode() {
		case "clear_queue_head":
			return // The head is told to change, and is then deleted.
		case "resume_queue":
			editQueue(cluster.Object{"stopPolicy": "None"})
			return
		case "fix_queue":
			editQueue(cluster.Object{"admissionChecksStrategy": nil})
			return
		case "allow_namespace":
			editQueue(cluster.Object{"namespaceSelector": cluster.Object{"matchLabels": nil}})
			return
		case "check_queue":
			require.Equal(o.t, "missing", pod.queue, "%+v got advice that cannot be followed: %v", pod, advice)
			pod.queue = pod.spare
		case "check_selector":
			pod.selector = nil
		case "tolerate_taint_and_wait":
			for _, taint := range advice.GetTaints() {
				pod.tolerations = append(pod.tolerations, corev1.Toleration{Key: taint.GetKey(), Value: taint.GetValue(), Effect: corev1.TaintEffect(taint.GetEffect())})
			}
		default:
			require.NotEmpty(o.t, advice.GetRequests(), "%+v got advice that cannot be followed: %v", pod, advice)
			maps.Copy(pod.size, advice.GetRequests())
			maps.DeleteFunc(pod.size, func(_, quantity string) bool { return quantity == "0" })
		}
	}
	o.DeletePod(pod.name)
	pod.name += "x"
	pod.create(o.Env)
}
