package display

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

// Summary draws the counts, and then each problem once, with one sandbox's message and fix.
func (s *Screen) Summary(summary *v1.GetSummaryResponse, now time.Time) []string {
	var counts []string
	for _, state := range summary.GetStates() {
		counts = append(counts, fmt.Sprint(state.GetCount(), " ", State(&v1.Sandbox{Phase: state.GetPhase(), Verdict: state.GetVerdict()}).Text))
	}
	lines := s.paragraph(Plain, "Sandboxes      ", joinNonEmpty(" · ", counts...))
	if ready := summary.GetTimeToReady(); ready != nil {
		lines = append(lines, s.paragraph(Plain, "Time to ready  ", fmt.Sprintf("median %s · 95th percentile %s · of %d",
			duration.Format(ready.GetMedian().AsDuration()), duration.Format(ready.GetP95().AsDuration()), ready.GetCount()))...)
	}

	if len(summary.GetStuck()) == 0 {
		lines = append(lines, "", s.Paint(Green, "Nothing is stuck."))
	}
	return slices.Concat(lines,
		s.causeGroups("STUCK", "for %s", summary.GetStuck(), now),
		s.inCommon(summary.GetInCommon()),
		s.causeGroups("ENDED BEFORE READY", "%s ago", summary.GetEndedBeforeReady(), now))
}

func (s *Screen) causeGroups(title, ageFormat string, groups []*v1.CauseGroup, now time.Time) []string {
	if len(groups) == 0 {
		return nil
	}
	lines := []string{"", s.Paint(Bold, title)}
	for i, group := range groups {
		if i > 0 {
			lines = append(lines, "")
		}
		example, verdict := group.GetExample(), Cell{Style: Plain}
		if group.GetVerdict() != v1.Verdict_VERDICT_UNSPECIFIED {
			verdict = Verdict(group.GetVerdict())
		}
		workspaces := when(group.GetWorkspaces() > 1, fmt.Sprintf("in %d workspaces", group.GetWorkspaces()))
		age := fmt.Sprintf(ageFormat, since(group.GetAt(), nil, now))
		named := when(group.GetCount() > 1, "such as ") + example.GetWorkspace() + "/" + history.ShownName(example) + ", " + age
		lines = append(lines, s.paragraph(verdict.Style, fmt.Sprintf("%-3d ", group.GetCount()), joinNonEmpty(" · ", group.GetCause(), verdict.Text, workspaces, named, when(recovering(example), interruptionSummary(example))))...)
		if all := group.GetAnyCauseCount(); all > group.GetCount() {
			lines = append(lines, s.paragraph(Faint, indent, fmt.Sprintf("%d in all have this among their causes, as `list --cause` shows.", all))...)
		}
		if blockers := example.GetBlockers(); len(blockers) > 0 {
			lines = append(lines, s.Blocker(indent, blockers[0])...)
		} else {
			lines = append(lines, s.paragraph(Plain, indent, joinNonEmpty(" ", "Nothing blocked it.", example.GetDetail()))...)
		}
	}
	return lines
}
