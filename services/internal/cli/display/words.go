package display

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
	"github.com/sandwatch/sandwatch/services/internal/text/enum"
)

// Remarks on an answer as a whole.
const (
	StaleNote        = "stale: this may be out of date; `sandwatch status` says which part is down"
	RecordingNote    = "recording: this is not a live cluster"
	DisconnectedNote = "disconnected from the gateway, so this may be out of date; reconnecting"
)

// Requesting is the first step's title, which a create shows before there is a sandbox.
const Requesting = "Requesting the sandbox"

// Caveats writes the remarks that apply to an answer.
func (s *Screen) Caveats(stale, recording bool) {
	_ = s.Print(s.caveats(stale, recording)...)
}

func (s *Screen) caveats(stale, recording bool) []string {
	var lines []string
	if stale {
		lines = s.paragraph(Yellow, "! ", StaleNote)
	}
	if recording {
		lines = append(lines, s.paragraph(Cyan, "! ", RecordingNote)...)
	}
	return lines
}

var (
	verdictStyles = map[v1.Verdict]Style{v1.Verdict_VERDICT_NEEDS_ACTION: Red, v1.Verdict_VERDICT_WAITING: Yellow, v1.Verdict_VERDICT_UNKNOWN: Yellow}
	phaseStyles   = map[v1.Phase]Style{v1.Phase_PHASE_PROVISIONING: Cyan, v1.Phase_PHASE_READY: Green, v1.Phase_PHASE_COMPLETED: Green, v1.Phase_PHASE_ERROR: Red}
)

// Verdict is a verdict in words, and its colour.
func Verdict(verdict v1.Verdict) Cell {
	return Cell{enum.Words(verdict), cmp.Or(verdictStyles[verdict], Cyan)}
}

// State is the verdict of a sandbox that is starting or recovering, and the phase of any other.
func State(sandbox *v1.Sandbox) Cell {
	phase, verdict := sandbox.GetPhase(), sandbox.GetVerdict()
	switch {
	case recovering(sandbox) && verdict <= v1.Verdict_VERDICT_PROGRESSING:
		return Cell{"recovering", Cyan}
	case phase == v1.Phase_PHASE_PROVISIONING && verdict != v1.Verdict_VERDICT_UNSPECIFIED:
		return Verdict(verdict)
	}
	return Cell{enum.Words(phase), cmp.Or(phaseStyles[phase], Faint)}
}

// blockersOf returns what blocks a step, worst first.
func blockersOf(sandbox *v1.Sandbox, step string) []*v1.Blocker {
	return slices.DeleteFunc(slices.Clone(sandbox.GetBlockers()), func(b *v1.Blocker) bool { return b.GetStep() != step || !fold.Blocks(b) })
}

// notesOf returns what Kubernetes has said of a step that does not block it, such as a Warning.
func notesOf(sandbox *v1.Sandbox, step string) []*v1.Blocker {
	return slices.DeleteFunc(slices.Clone(sandbox.GetBlockers()), func(b *v1.Blocker) bool { return b.GetStep() != step || fold.Blocks(b) })
}

func worstVerdict(blockers []*v1.Blocker) v1.Verdict {
	var worst v1.Verdict
	for _, blocker := range blockers {
		worst = max(worst, blocker.GetVerdict())
	}
	return worst
}

// blockerPod names a blocker's pod, unless that is the workload.
func blockerPod(blocker *v1.Blocker) string {
	role := blocker.GetRole()
	return when(role != "" && role != v1.RoleWorkload, strings.TrimSpace(role+" pod "+blocker.GetPod()))
}

func namesContainer(text string, blocker *v1.Blocker) bool {
	return blocker.GetContainer() != "" && strings.Contains(text, "ontainer "+blocker.GetContainer()+" ")
}

// blockerLine is a blocker in one clean line: where it is, and Kubernetes' message.
func blockerLine(blocker *v1.Blocker) string {
	message := cmp.Or(blocker.GetMessage(), blocker.GetExplanation(), blocker.GetReason())
	explanationNamesIt := blocker.GetMessage() == "" && namesContainer(message, blocker)
	container := when(!explanationNamesIt, surround("container ", blocker.GetContainer(), ""))
	return Clean(surround("", joinNonEmpty(", ", blockerPod(blocker), container), ": ") + message)
}

// timeLeft says how long the platform will go on waiting, where waiting is all there is to do, or that is likely to be too short.
func timeLeft(sandbox *v1.Sandbox, now time.Time) string {
	deadline := sandbox.GetPlatformDeadline()
	matters := sandbox.GetVerdict() == v1.Verdict_VERDICT_WAITING || sandbox.GetEstimate().GetLikelyToTimeOut()
	if deadline == nil || sandbox.GetPhase() != v1.Phase_PHASE_PROVISIONING || !matters {
		return ""
	}
	platform := Clean(cmp.Or(sandbox.GetPlatform(), "the platform"))
	if left := deadline.AsTime().Sub(now); left > 0 {
		return platform + " gives up in about " + duration.Format(left)
	}
	return platform + " may give up at any moment"
}

// since is the time from start to end, or to now while there is no end. It is empty without a start.
func since(start, end *timestamppb.Timestamp, now time.Time) string {
	if start == nil {
		return ""
	}
	if end != nil {
		now = end.AsTime()
	}
	return duration.Format(now.Sub(start.AsTime()))
}

func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// surround puts text between two others, unless it is empty.
func surround(before, text, after string) string { return when(text != "", before+text+after) }
