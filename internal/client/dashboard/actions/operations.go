package actions

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// The fields of an action's parameters are each one of these, followed by the parameter's name.
const (
	// TextPrefix is for a parameter that is text, whatever it looks like.
	TextPrefix = "text."
	// YAMLPrefix is for any other.
	YAMLPrefix = "yaml."
)

func planRunAction(_ context.Context, _ *command.Conn, f form) (Command, error) {
	units, err := f.targets("a unit")
	if err != nil {
		return Command{}, err
	}
	for _, unit := range units {
		// The command would take any other word for the action.
		if _, err := domain.ParseUnitTarget(unit); err != nil {
			return Command{}, err
		}
	}
	action := f.text("action")
	if action == "" {
		return Command{}, errors.New("choose an action; nothing was run")
	}
	planned := Command{Name: string(RunAction), Flags: []string{"--background"}, Arguments: append(units, action)}
	for _, field := range slices.Sorted(maps.Keys(f.Values)) {
		var name, value string
		if rest, isText := strings.CutPrefix(field, TextPrefix); isText && f.Get(field) != "" {
			name, value = rest, yamlText(f.lines(field))
		} else if rest, isYAML := strings.CutPrefix(field, YAMLPrefix); isYAML && f.text(field) != "" {
			// The first line keeps its indentation, by which the others are read.
			name, value = rest, f.lines(field)
			if !strings.Contains(f.text(field), "\n") {
				value = f.text(field)
			}
		} else {
			continue
		}
		if strings.ContainsAny(name, ".=") {
			// On a command line a dot nests, and "=" ends the name.
			return Command{}, errors.Errorf(`the parameter %.64q has "." or "=" in its name, so nothing was run; put it in a file, and use "muster run --params"`, name)
		}
		planned.Arguments = append(planned.Arguments, name+"="+value)
	}
	return planned, nil
}

func planResume(_ context.Context, _ *command.Conn, f form) (Command, error) {
	id, err := f.target("an operation")
	return Command{Name: string(ResumeOperation), Flags: f.switches("skip-failed"), Arguments: []string{id}}, err
}

func planCancel(_ context.Context, _ *command.Conn, f form) (Command, error) {
	id, err := f.target("an operation")
	return Command{Name: string(CancelOperation), Arguments: []string{id}, Destructive: true}, err
}
