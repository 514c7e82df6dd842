package store

import (
	stderrors "errors"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// NoteControllers replaces what the peergrouper has to say of each controller.
type NoteControllers struct {
	Notes map[domain.MachineID]string `json:"notes"`
}

func (c NoteControllers) apply(tx *tx) (Done, error) {
	controllers, err := tx.Controllers()
	if err != nil {
		return Done{}, err
	}
	for _, machine := range controllers.Machines {
		if note := c.Notes[machine.Key.ID]; note != machine.Controller.Note {
			machine.Controller.Note = note
			if err := tx.putMachine(machine.Machine); err != nil {
				return Done{}, err
			}
		}
	}
	return Done{}, nil
}

// HasSpares reports whether a cluster's cloud can supply a machine that nobody has named.
func (r Reader) HasSpares(cluster domain.Cluster) (bool, error) {
	info, err := r.ModelContext(cluster.ControllerModel)
	return !info.Cloud.Description.Traits.EnrolledHosts, err
}

// OrderReplacement records one machine to replace an unreachable controller.
type OrderReplacement struct {
	For domain.MachineID `json:"for"`
}

func (c OrderReplacement) apply(tx *tx) (domain.MachineID, error) {
	controllers, err := tx.Controllers()
	if err != nil {
		return "", err
	}
	info, err := tx.openModel(controllers.Cluster.ControllerModel)
	if err != nil {
		return "", err
	}
	original, found := controllers.ByID(c.For)
	if !found || !controllers.Replaceable(original) {
		return "", domain.Conflictf("machine %s is not to be replaced", c.For)
	}
	if spare, reused, err := tx.reuseSpare(controllers.Cluster, original); reused || err != nil {
		return spare, err
	}
	added, err := tx.addController(info, controllers.Wanted()[0].Machine, constraints.Value{}, placement.Directive{}, domain.Role{Replaces: c.For})
	return added.Key.ID, err
}

// reuseSpare makes a replacement again of the machine that a cancelled replacement
// left behind, unless it has been removed or put to other use.
func (tx *tx) reuseSpare(cluster domain.Cluster, original domain.Controller) (id domain.MachineID, reused bool, err error) {
	if original.Controller.Spare == "" {
		return "", false, nil
	}
	key := domain.MachineKey{Model: cluster.ControllerModel, ID: original.Controller.Spare}
	record, err := tx.Provisioning(key)
	if err != nil {
		return "", false, err
	}
	hasContainers, err := tx.HostsContainers(key)
	if err != nil {
		return "", false, err
	}
	hasUnits, err := tx.HasUnits(key)
	attempt, _ := record.Current()
	spare := record.Machine
	gone := spare == nil || spare.Life != domain.Alive || attempt.Lost
	inUse := spare != nil && (hasContainers || hasUnits || spare.WantsRole() || spare.Label != "" || spare.Reprovisioning != nil)
	switch {
	case err != nil, gone, inUse:
		return "", false, err
	case spare.Controller != nil:
		return "", false, domain.Conflictf("machine %s has yet to leave the controllers", key.ID)
	default:
		spare.Controller = &domain.Role{Replaces: original.Key.ID}
		return key.ID, true, tx.putMachine(*spare)
	}
}

// SettleReplacement completes or cancels a replacement. Neither way
// releases a machine that has ever started, that has units, or that is locked.
type SettleReplacement struct {
	Replacement domain.MachineID `json:"replacement"`
	// TakeOver retires the original. Otherwise the replacement is cancelled.
	TakeOver bool `json:"take-over,omitempty"`
}

func (c SettleReplacement) apply(tx *tx) (Done, error) {
	controllers, err := tx.Controllers()
	if err != nil {
		return Done{}, err
	}
	replacement, found := controllers.ByID(c.Replacement)
	if !found || !replacement.WantsRole() || !controllers.StandsIn(replacement) {
		return Done{}, domain.Conflictf("machine %s is not standing in for a controller", c.Replacement)
	}
	original, _ := controllers.ByID(replacement.Controller.Replaces)
	units, err := tx.unitsWithin(replacement.Key)
	if err != nil {
		return Done{}, err
	}
	locked, err := tx.lockedWithin(replacement.Key)
	if err != nil {
		return Done{}, err
	}
	switch {
	case c.TakeOver:
		if original.InMaintenance() {
			return Done{}, domain.Conflictf("machine %s is in maintenance", original.Key.ID)
		}
		original.Controller.Retired, replacement.Controller.Replaces = true, ""
	case replacement.EverStarted(), len(units) > 0, len(locked) > 0:
		replacement.Controller.Retired, original.Controller.Spare = true, replacement.Key.ID
	default:
		replacement.Life = domain.Dying
	}
	return Done{}, stderrors.Join(tx.putMachine(original.Machine), tx.putMachine(replacement.Machine))
}
