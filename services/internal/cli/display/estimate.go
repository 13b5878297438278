package display

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

// The page has the same words, in estimate.js.
const (
	unusuallyLong = "unusually long: nearly all like it were quicker"
	likelyTooLate = ", probably before it is ready"
)

// estimateIn returns the sandbox's UsualWait, if this is the step whose heading says it.
func estimateIn(sandbox *v1.Sandbox, step *v1.Step) string {
	return when(step.GetId() == stepWaitedFor(sandbox), UsualWait(sandbox))
}

// UsualWait is a sandbox's estimate in words, or says that its wait is unusually long, or is empty.
func UsualWait(sandbox *v1.Sandbox) string {
	estimate := sandbox.GetEstimate()
	if estimate == nil {
		return when(sandbox.GetUnusuallyLong(), unusuallyLong)
	}
	return fmt.Sprintf("usually %s more; 9 in 10 within %s (from %d like it)",
		roughly(estimate.GetMedianSeconds()), roughly(estimate.GetP90Seconds()), estimate.GetSamples())
}

// stepWaitedFor is the first step that is blocked, or else the first that is under way, or else the next.
func stepWaitedFor(sandbox *v1.Sandbox) string {
	for _, state := range []v1.StepState{v1.StepState_STEP_STATE_BLOCKED, v1.StepState_STEP_STATE_ACTIVE, v1.StepState_STEP_STATE_PENDING} {
		if i := slices.IndexFunc(sandbox.GetSteps(), func(step *v1.Step) bool { return displayedStep(sandbox, step).GetState() == state }); i >= 0 {
			return sandbox.GetSteps()[i].GetId()
		}
	}
	return ""
}

// estimateKind changes when there is news for a screen that cannot redraw. New figures are none.
func estimateKind(sandbox *v1.Sandbox, step *v1.Step) string {
	return when(estimateIn(sandbox, step) != "", fmt.Sprint(sandbox.GetUnusuallyLong(), sandbox.GetEstimate().GetLikelyToTimeOut()))
}

// roughly leaves out the digits that an estimate cannot know.
func roughly(seconds int32) string {
	d := time.Duration(seconds) * time.Second
	switch {
	case d >= 2*time.Hour:
		d = d.Round(time.Hour)
	case d >= 2*time.Minute:
		d = d.Round(time.Minute)
	case d >= time.Minute:
		d = d.Round(10 * time.Second)
	}
	return duration.Format(d)
}
