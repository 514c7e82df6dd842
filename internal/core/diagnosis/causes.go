package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// smallestGroup is the fewest findings that are shown as one.
	smallestGroup = 3
	// mostWordings is how many different messages are shown for one next step. Messages that name a node all differ.
	mostWordings = 5
	// mostCauses is how many findings of one check and severity are shown.
	mostCauses = 25
)

// Cause is one finding that stands for several.
type Cause struct {
	Finding
	// Members is empty if the finding only counts the causes that were left out.
	Members []Finding
}

// ByCause returns the findings with the worst first, and with those that have one cause as one. Its length does not grow with the fleet.
func ByCause(findings []Finding) (causes []Cause) {
	rank := []Severity{Problem, Warning, OK}
	findings = slices.SortedStableFunc(slices.Values(findings), func(a, b Finding) int {
		return cmp.Compare(slices.Index(rank, a.Severity), slices.Index(rank, b.Severity))
	})
	for _, ofCheck := range alike.Group(findings, 1, func(f Finding) string { return fmt.Sprintln(f.Check, f.Severity) }) {
		var groups [][]Finding
		for _, ofStep := range alike.Group(ofCheck, 1, func(f Finding) string { return f.gist(f.NextStep) }) {
			for _, group := range byWording(ofStep) {
				if len(group) < smallestGroup {
					groups = slices.AppendSeq(groups, slices.Chunk(group, 1))
				} else {
					groups = append(groups, group)
				}
			}
		}
		for _, group := range groups[:min(len(groups), mostCauses)] {
			causes = append(causes, Cause{Finding: merge(group), Members: group})
		}
		if len(groups) > mostCauses {
			more := fmt.Sprintf("and %d more findings", len(slices.Concat(groups[mostCauses:]...)))
			causes = append(causes, Cause{Finding: Finding{Check: ofCheck[0].Check, Severity: ofCheck[0].Severity, Message: more}})
		}
	}
	return causes
}

// byWording returns the largest groups of like messages, and then all the rest as one.
func byWording(findings []Finding) [][]Finding {
	groups := alike.Group(findings, 1, func(f Finding) string { return f.gist(f.Message) })
	if len(groups) <= mostWordings {
		return groups
	}
	slices.SortStableFunc(groups, func(a, b []Finding) int { return cmp.Compare(len(b), len(a)) })
	shared := slices.IndexFunc(groups[:mostWordings], func(group []Finding) bool { return len(group) == 1 })
	if shared < 0 {
		shared = mostWordings
	}
	return append(groups[:shared:shared], slices.Concat(groups[shared:]...))
}

// parts splits a subject such as "machine 3 of model shop".
func (f Finding) parts() (noun, name, rest string) {
	noun, rest, _ = strings.Cut(f.Subject, " ")
	name, rest, _ = strings.Cut(rest, " ")
	return noun, name, rest
}

// About returns what kind of thing a finding is about, such as "machine", with its name and its model's.
func (f Finding) About() (noun, name, model string) {
	noun, name, rest := f.parts()
	return noun, name, cmp.Or(strings.TrimPrefix(rest, "of model "), domain.ControllerModelName)
}

func (f Finding) gist(text string) string {
	noun, name, rest := f.parts()
	return fmt.Sprintln(noun, rest, alike.Gist(text, name))
}

// merge uses the first of a group as the example, where they differ.
func merge(group []Finding) Finding {
	merged := group[0]
	noun, name, rest := merged.parts()
	if len(group) == 1 || name == "" {
		return merged
	}
	names := lists.Map(group, func(f Finding) string {
		_, name, _ := f.parts()
		return name
	})
	if slices.ContainsFunc(group, func(f Finding) bool { return f.Message != merged.Message }) {
		merged.Message = fmt.Sprintf("such as %s %s: %s", noun, name, merged.Message)
	}
	if slices.ContainsFunc(group, func(f Finding) bool { return f.NextStep != merged.NextStep }) {
		merged.NextStep += "; likewise for the others"
	}
	merged.Subject = strings.TrimSpace(fmt.Sprintf("%d %ss (%s) %s", len(group), noun, alike.List(names), rest))
	return merged
}
