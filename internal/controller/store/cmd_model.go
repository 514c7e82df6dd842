package store

import (
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// AddModel makes an empty model in the controller's cloud.
type AddModel struct {
	UUID domain.ModelUUID `json:"uuid"`
	Name string           `json:"name"`
	// Config has been validated already.
	Config config.Values `json:"config,omitempty"`
}

func (c AddModel) apply(tx *tx) (model domain.Model, err error) {
	checkName := domain.CheckModelName
	if !tx.atFormat(2) {
		checkName = domain.CheckModelNameOfFormat1
	}
	if err := checkName(c.Name); err != nil {
		return model, err
	}
	cluster, err := tx.Cluster()
	if err != nil {
		return model, err
	}
	controllerModel, err := tx.openModel(cluster.ControllerModel)
	if err != nil {
		return model, err
	}
	switch taken, err := tx.FindModel(c.Name); {
	case err == nil && taken.Life == domain.Alive:
		return model, domain.Conflictf("model %q exists already", c.Name)
	case err == nil:
		return model, domain.Conflictf("model %q is still being destroyed; use the name again once it has gone", c.Name)
	case !domain.IsNotFound(err):
		return model, err
	}
	if err := controllerModel.Cloud.CheckSpaces(c.Config.DefaultSpace()); err != nil {
		return model, err
	}
	model = domain.Model{UUID: c.UUID, Name: c.Name, Life: domain.Alive, Cloud: controllerModel.Model.Cloud, Config: c.Config}
	model.KeyOwners = tx.ownersIn(model.Config, defaultKeys(cluster), tx.origin.User)
	return model, tx.putModel(model)
}

// DestroyModel closes a model to new machines, and removes its applications and machines.
type DestroyModel struct {
	Model domain.ModelUUID `json:"model"`
	Force bool             `json:"force,omitempty"`
}

func (c DestroyModel) apply(tx *tx) ([]Removal, error) {
	info, err := tx.ModelContext(c.Model)
	if err != nil {
		return nil, err
	}
	if c.Model == info.Cluster.ControllerModel {
		return nil, domain.Conflictf("model %q holds the controllers; destroy-controller removes it", info.Model.Name)
	}
	info.Model.Life = domain.Dying
	if err := tx.putModel(info.Model); err != nil {
		return nil, err
	}
	applications, err := tx.Applications(c.Model)
	if err != nil {
		return nil, err
	}
	// Force takes the units with their machines, so that the removals name them.
	if err := tx.removeApplications(applications, false); err != nil {
		return nil, err
	}
	machines, err := tx.Machines(c.Model)
	if err != nil || len(machines) == 0 {
		return nil, err
	}
	return RemoveMachines{Model: c.Model, IDs: idsOf(machines), Force: c.Force}.apply(tx)
}

// ReapModel deletes a dying model that has no machines left, and so no units or applications. Claims that are
// still in doubt stay, and the provisioner keeps looking them up.
type ReapModel struct {
	Model domain.ModelUUID `json:"model"`
}

const drainedModel = `record ->> '$.life' = 'dying' AND NOT EXISTS (SELECT 1 FROM machine WHERE machine.model = model.uuid)`

func (c ReapModel) apply(tx *tx) (Done, error) {
	drained, err := tx.exists(`SELECT 1 FROM model WHERE uuid = ? AND `+drainedModel, c.Model)
	if err != nil {
		return Done{}, err
	}
	if !drained {
		return Done{}, domain.Conflictf("model %q is not both dying and empty", c.Model)
	}
	if err := tx.deleteGrantsOn(c.Model); err != nil {
		return Done{}, err
	}
	tx.noteChange(Settings())
	return Done{}, tx.exec(`DELETE FROM model WHERE uuid = ?`, c.Model)
}

// DrainedModels returns the dying models that have no machines left.
func (r Reader) DrainedModels() ([]domain.Model, error) {
	return records[domain.Model](r, `SELECT record FROM model WHERE `+drainedModel+` ORDER BY name`)
}
