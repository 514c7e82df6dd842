package pages

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/core/diagnosis"
)

// This file finds the commands in muster's own advice, so that they can be copied or made into buttons.

var quotedCommand = regexp.MustCompile(`"(musterd? [^"]+)"`)

// phrase is a part of some advice: plain text, or a command.
type phrase struct{ Text, Command string }

// phrases splits advice. It is never given text from a cloud or a charm, which could then pass a command off as muster's.
func (v *view) phrases(advice string) (phrases []phrase) {
	end := 0
	for _, match := range quotedCommand.FindAllStringSubmatchIndex(advice, -1) {
		phrases = append(phrases, phrase{Text: advice[end:match[0]]}, phrase{Command: v.aimed(advice[match[2]:match[3]])})
		end = match[1]
	}
	if end < len(advice) {
		phrases = append(phrases, phrase{Text: advice[end:]})
	}
	return phrases
}

// aimed names the dashboard's controller in a command, since a shell's current one may be another.
func (v *view) aimed(line string) string {
	words := strings.Split(line, " ")
	switch flag := slices.Index(words, "-m"); {
	case words[0] != "muster", slices.Contains(words, "-c"):
	case flag >= 0 && flag+1 < len(words):
		words[flag+1] = v.Controller + ":" + words[flag+1]
	case v.TakesController(words[1]):
		words = slices.Insert(words, 2, "-c", v.Controller)
	}
	return strings.Join(words, " ")
}

// remedy is a command in a finding's next step that the dashboard can run.
type remedy struct {
	action  actions.Name
	model   string
	flags   string
	targets []string
}

var remedyNouns = map[actions.Name]string{
	actions.Retry: "machine", actions.Reboot: "machine", actions.RemoveMachine: "machine",
	actions.Resolve: "unit", actions.RemoveUnit: "unit",
	actions.ResumeOperation: "operation", actions.CancelOperation: "operation",
}

// remedies returns the commands of some findings' next steps. Those that differ only in their targets become one.
func remedies(findings []diagnosis.Finding) (all []remedy) {
	for _, finding := range findings {
		for _, match := range quotedCommand.FindAllStringSubmatch(finding.NextStep, -1) {
			found, usable := parseRemedy(match[1])
			if !usable {
				continue
			}
			i := slices.IndexFunc(all, func(r remedy) bool {
				// The commands for operations take only one.
				return remedyNouns[r.action] != "operation" && r.action == found.action && r.model == found.model && r.flags == found.flags
			})
			if i < 0 {
				all = append(all, found)
			} else {
				all[i].targets = append(all[i].targets, found.targets...)
			}
		}
	}
	return slices.DeleteFunc(all, remedy.removesMany)
}

// parseRemedy reads a line such as "muster resolved --no-retry -m shop web/0".
func parseRemedy(line string) (found remedy, usable bool) {
	words := strings.Fields(line)
	if len(words) < 2 {
		return remedy{}, false
	}
	found.action = actions.Name(words[1])
	for i := 2; i < len(words); i++ {
		switch word := words[i]; {
		case word == "-m" && i+1 < len(words):
			found.model = words[i+1]
			i++
		case slices.Contains([]string{"--all", "--force", "--no-retry"}, word):
			found.flags += " " + word
		case strings.HasPrefix(word, "-"):
			// A button must not leave out a flag.
			return remedy{}, false
		default:
			found.targets = append(found.targets, word)
		}
	}
	return found, remedyNouns[found.action] != "" && found.model != ""
}

func (v *view) remedyButtons(findings []diagnosis.Finding) (buttons []button) {
	for _, r := range remedies(findings) {
		m, _ := v.model(r.model)
		fields := url.Values{actions.TargetField: {strings.Join(r.targets, " ")}}
		for flag := range strings.FieldsSeq(r.flags) {
			fields.Set(strings.TrimPrefix(flag, "--"), "on")
		}
		buttons = append(buttons, m.offer(m.sends(r.label(), r.action, fields))...)
	}
	return buttons
}

// removesMany is for a remedy that gets no button. What strikes many at once is more likely an outage than their own fault.
func (r remedy) removesMany() bool {
	const mostRemoved = 10
	return (r.action == actions.RemoveMachine || r.action == actions.RemoveUnit) && len(r.targets) > mostRemoved
}

func (r remedy) label() string {
	action, _ := actions.Find(r.action)
	verb, _, _ := strings.Cut(action.Verb, " ")
	noun := remedyNouns[r.action]
	switch {
	case strings.Contains(r.flags, "--no-retry"):
		verb = "Skip the hook of"
	case strings.Contains(r.flags, "--force"):
		verb = "Force the removal of"
	}
	switch len(r.targets) {
	case 0:
		return verb + " every " + noun
	case 1:
		return verb + " " + noun + " " + r.targets[0]
	default:
		return verb + " " + count(len(r.targets), noun)
	}
}
