package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
)

// brief is a timeout that a test sits out. The first answer must arrive within it, even on a busy machine.
const brief = "4s"

func TestHowAWaitEnds(t *testing.T) {
	var (
		tooBig  = blockedBy("schedule", "insufficient_memory", v1.Verdict_VERDICT_NEEDS_ACTION)
		ready   = inPhase(v1.Phase_PHASE_READY, "1")
		earlier = inPhase(v1.Phase_PHASE_DELETED, "0")
		gone    = inPhase(v1.Phase_PHASE_DELETED, "1")
		failed  = inPhase(v1.Phase_PHASE_ERROR, "1")
		adopted = &v1.Sandbox{Id: "warm-1", Claim: "big", Phase: v1.Phase_PHASE_READY}
	)
	failed.ExitCode = new(int32(7))
	noBootstrap := blockedBy("start", "image_not_found", v1.Verdict_VERDICT_NEEDS_ACTION)
	noBootstrap.Blockers[0].Image = "bootstrap:1"
	type batches = [][]*v1.Sandbox
	for _, test := range []struct {
		name, flags string
		batches     batches
		code        int
		want        string
	}{
		{"it outlasts a scheduling verdict of needs action", "", batches{{tooBig}, {ready}}, 0, "big is ready"},
		{"unless it is told to fail fast", "--fail-fast", batches{{tooBig}, {ready}}, 3, "big needs action"},
		{"a timeout gives the blocker and the way back", "--timeout " + brief, batches{{tooBig}}, 4, "(about insufficient_memory); resume with `sandwatch sandbox wait big -w team-a`"},
		{"a wrong image ends it", "", batches{{blockedBy("pull", "image_not_found", v1.Verdict_VERDICT_NEEDS_ACTION)}, {ready}}, 3, "cannot be pulled"},
		{"so does the platform's, which it calls that", "", batches{{noBootstrap}}, 3, "one of the platform's images"},
		{"a rate limit does not", "", batches{{blockedBy("pull", "image_rate_limited", v1.Verdict_VERDICT_WAITING)}, {ready}}, 0, "is ready"},
		{"a refusal ends it", "", batches{{blockedBy("request", "pod_security", v1.Verdict_VERDICT_NEEDS_ACTION)}, {ready}}, 3, "refuses"},
		{"so does a missing service account", "", batches{{blockedBy("request", "service_account_missing", v1.Verdict_VERDICT_NEEDS_ACTION)}, {ready}}, 3, "refuses"},
		{"and an invalid pod", "", batches{{blockedBy("request", "pod_invalid", v1.Verdict_VERDICT_NEEDS_ACTION)}, {ready}}, 3, "refuses"},
		{"quota in use does not", "", batches{{blockedBy("request", "quota_exceeded", v1.Verdict_VERDICT_WAITING)}, {ready}}, 0, "is ready"},
		{"a failure gives its exit code", "", batches{{failed}}, 3, "exit code 7"},
		{"a deletion ends it, however long the timeout", "--timeout 7d", batches{{tooBig}, {gone}}, 3, "was deleted"},
		{"so does an attempt that came and went between two updates", "", batches{{earlier}, {gone}}, 3, "was deleted"},
		{"it may start before the sandbox exists", "", batches{nil, {ready}}, 0, "is ready"},
		{"it looks past an earlier deleted attempt", "", batches{{earlier}, {earlier}, {ready}}, 0, "is ready"},
		{"and reports that one when no other comes", "--timeout " + brief, batches{{earlier}}, 3, "was deleted"},
		{"or else that there is none", "--timeout " + brief, batches{nil}, 1, "no sandbox is named big"},
		{"two matches are an error", "", batches{{tooBig, adopted}}, 1, "ambiguous"},
		{"it follows a claim to the sandbox that it adopts", "", batches{{tooBig}, {adopted}}, 0, "is ready"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			shell := invocation{env: (&fakeGateway{batches: test.batches}).serve(t)}
			got := shell.run(t, strings.Fields("sandbox wait big "+test.flags)...)
			assert.Equal(t, test.code, got.code)
			assert.Contains(t, got.stdout+got.stderr, test.want)
		})
	}
}

func TestAStaleAnswerEndsAWaitOnlyIfItCameDuringTheWait(t *testing.T) {
	t.Parallel()
	readyAt := func(revision uint64) []*v1.Sandbox {
		sandbox := inPhase(v1.Phase_PHASE_READY, "1")
		sandbox.Revision, sandbox.ObservedAt = revision, &timestamppb.Timestamp{Seconds: int64(revision)}
		return []*v1.Sandbox{sandbox}
	}
	wait := func(timeout string, batches ...[]*v1.Sandbox) invocation {
		return invocation{env: (&fakeGateway{batches: batches, stale: true}).serve(t)}.run(t, "sandbox", "wait", "big", "--timeout", timeout)
	}

	old := wait(brief, readyAt(1))
	assert.Equal(t, exitcode.TimedOut, old.code)
	assert.Contains(t, old.stderr, "only stale news")
	assert.NotContains(t, old.stdout, "is ready")
	assert.Equal(t, exitcode.OK, wait("1m", readyAt(1), readyAt(2)).code)
}

func TestAWaitShowsOutputThatFollowsAFailure(t *testing.T) {
	t.Parallel()
	failed := func(output string) []*v1.Sandbox {
		sandbox := inPhase(v1.Phase_PHASE_ERROR, "1")
		sandbox.Revision, sandbox.ExitCode = 2, new(int32(7))
		sandbox.Steps, sandbox.Blockers = []*v1.Step{{Id: "start"}}, []*v1.Blocker{{Step: "start", Output: output}}
		return []*v1.Sandbox{sandbox}
	}
	starting := []*v1.Sandbox{inPhase(v1.Phase_PHASE_PROVISIONING, "1")}
	for name, test := range map[string]struct {
		batches [][]*v1.Sandbox
		shown   bool
	}{
		"the output follows":      {[][]*v1.Sandbox{starting, failed(""), failed(""), failed("no such model")}, true},
		"none ever comes":         {[][]*v1.Sandbox{starting, failed("")}, false},
		"it is deleted meanwhile": {[][]*v1.Sandbox{starting, failed(""), {inPhase(v1.Phase_PHASE_DELETED, "1")}}, false},
	} {
		got := invocation{env: (&fakeGateway{batches: test.batches}).serve(t)}.run(t, "sandbox", "wait", "big")
		assert.Equal(t, exitcode.NeedsAction, got.code, name)
		assert.Contains(t, got.stderr, "exit code 7", name)
		assert.Equal(t, test.shown, strings.Contains(got.stderr, "│ no such model"), name)
	}
}

func TestAnInterruptedWaitStillPrintsTheSandbox(t *testing.T) {
	gateway := &fakeGateway{batches: [][]*v1.Sandbox{{blockedBy("schedule", "no_nodes", v1.Verdict_VERDICT_WAITING)}}, stale: true}
	got := invocation{env: gateway.serve(t), interruptAt: "no_nodes"}.run(t, "sandbox", "wait", "big", "-o", "json")
	assert.Equal(t, exitcode.Interrupted, got.code)
	assert.Contains(t, got.stdout, `"stale": true`)
	assert.Contains(t, got.stderr, "! stale")
	assert.Contains(t, got.stderr, "left as it is")
}

func TestAWatchedClaimIsStillListedOnceItHasAdoptedASandbox(t *testing.T) {
	gateway := &fakeGateway{batches: [][]*v1.Sandbox{
		{{Workspace: "a", Id: "ana", Claim: "ana", Phase: v1.Phase_PHASE_PROVISIONING}},
		{{Workspace: "a", Id: "warm-1", Claim: "ana", Phase: v1.Phase_PHASE_READY}},
		{{Workspace: "a", Id: "warm-1", Claim: "ana", Phase: v1.Phase_PHASE_DELETING}},
	}}
	got := invocation{env: gateway.serve(t), interruptAt: "deleting"}.run(t, "sandbox", "list", "--watch")
	assert.Equal(t, "a/ana  provisioning\na/ana  ready\na/ana  deleting\n", got.stdout)
}
