package predict

import (
	"slices"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	maxNotChecked = 32
	maxTextBytes  = 1 << 10
)

// wording is what a trial has learned that no fact can hold.
type wording struct {
	notChecked []string
	// said has the messages that Kubernetes did say. Every other is taken out of the status.
	said map[string]bool
	// details has, for a message that was made up, what it means in Sandwatch's own words.
	details map[string]string
	// doubts has, by step, why a blocker there that needs action may not come about.
	doubts map[string]string
	// blockers are beside the fold's. undecided ones count only if nothing else blocks.
	blockers, undecided []*v1.Blocker
	detail              string
}

// skip notes something that was not checked.
func (w *wording) skip(sentence string) {
	if sentence = observe.Clip(sentence, maxTextBytes); len(w.notChecked) < maxNotChecked && !slices.Contains(w.notChecked, sentence) {
		w.notChecked = append(w.notChecked, sentence)
	}
}

// doubt turns "needs action" at these steps into "unknown".
func (w *wording) doubt(why string, steps ...string) {
	if w.doubts == nil {
		w.doubts = map[string]string{}
	}
	for _, step := range steps {
		w.doubts[step] = why
	}
}

// cannotTell turns "progressing" into "unknown", where what was not checked decides the answer.
func (w *wording) cannotTell(step, cause, explanation string) {
	w.undecided = append(w.undecided, &v1.Blocker{
		Step: step, Role: v1.RoleWorkload, Causes: []*v1.Cause{{Code: cause}}, Verdict: v1.Verdict_VERDICT_UNKNOWN, Explanation: observe.Clip(explanation, maxTextBytes),
	})
}

// forPrediction rewrites the sentences that point to a message, or take the pod to exist.
var forPrediction = strings.NewReplacer(
	"what the message names", "that",
	"the bounds in the message", "those bounds",
	"the requests and limits that the message lists", "those requests and limits",
	"The autoscaler has not yet said whether it can add a node that suits.", "An autoscaler may add a node that suits, but tells that only of a pod that exists.",
	" has not admitted it yet.", " would have it wait its turn.",
)

// reword leaves nothing in a status that passes for an observation.
func (w *wording) reword(status *v1.Sandbox) {
	status.Predicted, status.NotChecked = true, w.notChecked
	status.Attempt, status.Activity, status.Scheduling, status.Detail = "", "", nil, w.detail
	status.CreatedAt, status.EndedAt, status.NeverReady = nil, nil, false

	status.Blockers = append(status.Blockers, w.blockers...)
	for _, b := range status.GetBlockers() {
		b.Since = nil
		if !w.said[b.GetMessage()] {
			b.Explanation = strings.TrimSpace(forPrediction.Replace(b.GetExplanation()) + " " + observe.Clip(w.details[b.GetMessage()], maxTextBytes))
			b.Reason, b.Message = "", ""
			b.Advice = slices.DeleteFunc(b.GetAdvice(), func(a *v1.Advice) bool { return a.GetCode() == "check_autoscaler" })
			for _, advice := range b.GetAdvice() {
				advice.Text = forPrediction.Replace(advice.GetText())
			}
		}
		if why := w.doubts[b.GetStep()]; why != "" && b.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION && b.GetMessage() == "" {
			b.Verdict = v1.Verdict_VERDICT_UNKNOWN
			b.Explanation = strings.Replace(b.GetExplanation(), " Waiting will not help.", "", 1) + " " + why
		}
	}
	if conclude(status); status.GetVerdict() == v1.Verdict_VERDICT_PROGRESSING && len(w.undecided) > 0 {
		AddBlocker(status, w.undecided[0])
	}
}

// refusal is one of the API server's that a trial foresees.
type refusal struct {
	// message has just enough of Kubernetes' grammar for diagnose, and none of the caller's text, which could read as another cause.
	message string
	detail  string
	// final says that the sandbox's own objects fill a quota.
	final bool
}

func (r *refusal) Error() string { return r.message }

func (r *refusal) needsAction() bool {
	return r.final || diagnose.Explain(diagnose.Message{Text: r.message, Stage: diagnose.Admission}).GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION
}
