package machinecmd

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

// checkControllerModel refuses a -m that names a model with no controllers.
func checkControllerModel(target *command.Target) error {
	if model := target.NamedModel(); model != "" && model != domain.ControllerModelName {
		return command.Usagef("controllers are in model %q, not %q", domain.ControllerModelName, model)
	}
	return nil
}

// selectInControllerModel is readControllerModel for selectors, each of which must mean one machine.
func selectInControllerModel(ctx context.Context, conn *command.Conn, selectors ...string) (_ describe.Machines, ids []string, _ error) {
	if _, err := readControllerModel(ctx, conn, lists.Filter(selectors, command.IsMachineID)...); err != nil || len(selectors) == 0 {
		return describe.Machines{}, nil, err
	}
	home := *conn
	home.Model = domain.ControllerModelName
	for _, text := range selectors {
		id, err := home.SelectMachine(ctx, text)
		if err != nil {
			return describe.Machines{}, nil, err
		}
		ids = append(ids, id)
		if conn.Model == home.Model || command.IsMachineID(text) {
			continue
		}
		if _, err := conn.SelectMachines(ctx, []string{text}); err == nil {
			return describe.Machines{}, nil, errors.Errorf(`%q matches machines of both model %q and model %q; nothing was changed. `+
				`This command acts only on the second: if you mean that one, add "-m %[3]s"`, text, conn.Model, home.Model)
		}
	}
	machines, err := describe.ReadMachines(ctx, conn, home.Model, ids...)
	return machines, ids, err
}

// readControllerModel looks up machines for a command whose ids can only be of the controller
// model. It refuses an id that the current model has too, since the operator may
// well mean that machine. -m controller settles the question.
func readControllerModel(ctx context.Context, conn *command.Conn, ids ...string) (describe.Machines, error) {
	if len(ids) == 0 {
		return describe.Machines{}, nil
	}
	home, err := describe.ReadMachines(ctx, conn, domain.ControllerModelName, ids...)
	if err != nil || conn.Model == domain.ControllerModelName {
		return home, err
	}
	current, err := describe.ReadMachines(ctx, conn, conn.Model, ids...)
	switch {
	case errors.Is(err, errors.NotFound), current.IsControllerModel:
		return home, nil
	case err != nil:
		return home, err
	}
	for _, id := range ids {
		switch {
		case current.Get(id) == nil:
		case home.Get(id) == nil:
			return home, errors.Errorf("%s is not in model %s, and this command acts only on that model's machines; nothing was changed", current.Name(id), home.Model)
		default:
			return home, errors.Errorf(`%q is ambiguous: it could be %s or %s; nothing was changed. This command acts only on the second: if you mean that one, add "-m %s"`,
				id, current.Name(id), home.Name(id), home.Model)
		}
	}
	return home, nil
}
