package command

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"github.com/muster-ha/muster/internal/base/termsafe"
)

// This file keeps a table to a width. Its last column is taken to be a message, which is wrapped.

const (
	// narrowest is the least width that tables are fitted to.
	narrowest = 40
	// roomToWrap is the least room in which a message is wrapped within its column. With less, it goes under its row.
	roomToWrap = 40
	// roomForBrief is the room that is worth leaving columns out for, if there are messages that may be cut short.
	roomForBrief = 16
	indent       = "    "
	cutMark      = "..."
)

// Width returns how many columns the output should keep to, or 0 if it goes to a file or a pipe.
// COLUMNS comes first, since watch(1) sets it for a command whose output is a pipe.
func (o *Output[T]) Width() int {
	if o.path != "" {
		return 0
	}
	width, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	if file, isFile := o.env.Stdout.(*os.File); width <= 0 && isFile {
		width, _, _ = term.GetSize(int(file.Fd()))
	}
	if width <= 0 {
		return 0
	}
	return max(width, narrowest)
}

// Brief lets the last cell of the last row be cut short. It is for a message that asks nothing of the reader.
func (t *Table) Brief() {
	row := t.rows[len(t.rows)-1]
	row[len(row)-1].brief = true
}

// Wrap makes text safe for a terminal, and breaks it into lines of at most width columns. A width of 0 leaves it whole.
func Wrap(text string, width int) []string {
	if text = termsafe.Line(text); width <= 0 {
		return []string{text}
	}
	// The second pass breaks words that are too long, and lines of wide characters.
	return strings.Split(runewidth.Wrap(wordwrap.WrapString(text, uint(width)), width), "\n")
}

func (t *Table) writeFitted(text *strings.Builder) {
	t.narrow()
	last := len(t.widths) - 1
	room := t.Width - t.span(last) - columnGap
	for i, row := range t.rows {
		if len(row) <= last || runewidth.StringWidth(row[last].text) <= room {
			t.writeRow(text, row)
			continue
		}
		switch message := &row[last]; {
		case i == 0 || message.text == "":
			t.writeRow(text, row[:last])
		case message.brief && room >= min(roomForBrief, t.widths[last]):
			message.text = runewidth.Truncate(message.text, room, cutMark)
			t.writeRow(text, row)
		case room >= roomToWrap:
			for _, line := range Wrap(message.text, room) {
				row[last].text = line
				t.writeRow(text, row)
				row = make([]cell, last+1)
			}
		default:
			t.writeRow(text, row[:last])
			for _, line := range Wrap(message.text, t.Width-len(indent)) {
				text.WriteString(indent + line + "\n")
			}
		}
	}
}

// narrow leaves out columns, and at worst cuts the widest short, until all but the messages fit.
func (t *Table) narrow() {
	for column := len(t.widths) - 2; column > 0; column-- {
		if t.isEmpty(column) {
			t.Omit(column)
		}
	}
	reserved := 0
	for _, row := range t.rows {
		if len(row) == len(t.widths) && row[len(row)-1].brief && row[len(row)-1].text != "" {
			reserved = max(reserved, columnGap+min(roomForBrief, runewidth.StringWidth(row[len(row)-1].text)))
		}
	}
	for _, heading := range t.Expendable {
		if column := t.column(heading); column >= 0 && t.span(len(t.widths)-1)+reserved > t.Width {
			t.Omit(column)
		}
	}
	leading := t.widths[:len(t.widths)-1]
	for t.span(len(leading)) > t.Width && slices.Max(leading) > len(cutMark) {
		leading[slices.Index(leading, slices.Max(leading))]--
	}
	for _, row := range t.rows {
		for column := range min(len(row), len(leading)) {
			row[column].text = runewidth.Truncate(row[column].text, leading[column], cutMark)
		}
	}
}
