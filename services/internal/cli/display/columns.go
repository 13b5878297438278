package display

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	gap = 2
	// minLastColumn is the narrowest that a message can be cut to and still be read.
	minLastColumn = 24
	minColumn     = 12
)

// Cell is one value in a table. Its text need not be clean.
type Cell struct {
	Text  string
	Style Style
}

func columnWidths(rows [][]Cell) []int {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(Clean(cell.Text)))
		}
	}
	return widths
}

// minWidth is the room that a table needs if only its last column is cut, to lastColumn.
func minWidth(widths []int, lastColumn int) int {
	last := len(widths) - 1
	total := min(widths[last], lastColumn)
	for _, width := range widths[:last] {
		total += width + gap
	}
	return total
}

// align makes every row fit one line of a terminal: the last column gives way first, then the widest of the others.
func (s *Screen) align(rows [][]Cell) []string { return s.alignWithin(s.Width(), rows) }

// wholeTable cuts nothing, for a table whose names are typed into the next command and whose numbers mean nothing in part.
// A long name is left for the terminal to wrap, so that it can be copied. Where the numbers leave it no room,
// each row gets its name on one line, and its other cells beneath, each after its heading.
func (s *Screen) wholeTable(rows [][]Cell, nameColumn int) []string {
	if s.Width() == 0 || minWidth(columnWidths(rows), minLastColumn) <= s.Width() {
		return s.alignWithin(0, rows)
	}
	const margin = "  "
	lines := s.paragraph(Bold, "", rows[0][nameColumn].Text)
	for _, row := range rows[1:] {
		lines = append(lines, s.Paint(row[nameColumn].Style, Clean(strings.TrimSpace(row[nameColumn].Text))))
		line := ""
		for i, cell := range row {
			if i == nameColumn {
				continue
			}
			pair := s.Paint(Faint, strings.ToLower(rows[0][i].Text)) + " " + s.Paint(cell.Style, Clean(cell.Text))
			if line != "" && ansi.StringWidth(line+margin+pair) > s.Width() {
				lines, line = append(lines, line), ""
			}
			line += margin + pair
		}
		lines = append(lines, line)
	}
	return lines
}

// alignWithin cuts nothing if the limit is zero.
func (s *Screen) alignWithin(limit int, rows [][]Cell) []string {
	widths := columnWidths(rows)
	for limit > 0 && len(widths) > 1 && minWidth(widths, minLastColumn) > limit {
		widest := slices.Max(widths[:len(widths)-1])
		if widest <= minColumn {
			break
		}
		widths[slices.Index(widths, widest)]--
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			text := ansi.Truncate(Clean(cell.Text), widths[i], "…")
			line.WriteString(s.Paint(cell.Style, text))
			line.WriteString(strings.Repeat(" ", widths[i]-ansi.StringWidth(text)+gap))
		}
		lines[n] = strings.TrimRight(line.String(), " ")
		if limit > 0 {
			lines[n] = ansi.Truncate(lines[n], limit, "…")
		}
	}
	return lines
}
