package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	// oracleGrace is longer than the 15 seconds that the kubelet may take to notice a Secret that came late.
	oracleGrace         = 20 * time.Second
	oracleActivityGrace = 15 * time.Second
	// staysReadyFor is over twice as long as any container that fails here lives.
	staysReadyFor = 20 * time.Second
	// A kubelet that is short of CPU can take half a minute over a kill, so a pod with a planted fault must last longer.
	staysReadyDespiteFaultFor = time.Minute
	// deliveryAllowance is the time that a fact or a deadline gets to reach the watch.
	deliveryAllowance = 5 * time.Second
	// judgedFor is how long a broken pod is followed once its answer is due.
	judgedFor = 10 * time.Second
	// lateBy is how long a late Secret or a readiness gate keeps the kubelet waiting.
	lateBy = 2 * time.Second
	// undecidedAfter ends a pod that the kubelet has neither made ready nor brought to its fault.
	undecidedAfter = 5 * time.Minute
)

// The kubelet is the oracle. A pod "became ready" if the kubelet called it Ready for staysReadyFor on end, with no
// restart; the moments of readiness in a crash loop are shorter. For any other pod an answer is due once the faulty
// container has failed for good, or once the kubelet has met the fault and has then had nothing new to say, in the
// pod's status or in an Event, for the fault's grace. Every status from then on is judged.
//
// KUBELET_CASES is the number of pods, KUBELET_SEED picks them, and KUBELET_AT_ONCE of them run at a time.
func TestTheKubeletAgreesOnRandomPods(t *testing.T) {
	cases, seed, atOnce := numberFromEnv(t, "KUBELET_CASES", 30), numberFromEnv(t, "KUBELET_SEED", 1), numberFromEnv(t, "KUBELET_AT_ONCE", 32)
	require.True(t, cases > 0 && atOnce > 0, "KUBELET_CASES and KUBELET_AT_ONCE must be at least 1")
	// It keeps the kubelet and the cores busy, which would stall other tests, as they would its deliveries.
	env := harness.Exclusive(t).Env
	t.Logf("KUBELET_SEED=%d KUBELET_CASES=%d", seed, cases)
	upWithGraces(env, fmt.Sprintf("grace: %s, activityGrace: %s", oracleGrace, oracleActivityGrace))
	createSecret(env, presentObject)
	env.Create("v1", "ConfigMap", env.Meta(presentObject, nil), cluster.Object{"data": cluster.Object{presentKey: "value"}})

	o := oracle{t: t, env: env, statuses: env.Watch(), running: map[string]*trial{}, results: map[string]*tally{}}
	o.run(seed, cases, int(atOnce))

	table, all := o.table()
	t.Logf("\n%s", table)
	// One in a hundred is missed, so a run of under 20 is allowed one too.
	assert.LessOrEqual(t, all.notReady-all.named, max(1, all.notReady/20), "at least 95% of the pods that did not become ready name their fault")
}

// upWithGraces starts Sandwatch with the given fields in agent-sandbox's profile.
func upWithGraces(env *harness.Env, graces string) {
	env.Up("--config", env.File("config.yaml", "profiles: [{name: agent-sandbox, "+graces+"}]"))
}

func createSecret(env *harness.Env, name string) {
	env.Create("v1", "Secret", env.Meta(name, nil), cluster.Object{"stringData": cluster.Object{presentKey: "value"}})
}

// trial is a random pod on the cluster, and what the kubelet has done with it. Times are those of this test's clock.
type trial struct {
	*randomPod
	created, lastNews, faultMet time.Time
	// readySince is zero while the pod is not Ready.
	readySince   time.Time
	restartCount int32
	// When the kubelet began to wait for what the test supplies.
	wantsSecret, wantsGate time.Time
}

func (tr *trial) observe(pod *corev1.Pod, now time.Time) {
	tr.lastNews = now
	var restarts int32
	for _, status := range containerStatuses(pod) {
		restarts += status.RestartCount
	}
	if !cluster.PodReady(pod) || restarts != tr.restartCount {
		tr.readySince = time.Time{}
	}
	tr.restartCount = restarts
	mark := func(first *time.Time, holds bool) {
		if holds && first.IsZero() {
			*first = now
		}
	}
	mark(&tr.readySince, cluster.PodReady(pod))
	mark(&tr.faultMet, tr.fault != nil && tr.fault.met(tr.randomPod, pod))
	mark(&tr.wantsGate, holdsCondition(pod, corev1.ContainersReady))
	// The kubelet may have spent its budget of Events.
	mark(&tr.wantsSecret, tr.lateSecret && slices.ContainsFunc(containerStatuses(pod), func(s corev1.ContainerStatus) bool {
		return lacksConfig(s) && tr.missesLateSecret(s.State.Waiting.Message)
	}))
}

func (tr *trial) observeEvent(event *corev1.Event, now time.Time) {
	tr.lastNews = now
	if tr.wantsSecret.IsZero() && tr.missesLateSecret(event.Message) {
		tr.wantsSecret = now
	}
}

func (tr *trial) missesLateSecret(message string) bool {
	return strings.Contains(message, fmt.Sprintf("secret %q not found", tr.name))
}

func (tr *trial) becameReady() bool {
	if tr.fault != nil {
		return passed(tr.readySince, staysReadyDespiteFaultFor)
	}
	return passed(tr.readySince, staysReadyFor)
}

// answerDue is zero until the kubelet has met the fault.
func (tr *trial) answerDue() time.Time {
	switch {
	case tr.faultMet.IsZero():
		return time.Time{}
	case tr.fault.grace == 0:
		return tr.faultMet.Add(deliveryAllowance)
	}
	return tr.lastNews.Add(tr.fault.grace + deliveryAllowance)
}

// namesFault holds if one blocker has both the planted fault's cause and its container.
func (tr *trial) namesFault(s *v1.Sandbox) bool {
	return slices.ContainsFunc(s.GetBlockers(), func(b *v1.Blocker) bool {
		return hasCause(b, tr.fault.cause) && (tr.faulty == nil || b.GetContainer() == tr.faulty.Name)
	})
}

func hasCause(blocker *v1.Blocker, code string) bool {
	return slices.ContainsFunc(blocker.GetCauses(), func(c *v1.Cause) bool { return c.GetCode() == code })
}

type tally struct{ pods, ready, falseAlarms, notReady, progressing, named int }

type oracle struct {
	t        *testing.T
	env      *harness.Env
	statuses *harness.Watch
	running  map[string]*trial
	results  map[string]*tally
}

func (o *oracle) run(seed, cases uint64, atOnce int) {
	// A watch from the newest version times out when the API server's cache of an idle resource lags behind etcd.
	fromCache := metav1.ListOptions{ResourceVersion: "0"}
	pods, err := o.env.Core.Pods(o.env.Namespace).Watch(o.t.Context(), fromCache)
	require.NoError(o.t, err)
	defer pods.Stop()
	events, err := o.env.Core.Events(o.env.Namespace).Watch(o.t.Context(), fromCache)
	require.NoError(o.t, err)
	defer events.Stop()
	// One pod starts on each tick, because a burst would starve the kubelet of CPU.
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()

	for started := uint64(0); started < cases || len(o.running) > 0; {
		select {
		case change := <-pods.ResultChan():
			pod, ok := change.Object.(*corev1.Pod)
			require.True(o.t, ok, "the watch on pods ended: %v", change.Object)
			if tr := o.running[pod.Name]; tr != nil {
				tr.observe(pod, time.Now())
			}
		case change := <-events.ResultChan():
			event, ok := change.Object.(*corev1.Event)
			require.True(o.t, ok, "the watch on Events ended: %v", change.Object)
			// A repeat modifies its Event, and is no news.
			if tr := o.running[event.InvolvedObject.Name]; tr != nil && change.Type == watch.Added {
				tr.observeEvent(event, time.Now())
			}
		case <-ticker.C:
			for _, tr := range o.running {
				o.supply(tr)
				if o.judge(tr) {
					delete(o.running, tr.name)
					o.env.DeleteSandbox(tr.name)
				}
			}
			if started < cases && len(o.running) < atOnce {
				p := newRandomPod(seed, started)
				o.running[p.name] = &trial{randomPod: p, created: time.Now()}
				o.env.AgentSandbox(cluster.Sandbox{Name: p.name, Edit: func(spec *corev1.PodSpec) { *spec = p.spec }})
				started++
			}
		}
	}
}

// passed reports whether start has come, and lies further back than d.
func passed(start time.Time, d time.Duration) bool { return !start.IsZero() && time.Since(start) > d }

// supply plays the controllers that make a Secret late, and that open a readiness gate.
func (o *oracle) supply(tr *trial) {
	if tr.lateSecret && passed(tr.wantsSecret, lateBy) {
		tr.lateSecret = false
		createSecret(o.env, tr.name)
	}
	if tr.opensGate && passed(tr.wantsGate, lateBy) {
		tr.opensGate = false
		_, err := o.env.Core.Pods(o.env.Namespace).Patch(o.t.Context(), tr.name, types.StrategicMergePatchType,
			fmt.Appendf(nil, `{"status": {"conditions": [{"type": %q, "status": "True"}]}}`, readinessGate), metav1.PatchOptions{}, "status")
		require.NoError(o.t, err)
	}
}

// judge compares Sandwatch's statuses with what the kubelet did, and returns false if that is still open.
func (o *oracle) judge(tr *trial) bool {
	becameReady, broken := tr.becameReady(), passed(tr.answerDue(), judgedFor)
	if !becameReady && !broken && !passed(tr.created, undecidedAfter) {
		return false
	}
	if o.results[tr.kind()] == nil {
		o.results[tr.kind()] = &tally{}
	}
	count, history := o.results[tr.kind()], o.statuses.History(tr.name)
	report := func(log func(string, ...any), problem string) {
		o.t.Helper()
		log("%s %s\n%sfacts: %s", tr.randomPod, problem, history, o.env.SaveFacts(tr.name))
	}
	count.pods++
	if history.Ever(func(s *v1.Sandbox) bool { return s.GetPhase() == v1.Phase_PHASE_PROVISIONING && s.GetActivity() == "" }) {
		report(o.t.Errorf, "was provisioning with no activity")
	}
	switch {
	case becameReady:
		count.ready++
		if history.Ever(needsAction) {
			count.falseAlarms++
			report(o.t.Errorf, `became ready, and was called "needs action"`)
		}
		if !harness.Ready(history.Last()) || len(history.Last().GetBlockers()) > 0 {
			report(o.t.Errorf, "became ready, and Sandwatch does not agree")
		}
	case broken:
		count.notReady++
		due := history.Since(tr.answerDue())
		from := " after " + tr.answerDue().UTC().Format(time.TimeOnly)
		if due.Ever(isProgressing) {
			count.progressing++
			report(o.t.Errorf, `did not become ready, and was "progressing"`+from)
		} else if len(due) == 0 || due.Ever(func(s *v1.Sandbox) bool { return !tr.namesFault(s) }) {
			report(o.t.Logf, "did not always name "+tr.fault.cause+from)
		} else {
			count.named++
		}
	default:
		count.notReady++
		report(o.t.Errorf, "neither became ready nor came to a planted fault")
	}
	return true
}

// table returns the results in Markdown, and their sum.
func (o *oracle) table() (string, tally) {
	var text strings.Builder
	text.WriteString("| planted fault | pods | became ready | of those, ever \"needs action\" | did not | of those, \"progressing\" after the grace | named the cause and container |\n")
	text.WriteString("|---|--:|--:|--:|--:|--:|--:|\n")
	row := func(name string, c tally) {
		fmt.Fprintf(&text, "| %s | %d | %d | %d | %d | %d | %d |\n", name, c.pods, c.ready, c.falseAlarms, c.notReady, c.progressing, c.named)
	}
	var all tally
	for _, kind := range slices.Sorted(maps.Keys(o.results)) {
		c := *o.results[kind]
		row(kind, c)
		all = tally{all.pods + c.pods, all.ready + c.ready, all.falseAlarms + c.falseAlarms, all.notReady + c.notReady, all.progressing + c.progressing, all.named + c.named}
	}
	row("**all**", all)
	return text.String(), all
}
