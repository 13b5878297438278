package report

import (
	"slices"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Window is a range of Unix seconds that includes both ends.
type Window struct{ Since, Until int64 }

// Before is where the window of the same length before it begins.
func (w Window) Before() int64 { return 2*w.Since - w.Until }

// has counts a wait of no length too, unless the window is one instant: nothing was blocked by it then.
func (w Window) has(wait wait) bool {
	since, until := int64(wait.since), int64(wait.until)
	return since <= w.Until && (until > w.Since || since >= w.Since && w.Since != w.Until)
}

// secondsOf is a wait's time within the window. A merged wait's pause is spread evenly over it.
func (w Window) secondsOf(wait wait, now int64) float64 {
	since, until := int64(wait.since), int64(wait.until)
	seconds := float64(max(min(until, w.Until)-max(since, w.Since), 0))
	if paused := wait.pausedSeconds; paused > 0 {
		seconds *= max(1-float64(paused)/float64(max(min(until, now)-since, 1)), 0)
	}
	return seconds
}

// outcomeOf is how the step that the first of some waits held up stood at the window's end.
func (w Window) outcomeOf(waits []wait) storev1.WaitOutcome {
	for _, wait := range waits {
		if int64(wait.until) > w.Until {
			break
		}
		if outcome := wait.outcome; outcome != storev1.WaitOutcome_WAIT_OUTCOME_UNSPECIFIED {
			return outcome
		}
	}
	return storev1.WaitOutcome_WAIT_OUTCOME_UNSPECIFIED
}

// Matches reports whether a sandbox has a wait that a filter asks for. Any sandbox matches nil.
func (e *Entry) Matches(wanted *v1.Waited) bool {
	if wanted == nil || e.empty() {
		return wanted == nil
	}
	window := Window{wanted.GetSince().GetSeconds(), never - 1}
	if wanted.GetUntil() != nil {
		window.Until = wanted.GetUntil().GetSeconds()
	}
	unsetOr := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	return slices.ContainsFunc(e.unpack(make([]wait, fold.MaxWaits)).waits, func(w wait) bool {
		return window.has(w) && unsetOr(wanted.GetCause(), w.cause) && unsetOr(wanted.GetImage(), w.image) && unsetOr(wanted.GetNode(), w.node)
	})
}
