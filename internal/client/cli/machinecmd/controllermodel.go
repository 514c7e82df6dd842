package machinecmd

import (
	"context"

	"github.com/juju/errors"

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
