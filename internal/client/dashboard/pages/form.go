package pages

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

// applicationField names the application whose actions the form lists.
const applicationField = "application"

// control is the kind of a form's field.
type control string

const (
	lineControl   control = "line"
	numberControl control = "number"
	// textControl takes several lines. A line would drop the breaks of what is pasted into it.
	textControl   control = "text"
	boxControl    control = "box"
	choiceControl control = "choice"
	hiddenControl control = "hidden"
)

type field struct {
	Control                  control
	Name, Label, Hint, Value string
	// Example is shown while it is empty.
	Example  string
	Required bool
	Choices  []string
	// Reset, for an option that has been set, is the box that returns it to its default.
	Reset *field
}

type form struct {
	Title, Verb, Intro string
	URL, Back          string
	// Choices are the actions of a charm.
	Choices []link
	Fields  []field
	// Instead, if set, says why there is nothing to send.
	Instead *message
	// Asks means that the dry run comes next, and Previews that it may be asked for.
	Asks, Previews bool
}

func formPage(v *view, m Model) Page {
	name := actions.Name(v.PathValue("action"))
	action, exists := actions.Find(name)
	switch {
	case !exists:
		return notFound("There is no such action", "Check the address, or start from the model's page.")
	case !m.MayWrite:
		page := notFound("You may not change this model", "Ask one of its admins for write access.")
		page.Status = http.StatusForbidden
		return page
	}
	return Page{template: "form", Title: action.Title, Content: v.form(m, name, v.URL.Query())}
}

// form returns an action's form, with these values filled in.
func (v *view) form(m Model, name actions.Name, values url.Values) form {
	action, _ := actions.Find(name)
	f := form{Title: action.Title, Verb: action.Verb, URL: m.Form(name), Back: m.after(name, values, "")}
	targets := strings.Join(actions.Targets(values), " ")
	aim := func(label, hint string) field {
		return field{Control: lineControl, Name: actions.TargetField, Label: label, Hint: hint, Value: targets, Required: true}
	}
	line := func(name, label, example, hint string) field {
		return field{Control: lineControl, Name: name, Label: label, Example: example, Hint: hint, Value: values.Get(name)}
	}
	number := func(name, label, otherwise string) field {
		return field{Control: numberControl, Name: name, Label: label, Value: cmp.Or(values.Get(name), otherwise)}
	}
	box := func(name, label string) field {
		return field{Control: boxControl, Name: name, Label: label, Value: values.Get(name)}
	}
	machines := aim("Machines", strings.ReplaceAll(command.SelectorHelp, "\n", " "))
	const constraintsExample = "cores=8 mem=16G tags=compute"

	switch name {
	case actions.AddMachine:
		f.Previews, f.Fields = true, []field{
			number("count", "How many", "1"),
			line("constraints", "Constraints", constraintsExample, "These override the model's, key by key."),
			line("placement", "Placement", "zone=az1", "A zone, a node, or lxd:3 for a container on machine 3."),
			line("base", "Base", "ubuntu@24.04", ""),
			line("label", "Label", "web", ""),
		}
	case actions.Retry:
		f.Asks, f.Fields = true, []field{
			machines, line("constraints", "Constraints", constraintsExample, "These override each machine's own."), line("to", "Placement", "zone=az2", ""),
		}
	case actions.Reboot:
		f.Asks, f.Fields = true, []field{
			machines, number("batch", "How many at a time", ""), box("by-zone", "Take one zone at a time"),
			line("before", "Run first", "systemctl stop web", "A shell command for each machine, such as one that drains it."),
			line("check", "Check afterwards", "curl -fs localhost", "A shell command that must succeed. If it fails, the operation stops."),
		}
	case actions.RemoveMachine:
		f.Asks, f.Fields = true, []field{
			machines, box("force", "Do not wait for the agents, and remove the machines' units and containers too"),
			box("keep-instance", "Leave the instances running"), box("release", "Release adopted nodes too, with whatever is on them"),
		}
	case actions.RemoveUnit:
		f.Asks, f.Fields = true, []field{
			aim("Units", ""), box("force", "Do not wait for hooks that fail or hang"), box("destroy-storage", "Delete the units' storage from machines that stay"),
		}
	case actions.Resolve:
		f.Fields = []field{aim("Units", ""), box("no-retry", "Count the failed hook as done, and do not run it again")}
	case actions.ResumeOperation:
		f.Fields = []field{aim("Operation", ""), box("skip-failed", "Leave the machines that failed as they are")}
	case actions.CancelOperation:
		f.Asks, f.Fields = true, []field{aim("Operation", "")}
	case actions.Scale:
		if application := v.formApplication(&f, m, targets); application != nil {
			present := len(actions.AliveUnits(application))
			f.Title, f.Intro = "Scale "+targets, fmt.Sprintf("It has %s. With fewer, the newest go first and the leader last, after a dry run.", count(present, "unit"))
			f.Fields = []field{
				{Control: hiddenControl, Name: actions.TargetField, Value: targets}, number("units", "Units", strconv.Itoa(present)),
				line("to", "Placement of new units", "3,zone=az1", "Without one, each gets a new machine."),
				box("destroy-storage", "Delete removed units' storage from machines that stay"),
			}
		}
	case actions.Configure:
		if v.formApplication(&f, m, targets) != nil {
			v.addOptions(&f, m, domain.ApplicationName(targets), values)
		}
	case actions.RunAction:
		if application := v.formApplication(&f, m, values.Get(applicationField)); application != nil {
			v.addParameters(&f, m, application, values)
		}
	}
	return f
}

// formApplication returns the application that a form is about, or else has the form say why not.
func (v *view) formApplication(f *form, m Model, name string) *musterv1.Application {
	status := live.Ask(v.Viewer, live.Status(m.Name))
	application := findApplication(status.Value, name)
	if f.Instead = missing("the application", status); f.Instead == nil && application == nil {
		f.Instead = new(noApplication(name).Content.(message))
	}
	return application
}
