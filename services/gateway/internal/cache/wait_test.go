package cache

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// waitScene runs one wait on a clock that moves only while everything is blocked.
type waitScene struct {
	*Service
	ctx context.Context

	response *v1.WaitSandboxResponse
	err      error
	took     time.Duration
	ended    chan struct{}
}

func inWaitScene(t *testing.T, name string, play func(*testing.T, *waitScene)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &waitScene{ended: make(chan struct{})}
			s.Service, s.ctx = serviceOf(t)
			s.Cache.SetFreshness(pipeline.Freshness{{Cluster: "default", Current: true}})
			play(t, s)
			assert.Empty(t, s.Cache.watchers.all)
		})
	})
}

// write stores a status of the name "job", and lets the wait react.
func (s *waitScene) write(id string, phase v1.Phase, createdAt int, edits ...func(*v1.Sandbox)) {
	status := &v1.Sandbox{Cluster: "default", Namespace: "a", Workspace: "a", Name: "job", Id: id, Attempt: id, Phase: phase, CreatedAt: secondsIn(createdAt)}
	for _, edit := range edits {
		edit(status)
	}
	x := s.Cache.index
	s.Cache.apply(x, changeOf(x.revision+1, fold.Key{Cluster: "default", Namespace: "a", ID: id}, status))
	synctest.Wait()
}

func (s *waitScene) begin(seconds int32) {
	go func() {
		defer close(s.ended)
		began := time.Now()
		response, err := s.WaitSandbox(s.ctx, connect.NewRequest(&v1.WaitSandboxRequest{Name: "job", TimeoutSeconds: seconds}))
		if s.took, s.err = time.Since(began), err; err == nil {
			s.response = response.Msg
		}
	}()
	synctest.Wait()
}

func (s *waitScene) expect(t *testing.T, id string, outcome v1.WaitOutcome, after time.Duration) {
	t.Helper()
	<-s.ended
	require.NoError(t, s.err)
	assert.Equal(t, fmt.Sprint(id, " ", outcome, " ", after), fmt.Sprint(s.response.GetSandbox().GetId(), " ", s.response.GetOutcome(), " ", s.took))
}

func (s *waitScene) expectError(t *testing.T, text string, after time.Duration) {
	t.Helper()
	<-s.ended
	assert.ErrorContains(t, s.err, text)
	assert.Equal(t, after, s.took)
}

func TestAWaitSaysWhyItEnded(t *testing.T) {
	for want, phase := range map[v1.WaitOutcome]v1.Phase{
		v1.WaitOutcome_WAIT_OUTCOME_READY:        v1.Phase_PHASE_READY,
		v1.WaitOutcome_WAIT_OUTCOME_COMPLETED:    v1.Phase_PHASE_COMPLETED,
		v1.WaitOutcome_WAIT_OUTCOME_FAILED:       v1.Phase_PHASE_ERROR,
		v1.WaitOutcome_WAIT_OUTCOME_STOPPED:      v1.Phase_PHASE_STOPPED,
		v1.WaitOutcome_WAIT_OUTCOME_DELETED:      v1.Phase_PHASE_DELETING,
		v1.WaitOutcome_WAIT_OUTCOME_NEEDS_ACTION: v1.Phase_PHASE_PROVISIONING,
	} {
		inWaitScene(t, want.String(), func(t *testing.T, s *waitScene) {
			s.write("a", v1.Phase_PHASE_PROVISIONING, 1, func(status *v1.Sandbox) { status.Verdict = v1.Verdict_VERDICT_UNKNOWN })
			s.begin(600)
			time.Sleep(9 * time.Minute)
			s.write("a", phase, 1, func(status *v1.Sandbox) { status.Verdict = v1.Verdict_VERDICT_NEEDS_ACTION })
			s.expect(t, "a", want, 9*time.Minute)
		})
	}
}

func TestAWaitsTimeout(t *testing.T) {
	for seconds, want := range map[int32]time.Duration{0: 30 * time.Second, 1: time.Second, 600: 10 * time.Minute} {
		inWaitScene(t, fmt.Sprint(seconds), func(t *testing.T, s *waitScene) {
			s.write("a", v1.Phase_PHASE_PROVISIONING, 1)
			s.begin(seconds)
			s.expect(t, "a", v1.WaitOutcome_WAIT_OUTCOME_TIMED_OUT, want)
		})
	}
	for _, seconds := range []int32{-1, 601} {
		inWaitScene(t, fmt.Sprint(seconds), func(t *testing.T, s *waitScene) {
			s.begin(seconds)
			s.expectError(t, "must be from 1 to 600", 0)
		})
	}
}

func TestWhichSandboxAWaitIsFor(t *testing.T) {
	inWaitScene(t, "none comes", func(t *testing.T, s *waitScene) {
		s.begin(600)
		s.expectError(t, `not_found: sandbox "job" not found`, 30*time.Second)
	})
	inWaitScene(t, "none comes, so it is the last deleted", func(t *testing.T, s *waitScene) {
		s.write("last", v1.Phase_PHASE_DELETED, 2)
		s.write("first", v1.Phase_PHASE_DELETED, 1)
		s.begin(5)
		s.expect(t, "last", v1.WaitOutcome_WAIT_OUTCOME_DELETED, 5*time.Second)
	})
	inWaitScene(t, "one comes and goes in one write", func(t *testing.T, s *waitScene) {
		s.write("earlier", v1.Phase_PHASE_DELETED, 1)
		s.begin(60)
		s.write("brief", v1.Phase_PHASE_DELETED, 2)
		s.expect(t, "brief", v1.WaitOutcome_WAIT_OUTCOME_DELETED, 0)
	})
	inWaitScene(t, "the name is ambiguous", func(t *testing.T, s *waitScene) {
		for i := range 3 {
			s.write(fmt.Sprint(i), v1.Phase_PHASE_READY, i)
		}
		s.begin(60)
		s.expectError(t, `failed_precondition: 3 sandboxes are called "job"`, 0)
	})
	inWaitScene(t, "the next use of the name, whatever comes after it", func(t *testing.T, s *waitScene) {
		for i := range 20 {
			s.write(fmt.Sprint(i), v1.Phase_PHASE_DELETED, i)
		}
		s.write("going", v1.Phase_PHASE_DELETING, 20)
		s.begin(60)
		s.write("going", v1.Phase_PHASE_DELETED, 20)
		s.write("0", v1.Phase_PHASE_DELETED, 0)
		s.write("next", v1.Phase_PHASE_PROVISIONING, 30)
		s.write("newer", v1.Phase_PHASE_READY, 40)
		s.write("newest", v1.Phase_PHASE_READY, 50)
		s.write("next", v1.Phase_PHASE_DELETED, 30)
		s.expect(t, "next", v1.WaitOutcome_WAIT_OUTCOME_DELETED, 0)
	})
	inWaitScene(t, "a claim adopts a warm sandbox", func(t *testing.T, s *waitScene) {
		claimed := func(status *v1.Sandbox) { status.Name, status.Claim = status.GetId(), "job" }
		s.write("job", v1.Phase_PHASE_PROVISIONING, 20, claimed)
		s.begin(60)
		time.Sleep(40 * time.Second)
		s.write("job", v1.Phase_PHASE_DELETED, 10, claimed, func(status *v1.Sandbox) { status.Attempt = "an earlier claim" })
		s.write("warm", v1.Phase_PHASE_READY, 20, claimed)
		s.expect(t, "warm", v1.WaitOutcome_WAIT_OUTCOME_READY, 40*time.Second)
	})
}

func TestAStaleStatusFromBeforeAWaitDoesNotEndIt(t *testing.T) {
	begin := func(s *waitScene) {
		s.Cache.SetFreshness(nil)
		s.write("a", v1.Phase_PHASE_READY, 1)
		s.begin(60)
	}
	inWaitScene(t, "it stays stale", func(t *testing.T, s *waitScene) {
		begin(s)
		s.expect(t, "a", v1.WaitOutcome_WAIT_OUTCOME_TIMED_OUT, time.Minute)
		assert.True(t, s.response.GetSandbox().GetStale())
	})
	inWaitScene(t, "it turns current", func(t *testing.T, s *waitScene) {
		begin(s)
		time.Sleep(time.Second)
		s.Cache.SetFreshness(pipeline.Freshness{{Cluster: "default", Current: true}})
		s.expect(t, "a", v1.WaitOutcome_WAIT_OUTCOME_READY, time.Second)
	})
}

func TestAWaitGivesAFailedContainersOutputTimeToCome(t *testing.T) {
	exited := func(status *v1.Sandbox) { status.ExitCode = new(int32(9)) }
	failDuringWait := func(s *waitScene) {
		s.write("a", v1.Phase_PHASE_PROVISIONING, 1)
		s.begin(60)
		s.write("a", v1.Phase_PHASE_ERROR, 1, exited)
	}
	inWaitScene(t, "it comes", func(t *testing.T, s *waitScene) {
		failDuringWait(s)
		time.Sleep(time.Second)
		s.write("a", v1.Phase_PHASE_ERROR, 1, exited, func(status *v1.Sandbox) { status.Blockers = []*v1.Blocker{{Output: "no such model"}} })
		s.expect(t, "a", v1.WaitOutcome_WAIT_OUTCOME_FAILED, time.Second)
		assert.Contains(t, s.response.String(), "no such model")
	})
	inWaitScene(t, "it does not", func(t *testing.T, s *waitScene) {
		failDuringWait(s)
		s.expect(t, "a", v1.WaitOutcome_WAIT_OUTCOME_FAILED, 2*time.Second)
	})
	inWaitScene(t, "the failure is older than the wait", func(t *testing.T, s *waitScene) {
		s.write("a", v1.Phase_PHASE_ERROR, 1, exited)
		s.begin(60)
		s.expect(t, "a", v1.WaitOutcome_WAIT_OUTCOME_FAILED, 0)
	})
}
