package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// MaxMachinesAtOnce bounds one AddMachines, so that a mistyped count is refused.
const MaxMachinesAtOnce = 1000

// AddMachines records new machines.
type AddMachines struct {
	Model       domain.ModelUUID    `json:"model"`
	Count       int                 `json:"count"`
	Base        plugins.Base        `json:"base,omitzero"`
	Constraints constraints.Value   `json:"constraints,omitzero"`
	Placement   placement.Directive `json:"placement,omitzero"`
}

// Added is the machines that a command made, which differ only in their ids.
// Like is the record of one of them. IDs also lists containers, each after its host,
// which Like does not describe.
type Added struct {
	IDs  []domain.MachineID `json:"ids"`
	Like domain.Machine     `json:"like"`
}

func (c AddMachines) apply(tx *tx) (added Added, err error) {
	info, err := tx.openModel(c.Model)
	if err != nil {
		return added, err
	}
	switch {
	case c.Count < 1 || c.Count > MaxMachinesAtOnce:
		return added, domain.NotValidf("cannot add %d machines: the number must be from 1 to %d", c.Count, MaxMachinesAtOnce)
	case c.Count > 1 && c.Placement.NamesHost():
		return added, domain.NotValidf("cannot add %d machines on the one node %s", c.Count, c.Placement)
	case c.Placement.Kind == placement.Machine:
		return added, domain.NotValidf("cannot add a machine on machine %s; lxd:%[1]s would add a container there", c.Placement)
	}
	machine := domain.Machine{
		Cloud:       info.Model.Cloud,
		Base:        c.Base,
		Constraints: domain.Inherit(c.Constraints, info.Model.Constraints, c.Placement),
		Placement:   c.Placement,
	}
	if machine.Base == (plugins.Base{}) {
		machine.Base = info.Model.EffectiveConfig(info.Cluster).DefaultBase()
	}
	if c.Placement.Kind == placement.Container {
		return c.addContainers(tx, info.Cloud, machine)
	}
	if err := tx.checkRequest(info.Cloud, machine); err != nil {
		return added, err
	}
	for range c.Count {
		if added.Like, err = tx.addMachine(c.Model, "", machine); err != nil {
			return added, err
		}
		added.IDs = append(added.IDs, added.Like.Key.ID)
	}
	return added, nil
}

func (tx *tx) addMachine(model domain.ModelUUID, host domain.MachineID, machine domain.Machine) (domain.Machine, error) {
	id, err := tx.nextID(model, host)
	if err != nil {
		return machine, err
	}
	machine.Key, machine.Life, machine.Since = domain.MachineKey{Model: model, ID: id}, domain.Alive, tx.now
	return machine, tx.putMachine(machine)
}

// checkRequest refuses a machine that the cloud could never supply.
func (tx *tx) checkRequest(cloud domain.Cloud, machine domain.Machine) error {
	wanted := machine.Constraints.Plugin()
	switch machine.Placement.Kind {
	case placement.None:
	case placement.Zone:
		if !constraints.ZoneAllowed(plugins.Spec{Constraints: wanted}, machine.Placement.Value) {
			return domain.NotValidf("placement %s conflicts with constraint %s", machine.Placement, machine.Constraints.Only("zones"))
		}
	case placement.Host, placement.Instance:
		if !cloud.Description.NamedHosts {
			return domain.NotValidf("cannot place a machine on %s: cloud %q has no named hosts", machine.Placement, cloud.Name)
		}
	default:
		return domain.NotValidf("cannot place this machine on %s: name a zone or a host", machine.Placement)
	}
	if err := tx.checkMayPlace(cloud, machine); err != nil {
		return err
	}
	arches, err := tx.Arches()
	if err != nil {
		return err
	}
	if wanted.Arch != "" && !slices.Contains(arches, wanted.Arch) {
		return domain.NotValidf("muster has no agent for %s, only for %s", wanted.Arch, domain.JoinIDs(arches))
	}
	return cloud.CheckConstraints(machine.Constraints)
}
