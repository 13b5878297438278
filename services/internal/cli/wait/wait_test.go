package wait

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestIdleTimeLeavesOutPullsAndScaleUps(t *testing.T) {
	full := blockedBy("schedule", "insufficient_cpu", v1.Verdict_VERDICT_WAITING)
	reworded := blockedBy("schedule", "insufficient_cpu", v1.Verdict_VERDICT_WAITING)
	reworded.Blockers[0].Message = "0/4 nodes are available"
	scaling := blockedBy("schedule", "scale_up_triggered", v1.Verdict_VERDICT_WAITING)
	pulling := []*v1.Step{{Id: "pull", State: v1.StepState_STEP_STATE_ACTIVE}}
	stalled := blockedBy("pull", "pull_stalled", v1.Verdict_VERDICT_UNKNOWN)
	stalled.Steps = pulling
	inLine := func(position int32) *v1.Sandbox {
		return &v1.Sandbox{Blockers: []*v1.Blocker{{Queue: &v1.QueuePlace{Name: "team", Position: position}}}}
	}
	for _, test := range []struct {
		name        string
		first, then *v1.Sandbox
		want        time.Duration
	}{
		{"the same blocker is no change", full, full, time.Hour},
		{"nor is its new wording", full, reworded, time.Hour},
		{"another cause is", full, blockedBy("schedule", "untolerated_taint", v1.Verdict_VERDICT_WAITING), 0},
		{"a scale-up does not count", scaling, scaling, 0},
		{"nor does a pull", &v1.Sandbox{Steps: pulling}, &v1.Sandbox{Steps: pulling}, 0},
		{"unless it has become a blocker", stalled, stalled, time.Hour},
		{"another activity is a change", &v1.Sandbox{Activity: "running init container a"}, &v1.Sandbox{Activity: "running init container b"}, 0},
		{"or the news of it is stale", &v1.Sandbox{Steps: pulling, Stale: true}, &v1.Sandbox{Steps: pulling, Stale: true}, time.Hour},
		{"a queue stands still", inLine(3), inLine(3), time.Hour},
		{"a queue moves", inLine(3), inLine(2), 0},
	} {
		var clock idleClock
		start := time.Now()
		clock.observe(test.first, start)
		assert.Equal(t, test.want, clock.observe(test.then, start.Add(time.Hour)), test.name)
	}
}

func TestGoingRoundACrashLoopIsNoChange(t *testing.T) {
	var clock idleClock
	start, running, down := time.Now(), &v1.Sandbox{Activity: "running"}, blockedBy("start", "crash_loop", v1.Verdict_VERDICT_NEEDS_ACTION)
	clock.observe(running, start)
	clock.observe(down, start)
	clock.observe(running, start.Add(time.Minute))
	assert.Equal(t, time.Hour, clock.observe(down, start.Add(time.Hour)))
}

func TestACreateFollowsOnlyItsOwnAttempt(t *testing.T) {
	target := Attempt{&v1.SandboxKey{Id: "big"}, "2"}.Target()
	pick := func(phase v1.Phase, attempt string) *v1.Sandbox {
		sandbox, err := target.pick(client.View{{ID: "big"}: inPhase(phase, attempt)}, 0)
		require.NoError(t, err)
		return sandbox
	}
	assert.Nil(t, pick(v1.Phase_PHASE_READY, "1"), "a gateway that is behind shows the one before")
	assert.Equal(t, v1.Phase_PHASE_PROVISIONING, pick(v1.Phase_PHASE_PROVISIONING, "2").GetPhase())
	assert.Equal(t, v1.Phase_PHASE_DELETED, pick(v1.Phase_PHASE_READY, "3").GetPhase(), "somebody else's is ready")
}

func TestOnlyUnbrokenReadinessCountsForACreate(t *testing.T) {
	ready, restarted := inPhase(v1.Phase_PHASE_READY, "1"), inPhase(v1.Phase_PHASE_READY, "1")
	ready.Pods, restarted.Pods = []*v1.Pod{{}}, []*v1.Pod{{Restarts: 1}}
	for name, test := range map[string]struct {
		between, last *v1.Sandbox
		connected     bool
		want          time.Duration
	}{
		"it stays ready":              {ready, ready, true, time.Minute},
		"it was down":                 {inPhase(v1.Phase_PHASE_PROVISIONING, "1"), ready, true, 0},
		"it restarted, unseen":        {ready, restarted, true, 0},
		"the gateway was not reached": {ready, ready, false, 0},
	} {
		var clock settleClock
		start := time.Now()
		clock.observe(ready, true, start)
		clock.observe(test.between, test.connected, start.Add(time.Second))
		assert.Equal(t, test.want, clock.observe(test.last, true, start.Add(time.Minute)), name)
	}
}

func TestASlowStartMustStayReadyForLonger(t *testing.T) {
	for took, want := range map[int64]time.Duration{0: 3 * time.Second, 7: 7 * time.Second, 600: 10 * time.Second} {
		start := &v1.Step{Id: v1.StepStart, StartedAt: &timestamppb.Timestamp{}, FinishedAt: &timestamppb.Timestamp{Seconds: took}}
		assert.Equal(t, want, settleTime(&v1.Sandbox{Steps: []*v1.Step{start}}))
	}
}

func inPhase(phase v1.Phase, attempt string) *v1.Sandbox {
	return &v1.Sandbox{Name: "big", Id: "big", Workspace: "team-a", Attempt: attempt, Phase: phase}
}

func blockedBy(step, cause string, verdict v1.Verdict) *v1.Sandbox {
	sandbox := inPhase(v1.Phase_PHASE_PROVISIONING, "1")
	sandbox.Verdict = verdict
	sandbox.Steps = []*v1.Step{{Id: step, State: v1.StepState_STEP_STATE_BLOCKED}}
	sandbox.Blockers = []*v1.Blocker{{Step: step, Verdict: verdict, Message: "about " + cause, Causes: []*v1.Cause{{Code: cause}}}}
	return sandbox
}
