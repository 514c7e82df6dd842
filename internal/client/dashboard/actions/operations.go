package actions

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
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
	action := f.text("action")
	if action == "" {
		return Command{}, errors.New("choose an action; nothing was run")
	}
	planned := Command{Name: string(RunAction), Flags: []string{"--background"}, Arguments: append(units, action)}
	for _, field := range slices.Sorted(maps.Keys(f.Values)) {
		if name, isText := strings.CutPrefix(field, TextPrefix); isText && f.Get(field) != "" {
			quoted, err := json.Marshal(f.lines(field))
			if err != nil {
				return Command{}, err
			}
			planned.Arguments = append(planned.Arguments, name+"="+string(quoted))
		} else if name, isYAML := strings.CutPrefix(field, YAMLPrefix); isYAML && f.text(field) != "" {
			planned.Arguments = append(planned.Arguments, name+"="+strings.TrimSpace(f.lines(field)))
		}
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
