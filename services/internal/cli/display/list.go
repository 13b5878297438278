package display

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

// reasonWidth is the least room in which a blocker is worth reading beside its sandbox.
const reasonWidth = 48

// List draws one line a sandbox. On a narrow terminal each reason gets a line of its own.
func (s *Screen) List(sandboxes []*v1.Sandbox, now time.Time) []string {
	return s.ListInOrder(slices.Values(history.SortByShownName(sandboxes)), now)
}

// ListInOrder is List for sandboxes that are sorted already. It keeps only their rows.
func (s *Screen) ListInOrder(sandboxes iter.Seq[*v1.Sandbox], now time.Time) []string {
	rows := [][]Cell{headings("CLUSTER", "WORKSPACE", "NAME", "PLATFORM", "STATUS", "AGE", "REASON")}
	var reasons []string
	for sandbox := range sandboxes {
		row := listRow(sandbox, now)
		rows, reasons = append(rows, row), append(reasons, row[len(row)-1].Text)
	}
	drop := func(title string) {
		column := slices.IndexFunc(rows[0], func(cell Cell) bool { return cell.Text == title })
		for i := range rows {
			rows[i] = slices.Delete(rows[i], column, column+1)
		}
	}
	fits := func(lastColumn int) bool {
		return s.Width() == 0 || minWidth(columnWidths(rows), lastColumn) <= s.Width()
	}

	if !slices.ContainsFunc(rows[1:], func(row []Cell) bool { return row[0] != rows[1][0] }) {
		drop("CLUSTER")
	}
	if !fits(2 * reasonWidth) {
		drop("PLATFORM")
	}
	if fits(reasonWidth) {
		return s.align(rows)
	}
	drop("REASON")
	if !fits(minLastColumn) {
		drop("AGE")
	}
	aligned := s.align(rows)
	lines := []string{aligned[0]}
	for i, reason := range reasons {
		lines = append(lines, aligned[i+1])
		if reason != "" {
			lines = append(lines, s.Paint(Faint, ansi.Truncate("  "+reason, s.Width(), "…")))
		}
	}
	return lines
}

// WideList is ListInOrder with each sandbox's nodes and Kubernetes' own message. It cuts nothing, and a terminal gets the reason and the message beneath.
func (s *Screen) WideList(sandboxes []*v1.Sandbox, now time.Time) []string {
	rows := [][]Cell{headings("CLUSTER", "WORKSPACE", "NAME", "PLATFORM", "STATUS", "AGE", "NODE", "REASON", "MESSAGE")}
	for _, sandbox := range sandboxes {
		row := listRow(sandbox, now)
		row = slices.Insert(row, len(row)-1, Cell{Text: nodesOf(sandbox)})
		rows = append(rows, append(row, Cell{Text: mainMessage(sandbox)}))
	}
	if s.Width() == 0 {
		return s.align(rows)
	}
	beneath := make([][]string, len(rows))
	for i, row := range rows {
		reason, message := row[len(row)-2], row[len(row)-1]
		if rows[i] = row[:len(row)-2]; i > 0 {
			beneath[i] = append(s.paragraphIfAny(Plain, "  ", reason.Text), s.paragraphIfAny(Faint, "  ", message.Text)...)
		}
	}
	var lines []string
	for i, line := range s.alignWithin(0, rows) {
		lines = append(append(lines, line), beneath[i]...)
	}
	return lines
}

// Sandboxes draws each in full, with an empty line between them.
func (s *Screen) Sandboxes(sandboxes []*v1.Sandbox, now time.Time) []string {
	var lines []string
	for i, sandbox := range sandboxes {
		if i > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, s.Sandbox(sandbox, now)...)
	}
	return lines
}

// Change is one line on a sandbox that has changed, for a watch that cannot redraw.
func Change(sandbox *v1.Sandbox) string {
	return Clean(joinNonEmpty("  ", sandbox.GetWorkspace()+"/"+history.ShownName(sandbox), State(sandbox).Text, PlainReason(sandbox)))
}

// WideChange is Change with the sandbox's nodes and Kubernetes' own message.
func WideChange(sandbox *v1.Sandbox) string {
	return Clean(joinNonEmpty("  ", Change(sandbox), "node "+nodesOf(sandbox), mainMessage(sandbox)))
}

func headings(titles ...string) []Cell {
	row := make([]Cell, len(titles))
	for i, title := range titles {
		row[i] = Cell{title, Bold}
	}
	return row
}

// noNode is kubectl's word. It stands beside the other pods' nodes, so that a placed supervisor does not hide a waiting workload.
const noNode = "<none>"

// nodesOf names the nodes of a sandbox's pods: of those that exist, unless none does.
func nodesOf(sandbox *v1.Sandbox) string {
	anyExists := slices.ContainsFunc(sandbox.GetPods(), func(pod *v1.Pod) bool { return !pod.GetDeleted() })
	var nodes []string
	for _, pod := range sandbox.GetPods() {
		if pod.GetDeleted() != anyExists {
			nodes = append(nodes, cmp.Or(pod.GetNode(), noNode))
		}
	}
	slices.Sort(nodes)
	return cmp.Or(strings.Join(slices.Compact(nodes), ","), noNode)
}

func listRow(sandbox *v1.Sandbox, now time.Time) []Cell {
	state := State(sandbox)
	if timeLeft(sandbox, now) != "" {
		state.Text += " (" + duration.Format(sandbox.GetPlatformDeadline().AsTime().Sub(now)) + " left)"
	}
	state.Text += when(sandbox.GetStale(), " (stale)")
	return []Cell{
		{Text: sandbox.GetCluster()},
		{Text: sandbox.GetWorkspace()},
		{Text: history.ShownName(sandbox)},
		{Text: sandbox.GetPlatform()},
		state,
		{Text: since(ageStart(sandbox), nil, now)},
		{Text: PlainReason(sandbox)},
	}
}
