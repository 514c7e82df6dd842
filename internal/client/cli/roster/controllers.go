package roster

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// CheckControllerModel refuses a -m that names a model with no controllers.
func CheckControllerModel(target *command.Target) error {
	if model := target.NamedModel(); model != "" && model != domain.ControllerModelName {
		return command.Usagef("controllers are in model %q, not %q", domain.ControllerModelName, model)
	}
	return nil
}

// ReadControllerModel is Read for a command whose ids can only be of the controller
// model. It refuses an id that the current model has too, since the operator may
// well mean that machine. -m controller settles the question.
func ReadControllerModel(ctx context.Context, conn *command.Conn, ids ...string) (Roster, error) {
	if len(ids) == 0 {
		return Roster{}, nil
	}
	home, err := Read(ctx, conn, domain.ControllerModelName, ids...)
	if err != nil || conn.Model == domain.ControllerModelName {
		return home, err
	}
	current, err := Read(ctx, conn, conn.Model, ids...)
	switch {
	case errors.Is(err, errors.NotFound), current.isControllerModel:
		return home, nil
	case err != nil:
		return home, err
	}
	for _, id := range ids {
		switch {
		case current.Machine(id) == nil:
		case home.Machine(id) == nil:
			return home, errors.Errorf("%s is not in model %s, and this command acts only on that model's machines; nothing was changed", current.Titled(id), home.Model)
		default:
			return home, errors.Errorf(`%q is ambiguous: it could be %s or %s; nothing was changed. This command acts only on the second: if you mean that one, add "-m %s"`,
				id, current.Titled(id), home.Titled(id), home.Model)
		}
	}
	return home, nil
}
