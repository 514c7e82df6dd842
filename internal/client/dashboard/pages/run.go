package pages

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

// ranParameter names the run that has led to a page.
const ranParameter = "ran"

// RunPath is that of a run's page.
func RunPath(id actions.RunID) string { return "/runs/" + string(id) }

// transcript is a command, and what it printed.
type transcript struct {
	Command, Output string
	// Dismiss leads to the page without it.
	Dismiss string
}

type runView struct {
	transcript
	Title string
	Stage actions.Stage
	// These are set while it asks.
	Verb, URL, Offer string
	Danger, Changed  bool
	// Form has what was sent, so that it can be changed.
	Form form
}

func runPage(v *view) Page {
	run, found := v.Runner.Find(actions.RunID(v.PathValue("run")))
	if !found {
		return notFound("This dashboard does not know that command", "It may have been restarted since. The audit log has every change that was made.")
	}
	return v.inModel(run.Model, "", func(v *view, m Model) Page {
		if run.Stage == actions.Done {
			return Page{Redirect: m.after(run.Action, run.Form, run.Output) + "?" + ranParameter + "=" + string(run.ID), template: "message", Content: message{}}
		}
		// Most commands are over at once, and the page that follows is then the first to be seen.
		v.Viewer.Waiting = v.Viewer.Waiting || run.Stage == actions.Queued || run.Stage == actions.Working
		action, _ := actions.Find(run.Action)
		content := runView{
			transcript: transcriptOf(run), Stage: run.Stage, Verb: action.Verb, URL: RunPath(run.ID), Offer: run.Offer(),
			Danger: run.Command.Destructive, Changed: run.Changed, Form: v.form(m, run.Action, run.Form),
		}
		content.Title = content.Form.Title
		return Page{template: "run", Title: content.Title, Content: content}
	})
}

var startedOperation = regexp.MustCompile(`[Oo]peration (\d+)`)

// after returns the page on which to see what an action has done. output is "" if it has not been run.
func (m Model) after(action actions.Name, values url.Values, output string) string {
	first := strings.Join(actions.Targets(values), " ")
	if started := startedOperation.FindStringSubmatch(output); started != nil && (action == actions.Reboot || action == actions.RunAction) {
		return m.operation(started[1]).URL
	}
	_, notUnit := domain.ParseUnitName(first)
	_, notMachine := domain.ParseMachineID(first)
	switch action {
	case actions.ResumeOperation, actions.CancelOperation:
		if first != "" {
			return m.operation(first).URL
		}
		return m.path(operationsTab)
	case actions.Scale, actions.Configure:
		if first != "" {
			return m.application(first).URL
		}
		return m.path(applicationsTab)
	case actions.Resolve, actions.RemoveUnit, actions.RunAction:
		if notUnit == nil && (action != actions.RemoveUnit || output == "") {
			return m.unit(first).URL
		}
		return m.path(applicationsTab)
	}
	if notMachine == nil && (action != actions.RemoveMachine || output == "") {
		return m.machine(first).URL
	}
	return m.Path()
}

// justRan returns the run that the URL names, if it is done.
func (v *view) justRan() *transcript {
	run, _ := v.Runner.Find(actions.RunID(v.parameter(ranParameter)))
	if run.Stage != actions.Done {
		return nil
	}
	done := transcriptOf(run)
	done.Dismiss = v.with()
	return &done
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// transcriptOf writes the command as it would be typed into a shell.
func transcriptOf(run actions.Run) transcript {
	result := transcript{Output: strings.TrimSuffix(run.Output, "\n")}
	if len(run.Args) == 0 {
		return result
	}
	needsDashes := strings.Contains(" "+strings.Join(run.Command.Arguments, " "), " -")
	words := lists.Map(lists.Filter(run.Args, func(arg string) bool { return arg != "--" || needsDashes }), func(arg string) string {
		if plainWord.MatchString(arg) {
			return arg
		}
		return userdata.Quote(arg)
	})
	result.Command = "muster " + strings.Join(words, " ")
	if input := run.Command.Input; input != "" {
		// A line of YAML's own is indented, or has a colon.
		result.Command += " <<'END'\n" + input + "END"
	}
	return result
}
