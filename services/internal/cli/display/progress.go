package display

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// FrameInterval is how often a live Progress should be shown, for its spinner to turn.
const FrameInterval = 100 * time.Millisecond

var spinner = strings.Split("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", "")

// Progress follows one sandbox's steps. A terminal gets the open steps redrawn in place;
// anything else gets a heading for each change, with its text beneath. A finished step is written once, even if it later regresses.
type Progress struct {
	screen *Screen
	region *Region // unused unless the screen is live
	done   map[string]bool
	// printed holds the open steps and notices that were last written to a screen that cannot redraw.
	printed map[string]bool
}

// NewProgress starts a display. Finish it before writing anything else to the terminal.
func NewProgress(screen *Screen) *Progress {
	return &Progress{screen: screen, region: NewRegion(screen), done: map[string]bool{}}
}

// Show draws the sandbox, which is nil while there is none yet, and a notice such as a lost connection.
func (p *Progress) Show(sandbox *v1.Sandbox, notice string, now time.Time) {
	finished := p.finished(sandbox, false, now)
	if !p.screen.Live() {
		_ = p.screen.Print(append(finished, p.changes(sandbox, notice, now)...)...)
		return
	}
	mark := spinner[now.UnixMilli()/FrameInterval.Milliseconds()%int64(len(spinner))]
	// Warnings go first: a window that is too short loses the end.
	lines := p.screen.paragraphIfAny(Yellow, "! ", notice)
	if sandbox == nil {
		lines = p.screen.paragraphIfAny(Plain, p.screen.Paint(Cyan, mark)+" ", notice)
	}
	lines = append(lines, p.screen.caveats(sandbox.GetStale() && notice == "", sandbox.GetRecording())...)
	p.region.Draw(finished, append(lines, p.open(sandbox, mark, now)...))
}

// Finish leaves the sandbox's last state on the screen, whole.
func (p *Progress) Finish(sandbox *v1.Sandbox, now time.Time) {
	lines := p.finished(sandbox, true, now)
	if !p.screen.Live() {
		lines = append(lines, p.changes(sandbox, "", now)...)
		_ = p.screen.Print(append(lines, p.digests(sandbox)...)...)
		return
	}
	lines = append(lines, p.open(sandbox, staticMark, now)...)
	lines = append(lines, p.digests(sandbox)...)
	p.region.Close(append(lines, p.screen.caveats(sandbox.GetStale(), sandbox.GetRecording())...))
}

// finished returns the steps that are newly done. Until the last call they come in order: a workload
// may have its image while its supervisor still waits for a node.
func (p *Progress) finished(sandbox *v1.Sandbox, last bool, now time.Time) []string {
	var lines []string
	for _, step := range sandbox.GetSteps() {
		switch {
		case p.done[step.GetId()]:
		case step.GetState() == v1.StepState_STEP_STATE_DONE:
			p.done[step.GetId()] = true
			lines = append(lines, p.screen.heading(sandbox, step, nil, "", now)...)
		case !last:
			return lines
		}
	}
	return lines
}

// openSteps are those under way or blocked.
func openSteps(sandbox *v1.Sandbox) []*v1.Step {
	var open []*v1.Step
	for _, step := range sandbox.GetSteps() {
		if step = displayedStep(sandbox, step); isOpen(step) {
			open = append(open, step)
		}
	}
	return open
}

func isOpen(step *v1.Step) bool {
	return step.GetState() == v1.StepState_STEP_STATE_ACTIVE || step.GetState() == v1.StepState_STEP_STATE_BLOCKED
}

func (p *Progress) open(sandbox *v1.Sandbox, mark string, now time.Time) []string {
	lines := append(p.screen.paragraphIfAny(Yellow, "! ", interruptionSentence(sandbox, now)), p.screen.deletedLeadIn(sandbox)...)
	for _, step := range openSteps(sandbox) {
		lines = append(lines, p.screen.step(sandbox, step, mark, now)...)
	}
	for _, step := range sandbox.GetSteps() {
		for _, note := range notesOf(sandbox, step.GetId()) {
			if !isOpen(displayedStep(sandbox, step)) {
				lines = append(lines, p.screen.Blocker(indent, note)...)
			}
		}
	}
	lines = append(lines, p.screen.blockersWithoutStep(sandbox)...)
	return append(lines, p.screen.paragraphIfAny(Plain, indent, sandbox.GetDetail())...)
}

// changes returns the lines of each thing that was not so at the last call. Passing time is no change.
func (p *Progress) changes(sandbox *v1.Sandbox, notice string, now time.Time) []string {
	var lines []string
	current := map[string]bool{}
	printOnce := func(key string, text ...string) (isNew bool) {
		if isNew = !p.printed[key] && !current[key]; isNew {
			lines = append(lines, text...)
		}
		current[key] = true
		return isNew
	}
	printIf := func(applies bool, mark, text string) {
		if applies {
			printOnce(text, mark+Clean(text))
		}
	}
	printIf(sandbox.GetRecording(), "! ", RecordingNote)
	printIf(sandbox.GetStale() && notice == "", "! ", StaleNote)
	printIf(notice != "" && sandbox == nil, staticMark+" ", notice)
	printIf(notice != "" && sandbox != nil, "! ", notice)
	if p.printed[StaleNote] && !sandbox.GetStale() {
		lines = append(lines, "! no longer stale")
	}
	if sentence := interruptionSentence(sandbox, now); sentence != "" {
		printOnce(fmt.Sprint(sandbox.GetInterruption().GetCause(), sandbox.GetInterruption().GetAt().AsTime(), sandbox.GetPhase() == v1.Phase_PHASE_READY), "! "+Clean(sentence))
	}
	beforeBlockers := len(lines)
	for _, step := range openSteps(sandbox) {
		blockers := blockersOf(sandbox, step.GetId())
		title := stepTitle(sandbox, step)
		if activity := Clean(activityIn(sandbox, step)); len(blockers) == 0 {
			printOnce(title+activity+estimateKind(sandbox, step), append(p.screen.heading(sandbox, step, nil, staticMark, now), p.screen.paragraphIfAny(Plain, indent, activity)...)...)
		}
		var above []string
		for _, blocker := range blockers {
			text := slices.Concat(p.screen.blockerMessage(indent, blocker), p.screen.advice(indent, blocker))
			key := title + blocker.GetVerdict().String() + flatten(text)
			heading := p.screen.heading(sandbox, step, []*v1.Blocker{blocker}, staticMark, now)
			if slices.Equal(heading, above) {
				heading = nil
			}
			// A move in a queue, or news of its estimate, gets the heading alone.
			if printOnce("heading "+key+placeInLine(blocker)+estimateKind(sandbox, step), heading...) && heading != nil {
				above = heading
			}
			printOnce(key, text...)
			if output := p.screen.blockerOutput(indent, blocker); len(output) > 0 {
				printOnce(flatten(output), output...)
			}
		}
	}
	for _, step := range sandbox.GetSteps() {
		for _, note := range notesOf(sandbox, step.GetId()) {
			text := p.screen.Blocker(indent, note)
			printOnce(flatten(text), text...)
		}
	}
	withoutStep := p.screen.blockersWithoutStep(sandbox)
	printOnce(flatten(withoutStep), withoutStep...)
	if len(lines) > beforeBlockers {
		lines = slices.Insert(lines, beforeBlockers, p.screen.deletedLeadIn(sandbox)...)
	}
	printIf(sandbox.GetDetail() != "", indent, sandbox.GetDetail())
	p.printed = current
	return lines
}

func flatten(lines []string) string { return strings.Join(lines, " ") }

// digests says exactly which images a ready sandbox runs.
func (p *Progress) digests(sandbox *v1.Sandbox) []string {
	if sandbox.GetPhase() != v1.Phase_PHASE_READY {
		return nil
	}
	var lines []string
	seen := map[string]bool{}
	for _, pod := range sandbox.GetPods() {
		for _, image := range pod.GetImages() {
			text := image.GetReference() + " " + image.GetDigest()
			if !pod.GetDeleted() && image.GetDigest() != "" && !seen[text] {
				seen[text] = true
				lines = append(lines, p.screen.paragraph(Faint, indent, text)...)
			}
		}
	}
	return lines
}
