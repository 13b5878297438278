package faults_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	blackout        = time.Minute
	longestHold     = 600 * time.Millisecond
	apiRestartEvery = 100
	rollbackEvery   = 50
	// Of every outageEvery faults, the receiver misses those from outageBegins to outageEnds.
	outageEvery, outageBegins, outageEnds = 25, 6, 9
	// A NATS node's fault costs an election, which takes as long as ten other faults.
	natsEveryDecks = 3
	// After slowProbe every process's output is shown, since what held a probe up is gone by the end of the run.
	slowProbe = 25 * time.Second
)

var ways = []string{"kill", "pause", "cut"}

func setting(t *testing.T, name, fallback string) int {
	value, err := strconv.Atoi(cmp.Or(os.Getenv(name), fallback))
	require.NoError(t, err, name)
	return value
}

// trial is one run of the fault test.
type trial struct {
	*stack
	t        *testing.T
	env      *harness.Env
	load     *load
	watchers []*watcher
	canary   *canary
	memory   *memoryGauge
	receiver *receiver
	// delays holds, by fault, how long each probe took while the fault lasted.
	delays map[string][]time.Duration
}

// FAULTS and FAULT_SEED choose another run. FAULT_ONLY, such as "pause nats", repeats one kind of fault.
func TestNothingIsLostWhateverFails(t *testing.T) {
	count, seed := setting(t, "FAULTS", "20"), uint64(setting(t, "FAULT_SEED", "1"))
	env := harness.Exclusive(t).Env
	noisy := env.NewNamespace("noisy")
	hooks := newReceiver(t, env)
	r := &trial{
		stack: startStack(env, hooks.config(env.Namespace, noisy.Namespace), noisy.Namespace), t: t, env: env, receiver: hooks,
		canary: &canary{t: t, env: env}, memory: newMemoryGauge(t), delays: map[string][]time.Duration{},
	}
	first, second := r.gateways[0], r.gateways[1]
	r.load = &load{t: t, env: env, clients: []*client.Client{connect(t, first), connect(t, second)}, alive: map[string]bool{}}
	// The last watcher changes gateway each time that it reconnects.
	for _, c := range append(slices.Clone(r.load.clients), connect(t, first, second)) {
		r.watchers = append(r.watchers, watch(t, c, &v1.Filter{Namespace: env.Namespace}))
	}
	r.load.createPod(canaryName, tooMuchMemory)
	r.awaitAgreement()
	stops := []func(){r.canary.run(r.load.clients), r.load.run(seed), makeNoise(t, noisy, connect(t, first, second))}

	random := rand.New(rand.NewPCG(seed, 0))
	var deck []func(int)
	decks, only := 0, os.Getenv("FAULT_ONLY")
	for i := range count {
		// The receiver is down through several other faults, and comes back to notifiers that have both been killed.
		switch i % outageEvery {
		case outageBegins:
			hooks.link.SetCut(true)
		case outageEnds:
			r.killNotifiers()
			hooks.link.SetCut(false)
		}
		switch {
		case only != "":
			way, kind, _ := strings.Cut(only, " ")
			members := slices.DeleteFunc(slices.Concat(r.nats, r.services), func(m *member) bool { return m.kind != kind })
			require.True(t, len(members) > 0 && slices.Contains(ways, way), "FAULT_ONLY must be one of %v, and nats or a service", ways)
			r.strike(i, members[random.IntN(len(members))], way, longestHold)
		case i == count/2:
			r.stopAllOfNATS(i)
		case i%apiRestartEvery == count/4%apiRestartEvery:
			env.Lab("restart", "apiserver")
			r.probe(i, "restart the API server")
		case i%rollbackEvery == 3:
			r.rollBackNATS(i, "restore")
		case i%rollbackEvery == 13:
			r.rollBackNATS(i, "wipe")
		default:
			if len(deck) == 0 {
				deck = r.deck(random, decks%natsEveryDecks == 0)
				decks++
			}
			deck[0](i)
			deck = deck[1:]
		}
		r.memory.check(slices.Concat(r.nats, r.services)...)
		require.False(t, t.Failed(), "after fault %d of seed %d", i, seed)
	}
	for _, stop := range stops {
		stop()
	}
	hooks.link.SetCut(false)

	r.awaitAgreement()
	r.awaitNotices()
	assert.Contains(t, env.Output("rebuild", "--verify", "--nats", r.natsURL), "No differences")
	env.Output("rebuild", "--nats", r.natsURL)
	r.probe(count, "rebuild")
	r.awaitAgreement()
	r.awaitNotices()
	r.memory.check(slices.Concat(r.nats, r.services)...)
	assert.Positive(t, r.canary.current.Load())
	r.report(count)
	hooks.report()
}

// deck returns every way to break every member, shuffled so that each round of it meets each member once.
func (r *trial) deck(random *rand.Rand, withNATS bool) (faults []func(int)) {
	members := r.services
	if withNATS {
		members = slices.Concat(r.nats, r.services)
	}
	offset := random.IntN(len(ways))
	for round := range ways {
		for _, i := range random.Perm(len(members)) {
			way, hold := ways[(i+round+offset)%len(ways)], time.Duration(random.Int64N(int64(longestHold)))
			faults = append(faults, func(number int) { r.strike(number, members[i], way, hold) })
		}
	}
	return faults
}

// strike breaks one member. The rest must carry a create all the way to a watcher before it is mended.
func (r *trial) strike(number int, m *member, way string, hold time.Duration) {
	setCut := func(cut bool) {
		for _, link := range m.links {
			link.SetCut(cut)
		}
	}
	fault := map[string]struct{ begin, mend func() }{
		"kill":  {func() { m.Kill() }, m.Launch},
		"pause": {func() { m.Signal(syscall.SIGSTOP) }, func() { m.Signal(syscall.SIGCONT) }},
		"cut":   {func() { setCut(true) }, func() { setCut(false) }},
	}[way]
	held := time.After(hold)
	fault.begin()
	r.probe(number, way+" "+m.kind)
	<-held
	fault.mend()
	m.AwaitReady()
	if m.kind == "nats" {
		r.awaitNATS()
	}
}

func (r *trial) killNotifiers() {
	notifiers := slices.DeleteFunc(slices.Clone(r.services), func(m *member) bool { return m.kind != "notifier" })
	for _, m := range notifiers {
		m.Kill()
	}
	for _, m := range notifiers {
		m.Restart()
	}
}

// awaitNotices waits until every blocker has been told, and every other that was told has been cleared.
func (r *trial) awaitNotices() {
	cluster.Eventually(r.t, "the receiver to agree", func() error {
		list, err := r.load.clients[0].List(r.t.Context(), &v1.Filter{})
		if err != nil {
			return err
		}
		return r.receiver.agree(list.GetSandboxes())
	})
}

func (r *trial) stopAllOfNATS(number int) {
	over := time.After(blackout)
	for _, node := range r.nats {
		node.Kill()
	}
	cluster.Eventually(r.t, "stale answers that blame NATS", func() error {
		sandboxes, stale, _ := r.watchers[0].state()
		if !stale || slices.ContainsFunc(sandboxes, func(sandbox *v1.Sandbox) bool { return !sandbox.GetStale() }) {
			return errors.New("some are not stale")
		}
		return nil
	})
	status := r.env.Run("status")
	assert.Equal(r.t, 1, status.Code)
	assert.Contains(r.t, status.Stdout, "the gateway has lost its connection")
	<-over
	for _, node := range r.nats {
		node.Launch()
	}
	r.probe(number, "start NATS after a minute")
	r.awaitNATS()
}

// rollBackNATS restores every node from a copy, or wipes them, while the services run and pods come and go.
// Requests wait meanwhile: the log is their only record, so those that follow a copy are lost with it.
func (r *trial) rollBackNATS(number int, way string) {
	r.load.requesting.Lock()
	defer r.load.requesting.Unlock()
	agree := func() {
		r.load.platform.Lock()
		defer r.load.platform.Unlock()
		r.awaitAgreement()
	}
	agree()
	var nodes []*harness.Server
	for _, node := range r.nats {
		nodes = append(nodes, node.Server)
	}
	backups := slices.Repeat([]string{r.t.TempDir()}, len(nodes))
	if way == "restore" {
		backups = backUp(r.t, nodes...)
		r.awaitNATS()
		r.load.createPod(fmt.Sprint("platform-after-copy-", number), tooMuchMemory)
		agree()
	} else {
		r.load.forgetRequests()
	}
	for _, node := range nodes {
		node.Kill()
	}
	r.load.deletePod(fmt.Sprint("platform-after-copy-", number))
	for i, node := range nodes {
		replaceData(r.t, node, backups[i])
		require.NoError(r.t, os.RemoveAll(backups[i]+"/jetstream"))
	}
	for _, node := range nodes {
		node.Launch()
	}
	r.probe(number, way+" NATS")
	r.awaitNATS()
	agree()
}

// probe takes one sandbox through every service: gateway, provisioner, informer, projector and gateway again.
func (r *trial) probe(number int, fault string) {
	name, startedAt := fmt.Sprint("probe-", number), time.Now()
	slow := time.AfterFunc(slowProbe, func() {
		for _, m := range slices.Concat(r.nats, r.services) {
			r.t.Logf("while %s is slow: %s", name, m)
		}
	})
	defer slow.Stop()
	r.load.create(name, tooMuchMemory)
	accepted := time.Since(startedAt)
	key := client.KeyOf(&v1.Sandbox{Cluster: "default", Namespace: r.env.Namespace, Id: name})
	require.Eventually(r.t, func() bool {
		return slices.ContainsFunc(r.watchers, func(w *watcher) bool { return len(w.get(key).GetPods()) > 0 })
	}, cluster.Patience, 10*time.Millisecond, "%s after fault %q", name, fault)
	r.delays[fault] = append(r.delays[fault], time.Since(startedAt))
	r.t.Logf("%d: %s at %s: accepted after %.1fs, seen after %.1fs", number, fault, startedAt.UTC().Format(time.TimeOnly), accepted.Seconds(), time.Since(startedAt).Seconds())
	r.load.delete(name)
}

// awaitAgreement waits until the cluster has exactly what was acknowledged, and every gateway and watcher says what it has.
func (r *trial) awaitAgreement() {
	cluster.Eventually(r.t, "agreement", func() error {
		pods := map[string]corev1.Pod{}
		for _, pod := range r.env.Pods() {
			name := cmp.Or(pod.Labels[platformID], pod.Labels["sandwatch.dev/sandbox"])
			if _, twice := pods[name]; twice || !r.load.alive[name] {
				return fmt.Errorf("pod %s should not exist", pod.Name)
			}
			pods[name] = pod
		}
		for name, alive := range r.load.alive {
			if _, exists := pods[name]; alive && !exists {
				return fmt.Errorf("%s was acknowledged, and has no pod", name)
			}
		}
		var answers [][]*v1.Sandbox
		for _, c := range r.load.clients {
			list, err := c.List(r.t.Context(), &v1.Filter{Namespace: r.env.Namespace, IncludeDeleted: true})
			if err != nil {
				return err
			}
			if err := r.noCreateIsLost(list.GetSandboxes()); err != nil {
				return err
			}
			answers = append(answers, slices.DeleteFunc(list.GetSandboxes(), func(s *v1.Sandbox) bool { return s.GetPhase() == v1.Phase_PHASE_DELETED }))
		}
		for _, w := range r.watchers {
			sandboxes, _, _ := w.state()
			answers = append(answers, sandboxes)
		}
		for i, answer := range answers {
			// The canary never holds still.
			if !slices.EqualFunc(answer, answers[0], func(a, b *v1.Sandbox) bool {
				return a.GetName() == canaryName && b.GetName() == canaryName || harness.EqualButForEstimates(a, b)
			}) {
				return fmt.Errorf("answer %d has %v, and differs from the first, which has %v", i, harness.Names(answer), harness.Names(answers[0]))
			}
		}
		return agree(answers[0], pods)
	})
}

func (r *trial) noCreateIsLost(sandboxes []*v1.Sandbox) error {
	listed := harness.Names(sandboxes)
	slices.Sort(listed)
	for name := range r.load.alive {
		// A platform's pod can come and go unseen while the cluster cannot be watched.
		if _, found := slices.BinarySearch(listed, name); !found && !strings.HasPrefix(name, "platform-") {
			return fmt.Errorf("the create of %s is lost", name)
		}
	}
	return nil
}

func agree(sandboxes []*v1.Sandbox, pods map[string]corev1.Pod) error {
	for _, sandbox := range sandboxes {
		pod, exists := pods[sandbox.GetName()]
		if !exists || sandbox.GetStale() || len(sandbox.GetPods()) != 1 || sandbox.GetPods()[0].GetName() != pod.Name ||
			(sandbox.GetPhase() == v1.Phase_PHASE_READY) != cluster.PodReady(&pod) ||
			sandbox.GetScheduling().GetMessage() != cluster.Condition(&pod, corev1.PodScheduled).Message {
			return fmt.Errorf("%v\ndoes not agree with %v", sandbox, pod.Status)
		}
	}
	if len(sandboxes) != len(pods) {
		return fmt.Errorf("there are %d pods, for %v", len(pods), harness.Names(sandboxes))
	}
	return nil
}

func (r *trial) report(count int) {
	r.t.Logf("%d faults. The canary was read %d times as current, and %d as stale.", count, r.canary.current.Load(), r.canary.stales.Load())
	for _, kind := range slices.Sorted(maps.Keys(r.memory.peaks)) {
		r.t.Logf("| %s | %d of %d MiB |", kind, r.memory.peaks[kind]>>20, r.memory.limits[kind]>>20)
	}
	r.t.Log("From a create to its pod at a watcher:")
	for _, fault := range slices.Sorted(maps.Keys(r.delays)) {
		delays := slices.Sorted(slices.Values(r.delays[fault]))
		r.t.Logf("| %s | %d | %.2f s | %.2f s |", fault, len(delays), delays[len(delays)/2].Seconds(), slices.Max(delays).Seconds())
	}
}
