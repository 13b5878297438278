package display

import (
	"cmp"
	"fmt"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Reason is one clean line on why a sandbox is as it is: Kubernetes' words on its worst blocker, or else what it is doing.
func Reason(sandbox *v1.Sandbox) string { return reasonBy(sandbox, blockerSummary) }

// PlainReason is Reason with the blocker's explanation in place of Kubernetes' words.
func PlainReason(sandbox *v1.Sandbox) string { return reasonBy(sandbox, blockerExplanation) }

func reasonBy(sandbox *v1.Sandbox, describe func(*v1.Sandbox, *v1.Blocker) string) string {
	reason, blockers := cmp.Or(sandbox.GetActivity(), sandbox.GetDetail(), activity(sandbox)), sandbox.GetBlockers()
	if len(blockers) > 0 && fold.Blocks(blockers[0]) {
		reason = describe(sandbox, blockers[0])
	} else if len(blockers) > 0 {
		reason = joinNonEmpty(" · ", reason, noteMark+blockerLine(blockers[0]))
	}
	if len(blockers) > 1 {
		reason += fmt.Sprintf(" (+%d more)", len(blockers)-1)
	}
	neverReady := when(sandbox.GetNeverReady() && (len(blockers) > 0 || reason == ""), "never ready")
	var restarts int32
	for _, pod := range sandbox.GetPods() {
		if !pod.GetDeleted() {
			restarts += pod.GetRestarts()
		}
	}
	return Clean(joinNonEmpty(" · ", neverReady, interruptionSummary(sandbox), restartCount(restarts), reason, surround("in warm pool ", sandbox.GetWarmPool(), "")))
}

// blockerSummary puts the title first where it names the container: "back-off 40s restarting" alone says little.
func blockerSummary(sandbox *v1.Sandbox, blocker *v1.Blocker) string {
	title := blockerTitle(sandbox, blocker)
	if place := placeInLine(blocker); place != "" {
		return joinNonEmpty(" · ", title, place)
	}
	if blocker.GetQueue() != nil {
		return Clean(blocker.GetExplanation())
	}
	if !namesContainer(title, blocker) {
		return blockerLine(blocker)
	}
	return joinNonEmpty(": ", blockerPod(blocker), strings.ToLower(title[:1])+title[1:], blocker.GetMessage())
}

// blockerExplanation falls back on Kubernetes' words where Sandwatch cannot say what they mean.
func blockerExplanation(sandbox *v1.Sandbox, blocker *v1.Blocker) string {
	if blocker.GetExplanation() == "" || blocker.GetQueue() != nil || diagnose.MainCause(blocker) == diagnose.CauseUnknown {
		return blockerSummary(sandbox, blocker)
	}
	// An explanation tells of the present, as in "It keeps trying".
	if phase := sandbox.GetPhase(); (phase == v1.Phase_PHASE_DELETING || phase == v1.Phase_PHASE_DELETED) && sandbox.GetDetail() != "" {
		return sandbox.GetDetail()
	}
	// That a node is coming says more than that none has room.
	for _, other := range sandbox.GetBlockers() {
		if other.GetPod() == blocker.GetPod() && other.GetVerdict() == blocker.GetVerdict() && diagnose.HasCause(other, diagnose.CauseScaleUpTriggered) {
			blocker = other
		}
	}
	return surround("", blockerPod(blocker), ": ") + blocker.GetExplanation()
}

// mainMessage is Kubernetes' message on the worst blocker, unless PlainReason has it already.
func mainMessage(sandbox *v1.Sandbox) string {
	blockers := sandbox.GetBlockers()
	if len(blockers) == 0 || strings.Contains(PlainReason(sandbox), Clean(blockers[0].GetMessage())) {
		return ""
	}
	return blockerLine(blockers[0])
}

// activity falls back on the step's title, for a status that an earlier release wrote.
func activity(sandbox *v1.Sandbox) string {
	if sandbox.GetActivity() != "" {
		return sandbox.GetActivity()
	}
	for _, step := range sandbox.GetSteps() {
		if step.GetState() == v1.StepState_STEP_STATE_ACTIVE && sandbox.GetPhase() == v1.Phase_PHASE_PROVISIONING {
			return stepTitle(sandbox, step)
		}
	}
	return ""
}
