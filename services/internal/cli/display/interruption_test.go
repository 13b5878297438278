package display

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// anHourOn is 12 seconds after the interruptions below.
var anHourOn = epoch.Add(time.Hour + 12*time.Second)

func interruptedBy(cause, states string) *v1.Sandbox {
	sandbox := stepped(states)
	sandbox.Verdict, sandbox.ReadyAt = v1.Verdict_VERDICT_PROGRESSING, timestamppb.New(epoch)
	sandbox.Interruption = &v1.Interruption{Cause: cause, At: timestamppb.New(epoch.Add(time.Hour))}
	return sandbox
}

func crashing() *v1.Sandbox {
	sandbox := interruptedBy("crash_loop", "dddb")
	sandbox.Verdict, sandbox.Pods = v1.Verdict_VERDICT_NEEDS_ACTION, []*v1.Pod{{Name: "big", Restarts: 3}}
	sandbox.Blockers = []*v1.Blocker{{
		Step: "start", Pod: "big", Container: "agent", Verdict: v1.Verdict_VERDICT_NEEDS_ACTION, Causes: []*v1.Cause{{Code: "crash_loop"}},
		Message: "back-off 40s", Output: "no such model\r\n\n\tat \x1b[31mmain\r✓ Sandbox ready\n",
	}}
	return sandbox
}

// everyView draws a sandbox in each way, for a pipe.
func everyView(sandbox *v1.Sandbox) map[string]string {
	var piped bytes.Buffer
	screen := NewScreen(&piped, nil)
	progress := NewProgress(screen)
	progress.Show(sandbox, "", anHourOn)
	progress.Finish(sandbox, anHourOn)
	live, out := terminal(120, 40)
	NewProgress(live).Finish(sandbox, anHourOn)
	return map[string]string{
		"get": strings.Join(screen.Sandbox(sandbox, anHourOn), "\n"), "list": screen.List([]*v1.Sandbox{sandbox}, anHourOn)[1],
		"watch": Change(sandbox), "wait": piped.String(), "live wait": ansi.Strip(out.String()),
	}
}

func TestACrashNamesItsContainerAndKeepsItsOutputBehindTheMargin(t *testing.T) {
	views := everyView(crashing())
	for _, view := range []string{"get", "wait"} {
		assert.Contains(t, views[view], "✗ Container agent keeps exiting (3 restarts) · needs action")
		assert.Equal(t, 1, strings.Count(views[view], `
    Its last output:
      │ no such model
      │ `+`
      │     at \u001b[31mmain\u000d✓ Sandbox ready
`), views[view])
	}
	assert.Contains(t, views["list"], "needs action  12s  was ready · 3 restarts · container agent keeps exiting: back-off 40s")

	long := crashing()
	long.Blockers[0].Output, long.Blockers[0].Container, long.Claim = strings.Repeat("沙", 100), strings.Repeat("c", 63), strings.Repeat("n", 63)
	narrow, _ := terminal(60, 24)
	for _, line := range narrow.Sandbox(long, anHourOn) {
		assert.LessOrEqual(t, ansi.StringWidth(line), 60, line)
		assert.Equal(t, strings.Contains(line, "沙"), strings.Contains(line, "│"), line)
	}
}

func TestASandboxThatWasReadyIsNeverSaidToBeStarting(t *testing.T) {
	for _, cause := range []string{"crash_loop", "preempted", "evicted", "node_lost", "a_later_releases"} {
		for _, states := range []string{"appp", "bppp", "dapp", "dbpp", "ddap", "ddda", "dddb"} {
			for view, text := range everyView(interruptedBy(cause, states)) {
				assert.Contains(t, text, "was ready, then "+Interrupted(cause), view)
				assert.NotRegexp(t, "(?i)starting|provisioning|progressing", text, view)
			}
		}
	}
	recovered := interruptedBy("preempted", "dddd")
	recovered.Phase = v1.Phase_PHASE_READY
	assert.Contains(t, everyView(recovered)["list"], "1h   recovered after it was preempted")
	assert.Contains(t, everyView(recovered)["get"], "It was preempted 12s ago, and has recovered.")
}

func TestASandboxWasReadyOnlyIfItLasted(t *testing.T) {
	for lasted, want := range map[time.Duration]bool{-time.Second: false, time.Second: false, 2 * time.Second: true} {
		downAt := timestamppb.New(epoch.Add(lasted))
		looping, failed := crashing(), stepped("dddd")
		looping.Blockers[0].Since = downAt
		failed.Phase, failed.ReadyAt, failed.EndedAt = v1.Phase_PHASE_ERROR, timestamppb.New(epoch), downAt
		for view, text := range everyView(looping) {
			assert.Equal(t, want, strings.Contains(text, "was ready"), "%s after %s: %s", view, lasted, text)
			assert.Equal(t, want && view != "list" && view != "watch", strings.Contains(text, "12s ago"), "%s after %s: %s", view, lasted, text)
		}
		assert.Equal(t, want, strings.Contains(Reason(failed), "was ready"), lasted)
	}
}

func TestASandboxThatNeverRanWasNotInterrupted(t *testing.T) {
	for cause, want := range map[string]string{"node_rejected": "was rejected by its node", "device_setup": "failed to start"} {
		sandbox := interruptedBy(cause, "dapp")
		sandbox.ReadyAt = nil
		for view, text := range everyView(sandbox) {
			assert.Contains(t, text, want, view)
			assert.NotContains(t, text, "interrupted", view)
		}
	}
	probed := crashing()
	probed.ReadyAt, probed.Interruption.Cause, probed.Blockers[0].Causes[0].Code = nil, "probe_failing", "probe_failing"
	for view, text := range everyView(probed) {
		assert.NotContains(t, text, "failed a probe", "%s: the blocker says so", view)
	}
}

func TestABlockerWithNoMessageNamesItsContainerOnce(t *testing.T) {
	blocker := &v1.Blocker{Container: "migrate", Explanation: "Init container migrate exited with code 2."}
	assert.Equal(t, "Init container migrate exited with code 2.", blockerLine(blocker))
	blocker.Explanation = "It cannot be created."
	assert.Equal(t, "container migrate: It cannot be created.", blockerLine(blocker))
}

func TestTheActivityAndANoteShowWithoutBlockingAStep(t *testing.T) {
	sandbox := stepped("ddda")
	sandbox.Activity = "running init container clone"
	sandbox.Blockers = []*v1.Blocker{{Step: "pull", Verdict: v1.Verdict_VERDICT_PROGRESSING, Message: "Unable to retrieve some image pull secrets"}}
	for view, text := range everyView(sandbox) {
		assert.Equal(t, 1, strings.Count(text, "running init container clone"), "%s: %s", view, text)
		assert.Equal(t, 1, strings.Count(text, "note: Unable to retrieve"), "%s: %s", view, text)
		assert.NotContains(t, text, "failed", view)
	}
}

func TestAnAdoptedSandboxIsListedUnderItsClaim(t *testing.T) {
	list := NewScreen(&bytes.Buffer{}, nil).List([]*v1.Sandbox{{Name: "m"}, {Name: "warm-x7", Claim: "ana"}}, epoch)
	assert.Equal(t, []string{"ana", "m"}, []string{strings.TrimSpace(list[1]), strings.TrimSpace(list[2])})
}

func TestADeletedSandboxsBlockersAreToldAsPast(t *testing.T) {
	const leadIn = "When it was deleted:"
	draw := func(sandbox *v1.Sandbox) []string {
		return NewScreen(new(bytes.Buffer), nil).Sandbox(sandbox, anHourOn)
	}
	sandbox := crashing()
	assert.NotContains(t, draw(sandbox), leadIn)
	sandbox.Phase = v1.Phase_PHASE_DELETED
	assert.Contains(t, draw(sandbox), leadIn)
	var waited bytes.Buffer
	NewProgress(NewScreen(&waited, nil)).Finish(sandbox, anHourOn)
	assert.Contains(t, waited.String(), leadIn)
	sandbox.Blockers = nil
	assert.NotContains(t, draw(sandbox), leadIn)
}
