package main

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// page is one command's help.
type page struct {
	// words is how the command is typed, starting with the program.
	words   []string
	summary string
	// about is the long description, in paragraphs.
	about              []paragraph
	usage, examples    []string
	aliases            []string
	flags, globalFlags []item
	groups             []group
}

// paragraph is running text, or else lines whose layout matters.
type paragraph struct {
	lines    []string
	verbatim bool
}

// item is one row of a list of flags or commands.
type item struct{ term, meaning string }

// group is the commands under one heading.
type group struct {
	title string
	pages []*page
}

func (p *page) name() string { return strings.Join(p.words, " ") }
func (p *page) slug() string { return strings.Join(p.words, "-") }

// all returns the page, and then every page below it.
func (p *page) all() []*page {
	pages := []*page{p}
	for _, group := range p.groups {
		for _, child := range group.pages {
			pages = append(pages, child.all()...)
		}
	}
	return pages
}

func readPrograms(ctx context.Context, bin string) (client, agent *page, err error) {
	ask := func(words []string) (string, error) {
		return output(ctx, filepath.Join(bin, words[0]), slices.Concat([]string{"help"}, words[1:])...)
	}
	if client, err = readPage(ask, []string{"muster"}, "run a highly available controller, and provision machines through it"); err != nil {
		return nil, nil, err
	}
	agent, err = readPage(ask, []string{"musterd"}, "muster's machine agent")
	return client, agent, err
}

// readPage reads help as cobra lays it out: a description, then indented
// sections from "Usage:" on.
func readPage(ask func(words []string) (string, error), words []string, summary string) (*page, error) {
	help, err := ask(words)
	if err != nil {
		return nil, err
	}
	p := &page{words: words, summary: summary}
	about, rest, found := strings.Cut(help, "\nUsage:\n")
	if !found {
		return nil, fmt.Errorf("the help of %s has no usage", p.name())
	}
	p.about = paragraphs(about)
	for _, match := range section.FindAllStringSubmatch("Usage:\n"+rest, -1) {
		title, lines := match[1], strings.Split(strings.TrimRight(match[2], "\n"), "\n")
		switch title {
		case "Usage":
			p.usage = outdent(lines)
		case "Examples":
			p.examples = outdent(lines)
		case "Aliases":
			p.aliases = strings.Split(strings.TrimSpace(lines[0]), ", ")[1:]
		case "Flags":
			p.flags = slices.DeleteFunc(items(flagRow, lines), func(flag item) bool { return flag.term == "-h, --help" })
		case "Global Flags":
			p.globalFlags = items(flagRow, lines)
		default:
			listed := group{title: title}
			for _, command := range items(commandRow, lines) {
				if command.term == "help" {
					continue
				}
				child, err := readPage(ask, append(slices.Clone(words), command.term), command.meaning)
				if err != nil {
					return nil, err
				}
				listed.pages = append(listed.pages, child)
			}
			p.groups = append(p.groups, listed)
		}
	}
	return p, nil
}

var (
	section    = regexp.MustCompile(`(?m)^(\S.*):\n((?: .*\n|\n)+)`)
	flagRow    = regexp.MustCompile(`^ {2,6}(-.*?) {3,}(.*)$`)
	commandRow = regexp.MustCompile(`^  (\S+) +(.*)$`)
)

// items reads a list, in which a line that is no row continues the last.
func items(row *regexp.Regexp, lines []string) []item {
	var list []item
	for _, line := range lines {
		if match := row.FindStringSubmatch(line); match != nil {
			list = append(list, item{term: match[1], meaning: match[2]})
		} else if len(list) > 0 {
			list[len(list)-1].meaning += " " + strings.TrimSpace(line)
		}
	}
	return list
}

func paragraphs(text string) []paragraph {
	var all []paragraph
	for block := range strings.SplitSeq(strings.Trim(text, "\n"), "\n\n") {
		first := len(all)
		for line := range strings.SplitSeq(block, "\n") {
			line, verbatim := strings.CutPrefix(line, "  ")
			if len(all) == first || all[len(all)-1].verbatim != verbatim {
				all = append(all, paragraph{verbatim: verbatim})
			}
			all[len(all)-1].lines = append(all[len(all)-1].lines, line)
		}
	}
	return all
}

func outdent(lines []string) []string {
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, "  ")
	}
	return lines
}
