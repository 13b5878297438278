package display

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	indent = "    "
	// staticMark stands for the spinner wherever nothing moves.
	staticMark = "…"
	// noteMark goes before a message that does not block.
	noteMark = "note: "
)

// Blocker draws Kubernetes' message, what it means, the container's output and the advice, each line after prefix.
func (s *Screen) Blocker(prefix string, blocker *v1.Blocker) []string {
	return slices.Concat(s.blockerMessage(prefix, blocker), s.blockerOutput(prefix, blocker), s.advice(prefix, blocker))
}

func (s *Screen) blockerMessage(prefix string, blocker *v1.Blocker) []string {
	lines := s.paragraph(Plain, prefix, when(!fold.Blocks(blocker), noteMark)+blockerLine(blocker))
	if explanation := blocker.GetExplanation(); explanation != "" && blocker.GetMessage() != "" && explanation != blocker.GetMessage() {
		lines = append(lines, s.paragraph(Bold, prefix, explanation)...)
	}
	return lines
}

func (s *Screen) advice(prefix string, blocker *v1.Blocker) (lines []string) {
	for _, advice := range blocker.GetAdvice() {
		lines = append(lines, s.paragraph(Cyan, prefix+"→ ", advice.GetText())...)
	}
	return lines
}

// step draws a step's heading, what is going on in it, its blockers and its notes. mark goes before a step that is under way.
func (s *Screen) step(sandbox *v1.Sandbox, step *v1.Step, mark string, now time.Time) []string {
	step = displayedStep(sandbox, step)
	blockers := blockersOf(sandbox, step.GetId())
	lines := s.heading(sandbox, step, blockers, mark, now)
	lines = append(lines, s.paragraphIfAny(Plain, indent, activityIn(sandbox, step))...)
	for _, blocker := range slices.Concat(blockers, notesOf(sandbox, step.GetId())) {
		lines = append(lines, s.Blocker(indent, blocker)...)
	}
	return lines
}

// displayedStep marks a step that has a blocker as blocked, even a done one, as after an eviction.
func displayedStep(sandbox *v1.Sandbox, step *v1.Step) *v1.Step {
	if len(blockersOf(sandbox, step.GetId())) == 0 {
		return step
	}
	return &v1.Step{Id: step.GetId(), State: v1.StepState_STEP_STATE_BLOCKED, StartedAt: step.GetStartedAt()}
}

// activityIn returns the sandbox's activity for its last active step, unless the title or a blocker says more.
func activityIn(sandbox *v1.Sandbox, step *v1.Step) string {
	var last string
	for _, other := range sandbox.GetSteps() {
		if other.GetState() == v1.StepState_STEP_STATE_ACTIVE {
			last = other.GetId()
		}
	}
	activity := sandbox.GetActivity()
	if step.GetId() != last || slices.ContainsFunc(sandbox.GetBlockers(), fold.Blocks) || strings.EqualFold(activity, stepTitle(sandbox, step)) {
		return ""
	}
	return activity
}

func (s *Screen) heading(sandbox *v1.Sandbox, step *v1.Step, blockers []*v1.Blocker, mark string, now time.Time) []string {
	title, verdict := stepTitle(sandbox, step), worstVerdict(blockers)
	style, end := Cyan, step.GetFinishedAt()
	switch {
	case len(blockers) == 0 && step.GetState() == v1.StepState_STEP_STATE_PENDING:
		return s.withRemarks(s.Paint(Faint, "· "+title), estimateIn(sandbox, step), "")
	case len(blockers) == 0 && step.GetState() == v1.StepState_STEP_STATE_DONE:
		mark, style = "✓", Green
	case sandbox.GetEndedAt() != nil:
		mark, style, end = "✗", Red, sandbox.GetEndedAt()
	case len(blockers) > 0:
		style = Verdict(verdict).Style
		if mark == staticMark && verdict == v1.Verdict_VERDICT_NEEDS_ACTION {
			mark = "✗"
		}
	}
	line := s.Paint(style, mark) + " " + title
	if len(blockers) > 0 && blockerRestarts(sandbox, blockers[0]) > 0 {
		line += s.Paint(Faint, " ("+restartCount(blockerRestarts(sandbox, blockers[0]))+")")
	} else if took := since(step.GetStartedAt(), end, now); took != "" && (end != nil || step.GetState() != v1.StepState_STEP_STATE_DONE) {
		// A finished step with no finishing time has no known duration.
		line += s.Paint(Faint, " ("+took+")")
	}
	usual, left := estimateIn(sandbox, step), ""
	if verdict > v1.Verdict_VERDICT_PROGRESSING {
		cell := Verdict(verdict)
		line, left = joinNonEmpty(" · ", line, placeInLine(blockers[0]), s.Paint(cell.Style, cell.Text)), timeLeft(sandbox, now)
	}
	if usual != "" && sandbox.GetEstimate().GetLikelyToTimeOut() {
		left = surround("", timeLeft(sandbox, now), likelyTooLate)
	}
	return s.withRemarks(line, usual, left)
}

// withRemarks puts what is usual, and the time left, after a heading. What does not fit goes beneath it.
func (s *Screen) withRemarks(line, usual, left string) []string {
	fits := func(text string) bool { return s.Width() == 0 || ansi.StringWidth(text) <= s.Width() }
	if whole := joinNonEmpty(" · ", line, usual, left); fits(whole) {
		return []string{whole}
	}
	if first := joinNonEmpty(" · ", line, usual); fits(first) {
		line, usual = first, ""
	}
	return slices.Concat(s.fit(line), s.paragraphIfAny(Plain, indent, usual), s.paragraphIfAny(Yellow, indent, left))
}

// fit breaks a painted line that a long container name has made wider than the terminal.
func (s *Screen) fit(line string) []string {
	return strings.Split(ansi.Wrap(line, s.Width(), ""), "\n")
}

// blockersWithoutStep draws the blockers of no listed step, which a newer gateway could send.
func (s *Screen) blockersWithoutStep(sandbox *v1.Sandbox) []string {
	var lines []string
	for _, blocker := range sandbox.GetBlockers() {
		if !slices.ContainsFunc(sandbox.GetSteps(), func(step *v1.Step) bool { return step.GetId() == blocker.GetStep() }) {
			lines = append(lines, s.Blocker(indent, blocker)...)
		}
	}
	return lines
}
