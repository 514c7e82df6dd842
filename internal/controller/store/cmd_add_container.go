package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// addContainers adds containers like a machine to the host that its placement
// names, or else each to a new host like it.
func (c AddMachines) addContainers(tx *tx, cloud domain.Cloud, like domain.Machine) (added Added, err error) {
	if err := tx.checkContainersPossible(cloud); err != nil {
		return added, err
	}
	like.Placement = placement.Directive{}
	container := domain.Machine{Base: like.Base, Constraints: like.Constraints.Only(domain.ContainerConstraints...)}
	host := domain.MachineKey{Model: c.Model, ID: domain.MachineID(c.Placement.Value)}
	if host.ID == "" {
		err = tx.checkRequest(cloud, like)
	} else if err = tx.checkHost(host); err == nil {
		err = tx.checkRequest(cloud, container)
	}
	if err != nil {
		return added, err
	}
	for range c.Count {
		if c.Placement.Value == "" {
			if added.Like, err = tx.addMachine(c.Model, "", like); err != nil {
				return added, err
			}
			host = added.Like.Key
			added.IDs = append(added.IDs, host.ID)
		}
		container.Cloud = domain.ContainerCloud(host)
		made, err := tx.addMachine(c.Model, host.ID, container)
		if err != nil {
			return added, err
		}
		added.IDs = append(added.IDs, made.Key.ID)
	}
	return added, nil
}

func (tx *tx) checkContainersPossible(cloud domain.Cloud) error {
	if cloud.Description.Traits.LocalProcesses {
		return domain.NotValidf("cannot add a container on cloud %q: its machines are processes, with no LXD of their own", cloud.Name)
	}
	binaries, err := tx.Binaries()
	name := domain.PluginBinary(domain.ContainerType)
	if err == nil && !slices.ContainsFunc(binaries, func(b domain.Binary) bool { return b.Name == name }) {
		return domain.NotValidf("cannot add a container: the cluster has no %s (add-plugin uploads one)", name)
	}
	return err
}

func (tx *tx) checkHost(key domain.MachineKey) error {
	host, err := tx.Machine(key)
	switch {
	case err != nil:
		return err
	case key.ID.IsContainer():
		return domain.NotValidf("cannot add a container to %s, which is one itself", key.ID)
	case host.Life != domain.Alive:
		return domain.Conflictf("cannot add a container to machine %s: it is being removed", key.ID)
	}
	return nil
}
