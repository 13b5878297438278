package notifier_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/gatewaytest"
)

const (
	noMemory  = "blocked insufficient_memory"
	shortWait = 100 * time.Millisecond
)

func TestEachChangeIsToldOnceByAnyNumberOfReplicas(t *testing.T) {
	r, to := newRig(t), newHook(t)
	for range 3 {
		r.notifier(to.rule("platform", shortWait))
	}
	s := r.stuck("team", "x")
	to.await("x", noMemory)

	s.pod.Unschedulable("0/4 nodes are available: 4 Insufficient memory.")
	r.publish(s.Story)
	r.settle(to)
	s.pod.Unschedulable(noCPU)
	r.publish(s.Story)
	to.await("x", noMemory, "blocked insufficient_cpu")
	// The scheduler's condition keeps its time, so only the history tells this blocker from the first.
	s.pod.Unschedulable(facttest.NoMemory)
	r.publish(s.Story)
	to.await("x", noMemory, "blocked insufficient_cpu", noMemory)
	s.pod.Ready()
	r.publish(s.Story)
	to.await("x", noMemory, "blocked insufficient_cpu", noMemory, "cleared")
	s.pod.Delete()
	r.publish(s.Story)
	r.settle(to)

	assert.Len(t, to.about("x"), 4)
	eventually(t, func(c *assert.CollectT) {
		for stored, err := range r.Store.Notices().Scan(t.Context(), "webhook-platform") {
			require.NoError(c, err)
			assert.Empty(c, stored.Notice.GetId(), "nothing is kept of a sandbox that has gone")
		}
	})
}

func TestABlockerThatDoesNotLastIsNotTold(t *testing.T) {
	r, prompt, patient := newRig(t), newHook(t), newHook(t)
	running := r.notifier(prompt.rule("prompt", shortWait), patient.rule("patient", time.Hour))
	story := facttest.New("team", "x")
	story.Now = time.Now()
	pod := story.Pod(v1.RoleWorkload, nil).Unschedulable(facttest.NoMemory)
	r.publish(story)
	prompt.await("x", noMemory)
	pod.Ready()
	r.publish(story)
	prompt.await("x", noMemory, "cleared")

	// One that had lasted before the notifier started does not wait again.
	running.Stop()
	r.stuck("team", "old")
	r.awaitFolded()
	r.notifier(patient.rule("patient", time.Hour))
	patient.await("old", noMemory)
	assert.Empty(t, patient.about("x"))
}

func TestANameThatIsUsedAgainIsClearedAndToldAnew(t *testing.T) {
	r, to := newRig(t), newHook(t)
	running := r.notifier(to.rule("platform", shortWait))
	s := r.stuck("team", "x")
	to.await("x", noMemory)
	running.Stop()
	s.pod.Delete()
	s.Wait(time.Minute)
	second := s.Pod(v1.RoleWorkload, nil).Unschedulable(facttest.NoMemory)
	r.publish(s.Story)
	r.awaitFolded()
	r.notifier(to.rule("platform", shortWait))

	notices := to.await("x", noMemory, "cleared", noMemory)
	assert.Equal(t, s.pod.Ref.GetUid(), notices[1].sandbox.GetAttempt())
	assert.Equal(t, v1.Phase_PHASE_DELETED, notices[1].sandbox.GetPhase())
	assert.Equal(t, second.Ref.GetUid(), notices[2].sandbox.GetAttempt())
}

func TestASandboxThatMovesIsClearedWithoutAWordOfItsNewWorkspace(t *testing.T) {
	r, acme, rival := newRig(t), newHook(t), newHook(t)
	r.notifier(acme.rule("acme", shortWait, "acme"), rival.rule("rival", shortWait, "rival"))
	story := facttest.New("shared", "x")
	pod := story.Pod(v1.RoleWorkload, nil, func(pod *v1.PodState) { pod.Identity.Workspace = "acme" }).Unschedulable(facttest.NoMemory)
	r.publish(story)
	acme.await("x", noMemory)

	pod.State.Identity.Workspace = "rival"
	pod.Unschedulable(noCPU)
	r.publish(story)

	rival.await("x", "blocked insufficient_cpu")
	cleared := acme.await("x", noMemory, "cleared")[1]
	assert.NotContains(t, cleared.body, "rival")
	assert.NotContains(t, cleared.body, "cpu")
	assert.Len(t, rival.about(""), 1)
}

func TestOutputGoesOnlyToARuleThatAsksAndMaySeeIt(t *testing.T) {
	r, silent, operator, viewer := newRig(t), newHook(t), newHook(t), newHook(t)
	asOperator, asViewer := operator.rule("operator", shortWait), viewer.rule("viewer", shortWait, "team")
	asOperator.Output, asViewer.Output = true, true
	var stories []*facttest.Story
	for name, container := range map[string]string{"own": "workspace", "platforms": "bootstrap"} {
		story := facttest.New("team", name)
		pod := story.Pod(v1.RoleWorkload, nil).Schedule()
		if container == "workspace" {
			pod.Exit("bootstrap", "Completed", 0)
		}
		pod.Crash(container, time.Second, 1).Crash(container, time.Second, 1).Output(container, "the last words")
		stories = append(stories, story)
	}
	r.publish(stories...)
	r.awaitFolded()
	r.notifier(silent.rule("silent", shortWait), asOperator, asViewer)

	for to, sees := range map[*hook][2]bool{silent: {false, false}, operator: {true, true}, viewer: {true, false}} {
		for i, name := range []string{"own", "platforms"} {
			if body := to.await(name, "blocked init_failed")[0].body; sees[i] {
				assert.Contains(t, body, "the last words")
			} else {
				assert.NotContains(t, body, "the last words")
			}
		}
	}
}

func TestAStaleStatusClearsNothingAndTellsNothing(t *testing.T) {
	r, to := newRig(t), newHook(t)
	r.notifier(to.rule("platform", shortWait))
	s := r.stuck("behind", "x")
	to.await("x", noMemory)
	r.behind.Store("behind")
	// A heartbeat without the gap counts for a few seconds, as another replica's would.
	// One silent probe may only have a slow worker.
	var probes []string
	isTold := func(name string) bool { return len(to.about(name)) > 0 }
	for len(probes) < 3 || slices.ContainsFunc(probes[len(probes)-3:], isTold) {
		name := fmt.Sprint("probe-", len(probes))
		probes = append(probes, name)
		r.stuck("behind", name)
		r.settle(to)
	}

	s.pod.Ready()
	r.publish(s.Story)
	r.stuck("behind", "y")
	r.settle(to)
	assert.Len(t, to.about("x"), 1)
	assert.Empty(t, to.about("y"))

	r.behind.Store("")
	assert.Equal(t, v1.Phase_PHASE_READY, to.await("x", noMemory, "cleared")[1].sandbox.GetPhase())
	to.await("y", noMemory)
}

func TestADeadReceiverDelaysNoOtherShowsInStatusAndCatchesUp(t *testing.T) {
	r, good, dead := newRig(t), newHook(t), newHook(t)
	dead.status.Store(http.StatusServiceUnavailable)
	release := make(chan struct{})
	hanging := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer hanging.Close()
	defer close(release)
	failing, slow := dead.rule("dead", shortWait), good.rule("hangs", shortWait)
	failing.Webhook, slow.Webhook = dead.URL+"/hook?token=hunter2", hanging.URL
	running := r.notifier(slow, failing, good.rule("good", shortWait))
	api, err := client.New(gatewaytest.Start(t, r.Bus, gateway.Access{}))
	require.NoError(t, err)
	notifierPart := func(c *assert.CollectT) *v1.Part {
		pipeline, err := api.Pipeline(t.Context())
		require.NoError(c, err)
		return pipeline.GetParts()[len(pipeline.GetParts())-1]
	}

	s := r.stuck("team", "x")
	good.await("x", noMemory)
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, fmt.Sprint(notifierPart(c).GetWarnings()), "with 1 undelivered: "+dead.Listener.Addr().String()+" answered 503")
		assert.NotContains(c, notifierPart(c).String(), "hunter2")
		assert.Equal(c, 1.0, running.metric("undelivered_notices", "dead"))
		assert.Greater(c, running.metric("failures_total", "dead"), 1.0)
	})
	s.pod.Ready()
	r.publish(s.Story)
	good.await("x", noMemory, "cleared")

	dead.status.Store(0)
	told := dead.await("x", noMemory, "cleared")[0]
	first := dead.about("x")[0]
	assert.Equal(t, first.id, told.id)
	assert.Equal(t, first.body, told.body)
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "serving the rules dead, good, hangs", notifierPart(c).GetDetail())
		assert.NotContains(c, fmt.Sprint(notifierPart(c).GetWarnings()), "rule dead")
	})

	running.Stop()
	eventually(t, func(c *assert.CollectT) { assert.NotEqual(c, "notifier", notifierPart(c).GetName()) })
}

func TestANotifierThatStopsAfterABurstFirstRecordsItsDeliveries(t *testing.T) {
	const sandboxes = 300
	r, to := newRig(t), newHook(t)
	var stories []*facttest.Story
	for i := range sandboxes {
		stories = append(stories, facttest.New("burst", fmt.Sprint("x", i)))
		stories[i].Pod(v1.RoleWorkload, nil).Unschedulable(facttest.NoMemory)
	}
	r.publish(stories...)
	r.awaitFolded()
	running := r.notifier(to.rule("platform", shortWait))
	eventually(t, func(c *assert.CollectT) {
		assert.EqualValues(c, sandboxes, running.metric("delivered_total", "platform"))
	})
	running.Stop()

	delivered := 0
	for stored, err := range r.Store.Notices().Scan(t.Context(), "webhook-platform") {
		if require.NoError(t, err); stored.Notice.GetDeliveredAt() != nil {
			delivered++
		}
	}
	assert.Equal(t, sandboxes, delivered)
}
