package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandwatch/sandwatch/services/internal/cli/dump"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

const (
	maxExplainBytes = 4 << 20
	maxExplained    = 5
	maxNotes        = 3
)

type explainInput struct {
	Text    string `json:"text,omitempty" jsonschema:"what kubectl printed: describe pod, get events, or get pods,events,nodes -o json or yaml"`
	Message string `json:"message,omitempty" jsonschema:"in place of text, one Event, condition or error"`
	Reason  string `json:"reason,omitempty" jsonschema:"the message's reason, such as FailedScheduling"`
	Image   string `json:"image,omitempty" jsonschema:"the image that the message is about, if it names none"`
}

type explainAnswer struct {
	Sandboxes     []sandboxAnswer `json:"sandboxes,omitempty" jsonschema:"the sandboxes and other pods in the text, worst first"`
	MoreSandboxes int             `json:"more_sandboxes,omitempty" jsonschema:"how many were left out"`
	Blocker       *blockerAnswer  `json:"blocker,omitempty" jsonschema:"what one message means"`
	ClusterText   inputNotes      `json:"cluster_text,omitzero"`
}

type inputNotes struct {
	Notes []string `json:"notes,omitempty" jsonschema:"what was ignored or is uncertain, quoting the text"`
}

func (s server) explain(_ context.Context, in explainInput) (explainAnswer, error) {
	message := diagnose.Message{Text: in.Message, Reason: in.Reason, Image: in.Image}
	text := strings.TrimSpace(in.Text)
	switch size := len(in.Text) + len(in.Message) + len(in.Reason) + len(in.Image); {
	case size > maxExplainBytes:
		return explainAnswer{}, fmt.Errorf("the input is over the limit of %d MiB; give one pod or one namespace, or run `sandwatch explain FILE`", maxExplainBytes>>20)
	case (text == "") == (strings.TrimSpace(in.Message+in.Reason) == ""):
		return explainAnswer{}, errors.New("give either text, or a message with its reason and image")
	case text == "":
		return explainAnswer{Blocker: new(newBlockerAnswer(dump.ExplainMessage(message)))}, nil
	}
	saved, err := dump.Read(strings.NewReader(in.Text))
	if err == nil {
		results := s.Explainer.Sandboxes(saved) // It adds to the notes.
		return explainDump(results, saved.Notes), nil
	}
	// One line that is not kubectl's output may be a message in the wrong field.
	if message.Text = text; !strings.Contains(text, "\n") && !strings.HasPrefix(text, "{") {
		if blocker := dump.ExplainMessage(message); diagnose.MainCause(blocker) != diagnose.CauseUnknown {
			return explainAnswer{Blocker: new(newBlockerAnswer(blocker))}, nil
		}
	}
	return explainAnswer{}, fmt.Errorf("text must be kubectl's output itself, and never a file's path: %w", err)
}

func explainDump(results []*dump.Result, notes []string) (answer explainAnswer) {
	slices.SortStableFunc(results, func(a, b *dump.Result) int { return cmp.Compare(b.Verdict, a.Verdict) })
	blockers := maxBlockers
	if len(results) > 1 {
		blockers = 1
	}
	results, answer.MoreSandboxes = first(results, maxExplained)
	for _, result := range results {
		answer.Sandboxes = append(answer.Sandboxes, newSandboxAnswer(result.Status(), blockers))
	}
	notes, _ = first(notes, maxNotes)
	for _, note := range notes {
		answer.ClusterText.Notes = append(answer.ClusterText.Notes, short(note, maxSentenceBytes))
	}
	return answer
}
