package store

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// StartMaintenance puts a controller in maintenance, or gives its maintenance
// a new length. The log orders two of these, so the second counts the first.
type StartMaintenance struct {
	Machine domain.MachineID `json:"machine"`
	For     time.Duration    `json:"for"`
	// Unreachable are the members that do not answer just now.
	Unreachable []domain.MemberID `json:"unreachable,omitempty"`
}

func (c StartMaintenance) apply(tx *tx) (Done, error) {
	if c.For < time.Second || c.For > domain.MaxMaintenance {
		return Done{}, domain.NotValidf("maintenance cannot last %s: give from 1s to %gh", c.For, domain.MaxMaintenance.Hours())
	}
	controllers, machine, err := tx.controller(c.Machine)
	switch {
	case err != nil:
		return Done{}, err
	case controllers.Cluster.Destroying:
		return Done{}, domain.Conflictf("the controller is being destroyed")
	case !machine.WantsRole():
		return Done{}, domain.Conflictf("machine %s is leaving the controllers", c.Machine)
	case controllers.StandsIn(machine):
		return Done{}, domain.Conflictf("machine %s has yet to take over from machine %s", c.Machine, machine.Controller.Replaces)
	case !machine.InMaintenance() && !controllers.Membership.Has(machine.Member()):
		return Done{}, domain.Conflictf("machine %s has yet to join the controllers", c.Machine)
	}
	down := func(member domain.MemberID) bool { return slices.Contains(c.Unreachable, member) }
	// More time for a controller that is down already costs no quorum.
	if !machine.InMaintenance() || !down(machine.Member()) {
		if err := controllers.CheckDispensable(machine, down); err != nil {
			return Done{}, err
		}
	}
	cleared := machine.InMaintenance() && machine.Controller.Maintenance.Clear
	machine.Controller.Maintenance = &domain.Maintenance{Stamp: tx.now, Left: c.For, Clear: cleared}
	return Done{}, tx.putMachine(machine.Machine)
}

// EndMaintenance ends a controller's maintenance, and reports whether it had any.
type EndMaintenance struct {
	Machine domain.MachineID `json:"machine"`
}

func (c EndMaintenance) apply(tx *tx) (bool, error) {
	_, machine, err := tx.controller(c.Machine)
	if err != nil || !machine.InMaintenance() {
		return false, err
	}
	machine.Controller.Maintenance = nil
	return true, tx.putMachine(machine.Machine)
}

// AdvanceMaintenance is the peergrouper's update to the maintenance that Stamp identifies.
type AdvanceMaintenance struct {
	Machine domain.MachineID `json:"machine"`
	Stamp   time.Time        `json:"stamp"`
	// Spent comes off the time left. With none left, the maintenance is over.
	Spent time.Duration `json:"spent,omitempty"`
	Clear bool          `json:"clear,omitempty"`
}

func (c AdvanceMaintenance) apply(tx *tx) (Done, error) {
	_, machine, err := tx.controller(c.Machine)
	if err != nil {
		return Done{}, err
	}
	maintenance := machine.Controller.Maintenance
	if maintenance == nil || !maintenance.Stamp.Equal(c.Stamp) {
		return Done{}, domain.Conflictf("the maintenance of machine %s has changed", c.Machine)
	}
	maintenance.Clear = maintenance.Clear || c.Clear
	if c.Spent > 0 {
		maintenance.Stamp, maintenance.Left = tx.now, maintenance.Left-c.Spent
	}
	if maintenance.Left <= 0 {
		machine.Controller.Maintenance = nil
	}
	return Done{}, tx.putMachine(machine.Machine)
}

// controller finds one of the controllers, and returns them all too.
func (tx *tx) controller(id domain.MachineID) (domain.Controllers, domain.Controller, error) {
	controllers, err := tx.Controllers()
	machine, found := controllers.ByID(id)
	if err != nil || found {
		return controllers, machine, err
	}
	if _, err := tx.Machine(domain.MachineKey{Model: controllers.Cluster.ControllerModel, ID: id}); err != nil {
		return controllers, machine, err
	}
	return controllers, machine, domain.NotValidf("machine %s is not a controller, so it needs no maintenance, and may go down at any time", id)
}
