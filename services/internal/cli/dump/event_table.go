package dump

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	maxMessageLines = 64
	// reasonSpawnFailed is given to JupyterHub's own last word, which is not an Event.
	reasonSpawnFailed = "SpawnFailed"
)

var (
	eventsHeading = regexp.MustCompile(`^(?:Events:(?:\s+<none>)?|Event log|Server requested)$`)
	eventsHeader  = regexp.MustCompile(`(?i)^(?:Events:\s+)?(?:(?:namespace|last|first|seen|lastseen|firstseen|type|reason|age|from|object|kind|name|count|source|sub-?object(?:path)?|message|time)[↑↓]?(?:\s+|$)){3,}$`)
	tableRule     = regexp.MustCompile(`^[-─=:+]+\s[-─=:+\s]+$`)
	// A paste that has lost its line ends has each next row in the message before.
	inlineRow = regexp.MustCompile(`\s(?:Normal|Warning) +[A-Z]\w+ +` + agePattern + `\s|\s` + timePattern + ` \[(?:Normal|Warning)\] `)
	// Any other text among rows may be part of a message, such as a probe's output.
	outputStart = regexp.MustCompile(`^(?:Name:\s|(?:- )?(?:apiVersion|kind|lastProbeTime):\s|(?:metadata|items|spec|status|conditions|\w+Statuses):$|` +
		`"(?:status|conditions|\w+Statuses)": *[\[{]|[\[{]$|[\[{].*"(?:apiVersion|kind|conditions|phase)":)`)
)

// eventTable gathers rows from lines.
type eventTable struct {
	rows []*eventRow
	// more is how many lines may still be added to the last row's message.
	more int
	// paragraphs is set if that message goes on after an empty line, as a policy's list of violations does.
	paragraphs bool
}

// withoutBorders turns the cells of k9s or Markdown into columns.
func withoutBorders(line string) string {
	for _, border := range []string{"│", "┃", "|"} {
		if strings.HasPrefix(line, border) || border != "|" && strings.Contains(line, border) {
			line = strings.ReplaceAll(line, border, "\t")
		}
	}
	return strings.TrimSpace(line)
}

// startsEvents reports whether a line is a row of Events, or a heading over some.
func startsEvents(line string) bool {
	var table eventTable
	return table.read(line)
}

// read takes a line with no margin, and reports whether it is part of the table.
func (t *eventTable) read(line string) bool {
	line = withoutBorders(line)
	switch {
	case line == "":
		if !t.paragraphs {
			t.more = 0
		}
		return true
	case len(line) < 2*maxLineLook && (eventsHeading.MatchString(line) || eventsHeader.MatchString(line) || tableRule.MatchString(line)):
		t.more = 0
		return true
	case t.readRows(line):
		last := t.rows[len(t.rows)-1]
		t.more, t.paragraphs = maxMessageLines, strings.HasSuffix(last.message, ":")
		return true
	case t.more > 0:
		// The rest of a message that has several lines, or that a terminal wrapped.
		last := t.rows[len(t.rows)-1]
		last.message, t.more = strings.TrimSpace(last.message+" "+line), t.more-1
		return true
	}
	return false
}

func (t *eventTable) readRows(line string) bool {
	if strings.HasPrefix(line, "Spawn failed") {
		t.rows = append(t.rows, &eventRow{warning: true, reason: reasonSpawnFailed, message: line, stated: true})
		return true
	}
	before, start := len(t.rows), 0
	add := func(end int) {
		if row, ok := parseEventRow(strings.TrimSpace(line[start:end])); ok {
			t.rows = append(t.rows, &row)
		}
		start = end
	}
	if strings.Count(line, "Normal ")+strings.Count(line, "Warning ") > 1 || strings.Contains(line, " [Normal] ") || strings.Contains(line, " [Warning] ") {
		for _, at := range inlineRow.FindAllStringIndex(line, maxObjects) {
			add(at[0])
		}
	}
	add(len(line))
	return len(t.rows) > before
}

// readEventTable reads rows up to a divider or another kind of output. It returns the first line that it ignored.
func (d *Dump) readEventTable(c *cursor) (ignored *ignoredLine, err error) {
	var table eventTable
	for first := c.line; len(c.rest) > 0; c.skipLine() {
		head, line := c.head(), strings.TrimSpace(string(c.peek()))
		if c.line > first && (isDivider(head) && !tableRule.Match(head) || outputStart.Match(head) || strings.HasPrefix(line, "Events:")) {
			break
		}
		if strings.HasPrefix(line, "Events:") && d.sectionHasRows {
			d.section, d.sectionHasRows = d.section+1, false
		}
		if describeIgnoredLine(head) != notKubectl && !startsEvents(line) {
			table.more = 0
		}
		if !table.read(line) {
			ignored = cmp.Or(ignored, &ignoredLine{line: c.line, what: describeIgnoredLine(head)})
		}
		if len(d.rows)+len(table.rows) > maxObjects {
			return nil, fmt.Errorf("line %d: there are more than %d Events; save those of one namespace", c.line, maxObjects)
		}
	}
	d.sectionHasRows = d.sectionHasRows || len(table.rows) > 0
	d.addRows(table.rows, subject{})
	d.addLooseStates()
	return ignored, nil
}

// addRows keeps rows. Those that name no object are about the one given.
func (d *Dump) addRows(rows []*eventRow, about subject) {
	for _, row := range withAges(withoutOwn(rows)) {
		if row.about.name == "" && about.name != "" {
			row.about = about
		}
		if row.about.name == "" {
			row.about.section = d.section
		}
		d.rows = append(d.rows, row)
	}
}

// isOwn reports whether the row is the notifier's. It quotes an earlier diagnosis, and is no evidence.
func (r *eventRow) isOwn() bool { return observe.IsOwnEvent(r.from, r.reason) }

func withoutOwn(rows []*eventRow) []*eventRow { return slices.DeleteFunc(rows, (*eventRow).isOwn) }

// withAges gives a row that shows no age that of its neighbour, so that their order decides.
// Such a row is most often the scheduler's, which an old kubectl prints first.
func withAges(rows []*eventRow) []*eventRow {
	i := slices.IndexFunc(rows, func(row *eventRow) bool { return !row.last.IsZero() })
	neighbour := &eventRow{last: placeholderNow}
	if i >= 0 {
		neighbour = rows[i]
	}
	for _, row := range rows {
		switch {
		case row.stated:
			row.first, row.last = placeholderNow, placeholderNow
		case row.last.IsZero():
			row.first, row.last, row.dated = neighbour.last, neighbour.last, neighbour.dated
		default:
			neighbour = row
		}
	}
	return rows
}

// dropRowsOfOtherLogs drops rows if they only have the form of JupyterHub's, as a database's log does.
func (d *Dump) dropRowsOfOtherLogs() {
	if !slices.ContainsFunc(d.rows, func(row *eventRow) bool {
		return row.reason != "" || row.isKnownFailure()
	}) {
		d.rows = nil
	}
}
