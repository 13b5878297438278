package fold_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/waittest"
)

func waitsOf(s *story) []*storev1.Wait {
	evidence := evidenceOf(waittest.WithDeadlines(s.Facts))
	status, _ := fold.Status(s.Key, evidence)
	return fold.Waits(s.Key, evidence, status, 4096)
}

// briefWaits gives times in seconds from the story's start.
func briefWaits(s *story) string {
	var texts []string
	start := s.Facts[0].GetObservedAt().GetSeconds()
	for _, wait := range waitsOf(s) {
		until := ""
		if wait.GetUntil() != 0 {
			until = fmt.Sprint(wait.GetUntil() - start)
		}
		outcome := [...]string{"", "recovered", "abandoned"}[wait.GetOutcome()]
		texts = append(texts, strings.Join(strings.Fields(fmt.Sprintf("%s %d-%s %s %s", wait.GetCause(), wait.GetSince()-start, until, outcome, wait.GetNode())), " "))
	}
	return strings.Join(texts, ", ")
}

// goesDown has a ready pod fail its readiness probe for a while.
func goesDown(s *story, pod *facttest.Pod, after, lasting time.Duration) {
	s.Wait(after)
	facttest.Named(pod.State, "main").Ready = false
	pod.Condition("Ready", "False", "ContainersNotReady", "").Event("Unhealthy", "main", "Readiness probe failed")
	s.Wait(lasting)
	pod.MarkReady("main")
}

func TestWaits(t *testing.T) {
	for _, test := range []struct {
		name string
		tell func(*story)
		want string
	}{
		{"an ordinary start has none", func(s *story) { s.Pod("workload", nil, gated).Ready().Delete() }, ""},
		{"a wait runs from the first observation, whatever the counts say later", func(s *story) {
			pod := s.Pod("workload", nil).Unschedulable(noCPU)
			s.Wait(time.Minute)
			pod.Unschedulable("0/4 nodes are available: 4 Insufficient cpu.")
		}, "insufficient_cpu 0-"},
		{"it ends when the pod is placed, not when it is ready", func(s *story) {
			pod := s.Pod("workload", nil).Unschedulable(noCPU)
			s.Wait(time.Minute)
			pod.Schedule()
			s.Wait(9 * time.Second)
			pod.Ready().Delete()
		}, "insufficient_cpu 0-60 recovered"},
		{"a cause that gives way to another at its step has no outcome", func(s *story) {
			pod := s.Pod("workload", nil).Unschedulable(noCPU)
			s.Wait(time.Minute)
			pod.Unschedulable(facttest.NoMemory)
			s.Wait(time.Minute)
			pod.Delete()
		}, "insufficient_cpu 0-60, insufficient_memory 60-120 abandoned"},
		{"each step has an outcome of its own", func(s *story) {
			pod := s.Pod("workload", nil).Unschedulable(noCPU)
			s.Wait(time.Minute)
			pod.Initialized().Event("FailedCreatePodSandBox", "", "failed to setup network for sandbox").Waiting("main", "ErrImagePull", denied)
			s.Wait(time.Minute)
			pod.Delete()
		}, "insufficient_cpu 0-60 recovered, image_unauthorized 60-120 abandoned node-1"},
		{"silence is a wait from the end of its grace", func(s *story) {
			pod := s.Pod("workload", nil, gated)
			s.Wait(100 * time.Second)
			pod.Ready()
		}, "scheduling_gated 30-100 recovered"},
		{"a refusal ends with the pod", func(s *story) {
			sandbox := s.Sandbox(nil).NotReady("ReconcilerError", overQuota)
			s.Wait(time.Minute)
			s.Pod("workload", sandbox.NotReady("DependenciesNotReady", "").Ref).Ready()
		}, "quota_exceeded 0-60 recovered"},
		{"a final refusal takes no time", func(s *story) {
			outcome(s, request(s, "workload"), &v1.Outcome{Role: "workload", Message: overQuota, Final: true})
		}, "quota_exceeded 0-0 abandoned"},
		{"an earlier attempt keeps its wait", func(s *story) {
			pod := s.Pod("workload", nil).Unschedulable(noCPU)
			s.Wait(time.Minute)
			pod.Delete()
			s.Wait(time.Minute)
			s.Pod("workload", nil).Ready()
		}, "insufficient_cpu 0-60 abandoned"},
		{"but not one of another workspace", func(s *story) {
			pod := s.Pod("workload", nil, func(pod *v1.PodState) { pod.Identity.Workspace = "other" }).Unschedulable(noCPU)
			s.Wait(time.Minute)
			pod.Delete()
			s.Wait(time.Minute)
			s.Pod("workload", nil).Ready()
		}, ""},
		{"trouble that comes back is another wait", func(s *story) {
			pod := s.Pod("workload", nil).Ready()
			goesDown(s, pod, 1000*time.Second, time.Minute)
			goesDown(s, pod, 1000*time.Second, time.Minute)
		}, "probe_failing 1000-1060 recovered node-1, probe_failing 2060-2120 recovered node-1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := facttest.New("team", "x")
			test.tell(s)
			assert.Equal(t, test.want, briefWaits(s))
		})
	}
}

func secondsWaited(waits []*storev1.Wait) (seconds int64) {
	for _, wait := range waits {
		seconds += wait.GetUntil() - wait.GetSince() - wait.GetPausedSeconds()
	}
	return seconds
}

func TestWaitsPastTheBoundAreMergedAndKeepTheirTotal(t *testing.T) {
	s := facttest.New("team", "x")
	for range 4 {
		pod := s.Pod("workload", nil).Unschedulable(noCPU)
		s.Wait(10 * time.Second)
		pod.Unschedulable(facttest.NoMemory)
		s.Wait(20 * time.Second)
		pod.Schedule().Event("FailedMount", "", noMount)
		s.Wait(5 * time.Second)
		pod.Delete()
		s.Wait(time.Hour)
	}

	waits := waitsOf(s)

	assert.Len(t, waits, fold.MaxWaits)
	assert.EqualValues(t, 4*35, secondsWaited(waits))
}

func TestTheDaysBetweenInterruptionsNeverCountAsWaiting(t *testing.T) {
	for name, interrupt := range map[string]func(*story, *facttest.Pod){
		"probes": func(s *story, pod *facttest.Pod) { goesDown(s, pod, 24*time.Hour, time.Minute) },
		"crashes": func(s *story, pod *facttest.Pod) {
			pod.Crash("main", 24*time.Hour, 1)
			s.Wait(time.Minute)
			pod.Restart("main").MarkReady("main")
		},
	} {
		s := facttest.New("team", "x")
		pod := s.Pod("workload", nil).Ready()
		for range 30 {
			interrupt(s, pod)
		}

		waits := waitsOf(s)

		require.NotEmpty(t, waits, name)
		assert.LessOrEqual(t, secondsWaited(waits), int64(30*60), name)
		assert.Equal(t, s.Now.Unix(), waits[len(waits)-1].GetUntil(), name)
	}
}

func TestAnOrdinaryStartKeepsNothingForWaits(t *testing.T) {
	s := facttest.New("team", "x")
	s.Pause = func() time.Duration { return time.Second }
	s.Pod("workload", s.Sandbox(nil).NotReady("DependenciesNotReady", "").Ref, gated).Ready().Publish().Delete()

	for _, entry := range evidenceOf(s.Facts).GetEntries() {
		assert.Empty(t, entry.GetOnsets())
	}
}

func TestOnsetsGoBeforeAnythingThatAStatusNeeds(t *testing.T) {
	s := facttest.New("team", "x")
	s.Pod("workload", nil).Unschedulable(noCPU).Unschedulable(facttest.NoMemory).Schedule().Event("FailedMount", "", noMount)
	evidence := evidenceOf(s.Facts)
	want := proto.CloneOf(evidence)
	require.Len(t, want.GetEntries()[0].GetOnsets(), 2)
	want.Entries[0].Onsets = nil

	fold.Shrink(evidence, want.SizeVT())

	assert.True(t, proto.Equal(want, evidence))
}

func TestTheFirstStartOutlivesAnInterruption(t *testing.T) {
	s := facttest.New("team", "x")
	firstStart := func() *storev1.FirstStart {
		status, _ := statusOf(s)
		return fold.FirstStart(s.Key, evidenceOf(s.Facts), status)
	}
	pod := s.Pod("workload", nil)
	s.Wait(7 * time.Second)
	pod.Schedule()
	assert.Nil(t, firstStart())
	s.Wait(5 * time.Second)
	pod.Event("Pulling", "workspace", `Pulling image "`+facttest.Image+`"`)
	s.Wait(3 * time.Second)
	pod.Ready()
	assert.Equal(t, []uint32{0, 7000, 3000, 5000}, firstStart().GetStepMillis())

	pod.Crash("main", time.Hour, 1)

	assert.Equal(t, []uint32{0, 7000, 3000, 5000}, firstStart().GetStepMillis())
	assert.Equal(t, "node-1", firstStart().GetNode())
}

func TestTheTimeBeforeAnImageThatWasPresentIsNoPull(t *testing.T) {
	s := facttest.New("team", "x")
	pod := s.Pod("workload", nil).Schedule()
	s.Wait(time.Minute)
	pod.Ready()
	status, _ := statusOf(s)

	assert.Equal(t, []uint32{0, 0, 0, 60_000}, fold.FirstStart(s.Key, evidenceOf(s.Facts), status).GetStepMillis())
}

func TestWhatASandboxWaitedInItsPoolIsNotItsClaimants(t *testing.T) {
	for want, readyInPool := range map[string]bool{"": true, "insufficient_cpu 3600-": false} {
		s := facttest.New("team", "warm-1")
		sandbox := s.Sandbox(nil)
		pod := s.Pod("workload", sandbox.Ref).Unschedulable(noCPU)
		if s.Wait(time.Hour / 2); readyInPool {
			pod.Ready()
		}
		require.NotEmpty(t, waitsOf(s))
		s.Wait(time.Hour - s.Now.Sub(s.Facts[0].GetObservedAt().AsTime()))
		sandbox.State.Claim = "mine"
		sandbox.Publish()
		s.Add(&v1.Fact{Object: s.Object(v1.ObjectKind_OBJECT_KIND_CLAIM, "mine"), Body: &v1.Fact_Claim{Claim: &v1.ClaimState{Sandbox: "warm-1"}}})

		assert.Equal(t, want, briefWaits(s))
	}
}
