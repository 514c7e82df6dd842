// Package actions carries out what the dashboard's buttons ask for. It turns a form into
// a command line, and runs that through the CLI, so there is no second way to change anything.
package actions

import (
	"context"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Name is that of the command that an action runs, but for Scale.
type Name string

// The actions.
const (
	AddMachine      Name = "add-machine"
	Retry           Name = "retry-provisioning"
	Reboot          Name = "reboot"
	RemoveMachine   Name = "remove-machine"
	Scale           Name = "scale"
	Configure       Name = "config"
	RemoveUnit      Name = "remove-unit"
	Resolve         Name = "resolved"
	RunAction       Name = "run"
	ResumeOperation Name = "resume-operation"
	CancelOperation Name = "cancel-operation"
)

// TargetField is the field of every form that names what to act on. It may be repeated,
// and each value may have several names, with spaces or commas between.
const TargetField = "target"

// previewField asks for a dry run first, where the action would not need one.
const previewField = "preview"

// Action is one of the things that the dashboard can do.
type Action struct {
	// Title heads its form, and Verb is on its button.
	Title, Verb string
	// plan only reads the cluster.
	plan func(ctx context.Context, conn *command.Conn, form form) (Command, error)
}

// Find returns the action of a name.
func Find(name Name) (Action, bool) {
	action, found := map[Name]Action{
		AddMachine:      {"Add machines", "Add", planAddMachine},
		Retry:           {"Retry provisioning", "Retry", planRetry},
		Reboot:          {"Reboot machines", "Reboot", planReboot},
		RemoveMachine:   {"Remove machines", "Remove", planRemoveMachine},
		Scale:           {"Scale an application", "Scale", planScale},
		Configure:       {"Configure an application", "Save", planConfigure},
		RemoveUnit:      {"Remove units", "Remove", planRemoveUnit},
		Resolve:         {"Resolve units", "Resolve", planResolve},
		RunAction:       {"Run an action", "Run", planRunAction},
		ResumeOperation: {"Resume an operation", "Resume", planResume},
		CancelOperation: {"Cancel an operation", "Cancel the operation", planCancel},
	}[name]
	return action, found
}

// Command is a command line, without its model.
type Command struct {
	Name string
	// Flags are each one word, and Arguments follow "--", so that nothing typed in a form can be taken for a flag.
	Flags, Arguments []string
	Input            string
	// Destructive means that the dry run is shown and agreed to first.
	Destructive bool
	// Prompts means that the command would ask for itself, unless given --no-prompt.
	Prompts bool
	// Unneeded, if set, says why there is nothing to run.
	Unneeded string
}

// args returns what the CLI is given. model is as -m takes it.
func (c Command) args(model string, dryRun bool) []string {
	args := append([]string{c.Name, "-m", model}, c.Flags...)
	if dryRun {
		args = append(args, "--dry-run")
	} else if c.Prompts {
		args = append(args, "--no-prompt")
	}
	return append(append(args, "--"), c.Arguments...)
}

// form is what the browser sent.
type form struct{ url.Values }

// check refuses bytes that are not text. Quoting would turn them into other characters.
func (f form) check() error {
	for field, values := range f.Values {
		if !utf8.ValidString(field + " " + strings.Join(values, " ")) {
			return errors.Errorf("the field %.64q is not UTF-8 text; nothing was changed", field)
		}
	}
	return nil
}

func (f form) text(field string) string { return strings.TrimSpace(f.Get(field)) }

// flags returns a flag for each of the fields that is filled in.
func (f form) flags(fields ...string) (flags []string) {
	for _, field := range fields {
		if value := f.text(field); value != "" {
			flags = append(flags, "--"+field+"="+value)
		}
	}
	return flags
}

// switches returns a flag for each of the boxes that is ticked.
func (f form) switches(fields ...string) (flags []string) {
	for _, field := range fields {
		if f.Has(field) {
			flags = append(flags, "--"+field)
		}
	}
	return flags
}

// Targets returns the names in a form's TargetField.
func Targets(values url.Values) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(values[TargetField], " "), ",", " "))
}

// targets is Targets, and an error if there is none. what is such as "a machine".
func (f form) targets(what string) ([]string, error) {
	targets := Targets(f.Values)
	if len(targets) == 0 {
		return nil, errors.Errorf("name %s; nothing was changed", what)
	}
	return targets, nil
}

// target is targets for an action that takes only one.
func (f form) target(what string) (string, error) {
	targets, err := f.targets(what)
	if err != nil {
		return "", err
	} else if len(targets) > 1 {
		return "", errors.Errorf("name %s, and only one; nothing was changed", what)
	}
	return targets[0], nil
}
