package pages

import (
	"unicode/utf8"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/dashboard/diagram"
)

// Text is not measured. This is enough for a character of the stylesheet's monospace font.
const (
	characterWidth = 8
	// iconRoom is a box's padding, and its icon.
	iconRoom = 36
	// usualName is in characters.
	usualName = 16
)

// graph is boxes and arrows, drawn as SVG.
type graph struct {
	// Title is for those who cannot see it.
	Title         string
	Width, Height int
	Boxes         []box
	Arrows        []arrow
}

// Narrowest is how far it may shrink to fit, while its text can still be read. Beyond that it scrolls.
func (g graph) Narrowest() int { return g.Width * 7 / 10 }

type box struct {
	link
	State badge
	// Detail is a second line.
	Detail string

	diagram.Point
	Width, Height int
}

type arrow struct {
	From, To string
	// Text is written beside it, and Title is shown when it is pointed at.
	Text, Title string
	Dashed      bool

	diagram.Route
}

// shorten keeps a text that others have chosen from making a graph wider than it need be.
func shorten(text string) string {
	const longest = 32
	if letters := []rune(text); len(letters) > longest {
		return string(letters[:longest-1]) + "…"
	}
	return text
}

func textWidth(text string) int { return characterWidth * utf8.RuneCountInString(text) }

// layOut places boxes, which arrows name by their texts.
func layOut(title string, boxes []box, arrows []arrow) graph {
	const oneLine, twoLines = 28, 48
	// Boxes line up if they have one width, so only an unusually long name gets more.
	usual := 0
	for _, b := range boxes {
		usual = max(usual, min(textWidth(b.Text), usualName*characterWidth), textWidth(b.Detail))
	}
	for i, b := range boxes {
		boxes[i].Width, boxes[i].Height = iconRoom+max(usual, textWidth(b.Text)), oneLine
		if b.Detail != "" {
			boxes[i].Height = twoLines
		}
	}
	layout := diagram.LeftToRight(
		lists.Map(boxes, func(b box) diagram.Node { return diagram.Node{ID: b.Text, Width: b.Width, Height: b.Height} }),
		lists.Map(arrows, func(a arrow) diagram.Edge { return diagram.Edge{From: a.From, To: a.To, LabelWidth: textWidth(a.Text)} }),
	)
	for i := range boxes {
		boxes[i].Point = layout.Nodes[i]
	}
	for i := range arrows {
		arrows[i].Route = layout.Routes[i]
	}
	return graph{Title: title, Width: layout.Width, Height: layout.Height, Boxes: boxes, Arrows: lists.Filter(arrows, func(a arrow) bool { return a.Path != "" })}
}
