package command

import (
	"io"
	"slices"
	"strings"
	"unicode/utf8"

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

// Table lines up rows of text, which it makes safe for a terminal.
type Table struct {
	// Colored says whether Paint has any effect.
	Colored bool

	rows   [][]cell
	widths []int
}

type cell struct {
	text  string
	color Color
}

// Row adds a row. The first is usually the headings.
func (t *Table) Row(texts ...string) {
	row := make([]cell, len(texts))
	for column, text := range texts {
		row[column].text = termsafe.Line(text)
		if column == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[column] = max(t.widths[column], utf8.RuneCountInString(row[column].text))
	}
	t.rows = append(t.rows, row)
}

// Paint colours a cell of the last row.
func (t *Table) Paint(column int, color Color) {
	if t.Colored {
		t.rows[len(t.rows)-1][column].color = color
	}
}

// Omit takes out a column, which every row must have.
func (t *Table) Omit(column int) {
	t.widths = slices.Delete(t.widths, column, column+1)
	for i, row := range t.rows {
		t.rows[i] = slices.Delete(row, column, column+1)
	}
}

// Write writes the table, with two spaces between columns.
func (t *Table) Write(w io.Writer) error {
	var text strings.Builder
	for _, row := range t.rows {
		gap := 0
		for column, cell := range row {
			if cell.text != "" {
				text.WriteString(strings.Repeat(" ", gap))
				text.WriteString(cell.color.Paint(cell.text))
				gap = 0
			}
			gap += t.widths[column] - utf8.RuneCountInString(cell.text) + 2
		}
		text.WriteByte('\n')
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Paint returns text in the colour.
func (c Color) Paint(text string) string {
	if c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}
