package command

import (
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/muster-ha/muster/internal/base/termsafe"
)

// Color is the ANSI code of a cell's colour. The zero Color is none.
type Color string

// The colours of things that are well, under way and wrong.
const (
	Green  Color = "32"
	Yellow Color = "33"
	Red    Color = "31"
)

const columnGap = 2

// Table lines up rows of text, which it makes safe for a terminal.
type Table struct {
	// Colored says whether Paint has any effect.
	Colored bool

	// Width, unless it is 0, is the most columns that a line may take. See fit.go.
	Width int
	// Expendable are the headings of the columns that may be left out to keep to Width, the least useful first.
	Expendable []string

	rows   [][]cell
	widths []int
}

type cell struct {
	text  string
	color Color
	// brief means that the text may be cut short to keep to the table's width.
	brief bool
}

// Row adds a row. The first is usually the headings.
func (t *Table) Row(texts ...string) {
	row := make([]cell, len(texts))
	for column, text := range texts {
		row[column].text = termsafe.Line(text)
		if column == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[column] = max(t.widths[column], runewidth.StringWidth(row[column].text))
	}
	t.rows = append(t.rows, row)
}

// Paint colours a cell of the last row.
func (t *Table) Paint(column int, color Color) {
	if t.Colored {
		t.rows[len(t.rows)-1][column].color = color
	}
}

// OmitEmpty takes out each column of these headings that has nothing under it.
func (t *Table) OmitEmpty(headings ...string) {
	for _, heading := range headings {
		if column := t.column(heading); column >= 0 && t.isEmpty(column) {
			t.Omit(column)
		}
	}
}

func (t *Table) column(heading string) int {
	return slices.IndexFunc(t.rows[0], func(c cell) bool { return c.text == heading })
}

func (t *Table) isEmpty(column int) bool {
	return !slices.ContainsFunc(t.rows[1:], func(row []cell) bool { return column < len(row) && row[column].text != "" })
}

// Omit takes out a column.
func (t *Table) Omit(column int) {
	t.widths = slices.Delete(t.widths, column, column+1)
	for i, row := range t.rows {
		if column < len(row) {
			t.rows[i] = slices.Delete(row, column, column+1)
		}
	}
}

// Write writes the table, with two spaces between columns.
func (t *Table) Write(w io.Writer) error {
	var text strings.Builder
	if t.Width > 0 && t.span(len(t.widths)) > t.Width {
		t.writeFitted(&text)
	} else {
		for _, row := range t.rows {
			t.writeRow(&text, row)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// span returns how wide the first columns are together.
func (t *Table) span(columns int) int {
	total := 0
	for _, width := range t.widths[:columns] {
		total += width + columnGap
	}
	return total - columnGap
}

func (t *Table) writeRow(text *strings.Builder, row []cell) {
	gap := 0
	for column, cell := range row {
		if cell.text != "" {
			text.WriteString(strings.Repeat(" ", gap))
			text.WriteString(cell.color.Paint(cell.text))
			gap = 0
		}
		gap += t.widths[column] - runewidth.StringWidth(cell.text) + columnGap
	}
	text.WriteByte('\n')
}

// Paint returns text in the colour.
func (c Color) Paint(text string) string {
	if c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}
