package teardown

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/domain"
)

const modelNamesRecord = "model-names"

// ModelNames gives the names of models, which a mark knows only by UUID.
type ModelNames map[domain.ModelUUID]string

// SaveModelNames adds to the names that this client has seen, so that
// kill-controller can show them when no controller answers.
func SaveModelNames(store *clientstore.Store, controller string, names ModelNames) error {
	saved, err := readModelNames(store, controller)
	if err != nil {
		return err
	}
	all := maps.Clone(saved)
	maps.Copy(all, names)
	if maps.Equal(all, saved) {
		return nil
	}
	return store.WriteRecord(controller, modelNamesRecord, all)
}

func readModelNames(store *clientstore.Store, controller string) (ModelNames, error) {
	names := ModelNames{}
	if err := store.ReadRecord(controller, modelNamesRecord, &names); !errors.Is(err, errors.NotFound) {
		return names, err
	}
	return names, nil
}

// FullName names a machine with its model, which is given by the start of its
// UUID if this client has never seen its name.
func (r Resources) FullName(machine domain.MachineKey) string {
	model := cmp.Or(r.ModelNames[machine.Model], fmt.Sprintf("%.8s", machine.Model))
	if machine.Model == r.ControllerModel {
		model = domain.ControllerModelName
	}
	return fmt.Sprintf("machine %s of model %s", machine.ID, model)
}

// Subject is FullName, but leaves out the controller model.
func (r Resources) Subject(machine domain.MachineKey) string {
	if machine.Model == r.ControllerModel {
		return "machine " + string(machine.ID)
	}
	return r.FullName(machine)
}
