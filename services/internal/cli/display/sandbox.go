package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/text/enum"
)

// Sandbox draws all that is known of one sandbox: its state, its steps with their blockers, and its pods.
func (s *Screen) Sandbox(sandbox *v1.Sandbox, now time.Time) []string {
	state := State(sandbox)
	title := s.Paint(Bold, Clean(history.ShownName(sandbox))) + " · "
	if recovering(sandbox) {
		title += "was ready · "
	} else if phase := enum.Words(sandbox.GetPhase()); phase != state.Text {
		title += phase + " · "
	}
	title += s.Paint(state.Style, state.Text) + when(sandbox.GetNeverReady(), " · never ready")
	lines := append(s.fit(title), s.caveats(sandbox.GetStale(), sandbox.GetRecording())...)
	lines = append(lines, s.paragraphIfAny(Plain, "", interruptionSentence(sandbox, now))...)
	lines = append(lines, s.paragraphIfAny(Plain, "", sandbox.GetDetail())...)

	lines = append(append(lines, ""), s.deletedLeadIn(sandbox)...)
	for _, step := range sandbox.GetSteps() {
		lines = append(lines, s.step(sandbox, step, staticMark, now)...)
	}
	lines = append(append(lines, s.blockersWithoutStep(sandbox)...), "")

	field := func(name, value string) {
		if value != "" {
			lines = append(lines, Wrap(s.Paint(Faint, fmt.Sprintf("%-11s", name)), value, s.Width())...)
		}
	}
	// With no blocker, the active step has said it.
	field("Activity", when(slices.ContainsFunc(sandbox.GetBlockers(), fold.Blocks), sandbox.GetActivity()))
	field("Workspace", sandbox.GetWorkspace())
	field("Platform", sandbox.GetPlatform())
	field("Cluster", joinNonEmpty(", namespace ", sandbox.GetCluster(), sandbox.GetNamespace()))
	field("Claim", sandbox.GetClaim())
	field("Sandbox", when(history.ShownName(sandbox) != sandbox.GetName(), sandbox.GetName()))
	field("ID", when(sandbox.GetId() != sandbox.GetName() && sandbox.GetId() != sandbox.GetClaim(), sandbox.GetId()))
	field("Warm pool", sandbox.GetWarmPool())
	field("Image", sandbox.GetImage())
	field("Labels", labels(sandbox.GetLabels()))
	field("Created", surround("", since(sandbox.GetCreatedAt(), nil, now), " ago"))
	field("Ended", surround("", since(sandbox.GetEndedAt(), nil, now), " ago"))
	if sandbox.ExitCode != nil {
		field("Exit code", fmt.Sprint(sandbox.GetExitCode()))
	}
	for _, pod := range sandbox.GetPods() {
		field("Pod", podLine(pod))
		for _, image := range pod.GetImages() {
			field("", imageLine(image))
		}
	}
	return lines
}

// deletedLeadIn puts a deleted sandbox's blockers in the past. They tell of the present, as in "It keeps trying".
func (s *Screen) deletedLeadIn(sandbox *v1.Sandbox) []string {
	if sandbox.GetPhase() != v1.Phase_PHASE_DELETED || len(sandbox.GetBlockers()) == 0 {
		return nil
	}
	return []string{s.Paint(Faint, "When it was deleted:")}
}

func podLine(pod *v1.Pod) string {
	state := "not ready"
	switch {
	case pod.GetDeleted():
		state = "deleted"
	case pod.GetReady():
		state = "ready"
	}
	return fmt.Sprintf("%s (%s)", pod.GetName(), joinNonEmpty(", ", pod.GetRole(), state, surround("on ", pod.GetNode(), ""), restartCount(pod.GetRestarts())))
}

func imageLine(image *v1.Image) string {
	line := image.GetContainer() + ": " + image.GetReference()
	return line + when(!strings.HasSuffix(line, image.GetDigest()), " "+image.GetDigest())
}

func labels(set map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(set)) {
		pairs = append(pairs, key+"="+set[key])
	}
	return strings.Join(pairs, ", ")
}
