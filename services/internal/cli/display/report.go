package display

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

// Report draws the rows, what they have in common, and how long starts took.
func (s *Screen) Report(report *v1.GetReportResponse, zone *time.Location) []string {
	since, until := report.GetSince().AsTime().In(zone), report.GetUntil().AsTime().In(zone)
	lines := s.paragraph(Plain, "", fmt.Sprintf("From %s to %s (%s)", since.Format(time.DateTime), until.Format(time.DateTime+" MST"), duration.Format(until.Sub(since))))
	if len(report.GetGroups()) == 0 {
		lines = append(lines, "", s.Paint(Green, "No sandbox waited."))
	} else {
		lines = slices.Concat(lines, []string{""}, s.reportGroups(report))
	}
	return slices.Concat(lines, s.inCommon(report.GetInCommon()), s.stepTimes(report.GetTimeToReady()))
}

func (s *Screen) reportGroups(report *v1.GetReportResponse) []string {
	groups := report.GetGroups()
	rows := [][]Cell{headings("SANDBOXES", "WAITED", "RECOVERED", "ABANDONED", "WAITING", strings.ToUpper(report.GetBy()))}
	add := func(group *v1.ReportGroup, name string, style Style) {
		rows = append(rows, []Cell{
			{fmt.Sprint(group.GetSandboxes()), style}, {timeWaited(group.GetWaitedSeconds()), style},
			{fmt.Sprint(group.GetRecovered()), style}, {fmt.Sprint(group.GetAbandoned()), style}, {fmt.Sprint(group.GetWaiting()), style}, {name, style},
		})
	}
	how := "To list a row's sandboxes, add its " + report.GetBy() + " to this command."
	for _, group := range groups {
		elsewhere := slices.ContainsFunc(groups, func(other *v1.ReportGroup) bool {
			return other.GetCluster() != "" && group.GetCluster() != "" && other.GetCluster() != group.GetCluster()
		})
		if elsewhere {
			how = "To list a row's sandboxes, add its " + report.GetBy() + " and its --cluster to this command."
		}
		add(group, group.GetKey()+when(elsewhere, " in "+group.GetCluster()), Plain)
	}
	if len(groups) > 1 {
		add(report.GetTotal(), "in all"+when(report.GetOmittedGroups() > 0, fmt.Sprintf(", with %d more rows", report.GetOmittedGroups())), Bold)
	}
	return append(s.wholeTable(rows, len(rows[0])-1), s.paragraph(Faint, "", how)...)
}

// timeWaited goes on in hours, since a fleet's sum can be more than a Duration holds, and capacity is bought by the hour.
func timeWaited(seconds float64) string {
	if seconds >= 24*3600 {
		return fmt.Sprintf("%.0fh", seconds/3600)
	}
	return formatSeconds(seconds)
}

func formatSeconds(seconds float64) string {
	return duration.Format(time.Duration(seconds * float64(time.Second)).Round(time.Second))
}

func (s *Screen) inCommon(factors []*v1.CommonFactor) (lines []string) {
	if len(factors) > 0 {
		lines = []string{"", s.Paint(Bold, "IN COMMON")}
	}
	for _, factor := range factors {
		lines = append(lines, s.paragraph(Yellow, "", factor.GetText()+".")...)
	}
	return lines
}

func (s *Screen) stepTimes(steps []*v1.StepTimes) []string {
	if len(steps) == 0 {
		return nil
	}
	cells := func(times *v1.Percentiles) []Cell {
		if times == nil {
			return []Cell{{"-", Faint}, {"-", Faint}}
		}
		return []Cell{{formatSeconds(times.GetMedianSeconds()), Plain}, {formatSeconds(times.GetP95Seconds()), Plain}}
	}
	rows := [][]Cell{headings("TIME TO READY", "MEDIAN", "95TH", "MEDIAN BEFORE", "95TH BEFORE")}
	for i, step := range steps {
		rows = append(rows, slices.Concat([]Cell{{when(i > 0, "  ") + step.GetStep(), Plain}}, cells(step.GetWindow()), cells(step.GetBefore())))
	}
	counts := fmt.Sprintf("%d became ready, and %d in the window of the same length before.", steps[0].GetWindow().GetCount(), steps[0].GetBefore().GetCount())
	return slices.Concat([]string{""}, s.wholeTable(rows, 0), s.paragraph(Faint, "", counts))
}
