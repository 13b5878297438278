package display

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

var predictions = map[v1.Verdict]string{
	v1.Verdict_VERDICT_PROGRESSING:  "It would start.",
	v1.Verdict_VERDICT_WAITING:      "It would have to wait.",
	v1.Verdict_VERDICT_NEEDS_ACTION: "It would not start.",
	v1.Verdict_VERDICT_UNKNOWN:      "It may not start.",
}

// PredictionHeadline says whether the sandbox would start.
func PredictionHeadline(sandbox *v1.Sandbox) string {
	return predictions[sandbox.GetVerdict()] + " This is a prediction: nothing was created."
}

// Prediction draws the status that a sandbox would have, and what was not checked.
func (s *Screen) Prediction(sandbox *v1.Sandbox, now time.Time) []string {
	shown := proto.CloneOf(sandbox)
	shown.Pods = nil
	lines := slices.Concat(
		s.paragraph(Verdict(sandbox.GetVerdict()).Style, "", PredictionHeadline(sandbox)),
		[]string{""}, s.Sandbox(shown, now), []string{"", s.Paint(Faint, "Not checked")},
	)
	for _, sentence := range sandbox.GetNotChecked() {
		lines = append(lines, s.paragraph(Plain, "  - ", sentence)...)
	}
	return lines
}

// PredictionWarning draws what would need action in a sandbox that has just been requested.
func (s *Screen) PredictionWarning(sandbox *v1.Sandbox) []string {
	lines := s.paragraph(Yellow, "", "warning: a check predicts that it needs action")
	for _, blocker := range sandbox.GetBlockers() {
		if blocker.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION {
			lines = append(lines, s.Blocker(indent, blocker)...)
		}
	}
	return lines
}
