package actions

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// planScale takes the number of units that is wanted, and not a difference, so that a repeat changes nothing.
func planScale(ctx context.Context, conn *command.Conn, f form) (Command, error) {
	name, err := f.target("an application")
	if err != nil {
		return Command{}, err
	}
	wanted, err := strconv.ParseUint(f.text("units"), 10, 16)
	if err != nil {
		return Command{}, errors.Errorf("the number of units must be a whole number from 0 to 65535, not %.32q", f.text("units"))
	}
	found, err := conn.ReadApplications(ctx, name)
	if err != nil {
		return Command{}, err
	} else if len(found) == 0 {
		return Command{}, errors.Errorf("application %q not found in model %q", name, conn.Model)
	}
	return scale(found[0], int(wanted), f), nil
}

// AliveUnits returns the units that count towards an application's scale.
func AliveUnits(application *musterv1.Application) []*musterv1.Unit {
	return lists.Filter(application.GetUnits(), func(unit *musterv1.Unit) bool { return describe.Life(unit.GetLife()) == "" })
}

// scale removes the newest units first, and the leader last.
func scale(application *musterv1.Application, wanted int, f form) Command {
	units := AliveUnits(application)
	switch missing := wanted - len(units); {
	case missing == 0:
		return Command{Unneeded: fmt.Sprintf("%s has that many units already; nothing changed", application.GetName())}
	case missing > 0:
		return Command{Name: "add-unit", Flags: append(f.flags("to"), fmt.Sprint("--num-units=", missing)), Arguments: []string{application.GetName()}}
	}
	staying := slices.Concat(lists.Filter(units, (*musterv1.Unit).GetLeader), lists.Filter(units, func(unit *musterv1.Unit) bool { return !unit.GetLeader() }))
	return removeUnits(lists.Map(staying[wanted:], (*musterv1.Unit).GetName), f)
}

func planRemoveUnit(_ context.Context, _ *command.Conn, f form) (Command, error) {
	units, err := f.targets("a unit")
	return removeUnits(units, f), err
}

func removeUnits(units []string, f form) Command {
	return Command{Name: string(RemoveUnit), Flags: f.switches("force", "destroy-storage"), Arguments: units, Destructive: true, Prompts: true}
}

// A hook that is skipped is never run, so that is agreed to first.
func planResolve(_ context.Context, _ *command.Conn, f form) (Command, error) {
	return Command{Name: string(Resolve), Flags: f.switches("all", "no-retry"), Arguments: Targets(f.Values), Destructive: f.Has("no-retry")}, nil
}

// The fields of the config form are each one of these, followed by an option's name.
const (
	ValuePrefix = "value."
	// ShownPrefix has the value that the page showed. Only what differs from that is set,
	// so the form undoes no change that someone else has made meanwhile.
	ShownPrefix = "shown."
	ResetPrefix = "reset."
)

// planConfigure passes the values as a file, in which one that starts with @ is not a path.
func planConfigure(_ context.Context, _ *command.Conn, f form) (Command, error) {
	application, err := f.target("an application")
	if err != nil {
		return Command{}, err
	}
	var changes string
	for _, field := range slices.Sorted(maps.Keys(f.Values)) {
		switch option, isValue := strings.CutPrefix(field, ValuePrefix); {
		case !isValue:
		case f.Has(ResetPrefix + option):
			changes += fmt.Sprintf("  %s: null\n", yamlText(option))
		case f.lines(field) != f.lines(ShownPrefix+option):
			changes += fmt.Sprintf("  %s: %s\n", yamlText(option), yamlText(f.lines(field)))
		}
	}
	if changes == "" {
		return Command{Unneeded: "no option was edited; nothing changed"}, nil
	}
	return Command{Name: string(Configure), Flags: []string{"--file=-"}, Arguments: []string{application}, Input: yamlText(application) + ":\n" + changes}, nil
}

// yamlText quotes UTF-8 text so that YAML reads it back exactly. Each of Go's escapes is also YAML's.
// JSON would leave bare some control characters, which YAML refuses or turns into spaces.
func yamlText(text string) string { return strconv.Quote(text) }

// lines returns a field as it was typed. A browser sends each line break as CRLF.
func (f form) lines(field string) string { return strings.ReplaceAll(f.Get(field), "\r\n", "\n") }
