package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

var manSections = map[string]string{"muster": "1", "musterd": "8"}

func writeManPages(ctx context.Context, bin, dir string) error {
	client, agent, err := readPrograms(ctx, bin)
	if err != nil {
		return err
	}
	for _, p := range slices.Concat(client.all(), agent.all()) {
		section := manSections[p.words[0]]
		if err := writeFile(filepath.Join(dir, "man"+section, p.slug()+"."+section), manPage(p)); err != nil {
			return err
		}
	}
	return nil
}

func manPage(p *page) string {
	var out roff
	section := manSections[p.words[0]]
	// A date would make two builds of one release differ.
	fmt.Fprintf(&out, ".TH %s %s \"\" muster \"muster manual\"\n.nh\n.ad l\n", strings.ToUpper(p.slug()), section)
	fmt.Fprintf(&out, ".SH NAME\n%s \\- %s\n", p.slug(), roffEscapes.Replace(p.summary))
	out.verbatim("SYNOPSIS", p.usage)
	out.heading("DESCRIPTION")
	for i, paragraph := range p.about {
		if i > 0 {
			out.WriteString(".PP\n")
		}
		if paragraph.verbatim {
			out.WriteString(".RS 2\n.nf\n")
			out.text(paragraph.lines...)
			out.WriteString(".fi\n.RE\n")
		} else {
			out.text(paragraph.lines...)
		}
	}
	out.verbatim("ALIASES", p.aliases)
	for _, group := range p.groups {
		var commands []item
		for _, child := range group.pages {
			commands = append(commands, item{term: child.slug() + "(" + section + ")", meaning: child.summary})
		}
		out.list(strings.ToUpper(group.title), commands)
	}
	out.list("OPTIONS", slices.Concat(p.flags, p.globalFlags))
	out.verbatim("EXAMPLES", p.examples)
	out.heading("SEE ALSO")
	out.text("muster(1), musterd(8), and the manual in share/doc/muster.")
	return out.String()
}

type roff struct{ strings.Builder }

// roffEscapes keeps what is typed from being set as typography.
var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`)

func (r *roff) heading(title string) { fmt.Fprintf(r, ".SH %s\n", title) }

// text starts each line with a character of no width, so none is taken for a request.
func (r *roff) text(lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(r, "\\&%s\n", roffEscapes.Replace(line))
	}
}

func (r *roff) verbatim(title string, lines []string) {
	if len(lines) > 0 {
		r.heading(title)
		r.WriteString(".nf\n")
		r.text(lines...)
		r.WriteString(".fi\n")
	}
}

func (r *roff) list(title string, items []item) {
	if len(items) > 0 {
		r.heading(title)
	}
	for _, item := range items {
		fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n", roffEscapes.Replace(item.term))
		r.text(item.meaning)
	}
}
