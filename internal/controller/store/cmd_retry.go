package store

import (
	stderrors "errors"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// RetryProvisioning has a new attempt made at once, for each machine that allows it.
type RetryProvisioning struct {
	Model domain.ModelUUID   `json:"model"`
	IDs   []domain.MachineID `json:"ids,omitempty"`
	// All means every machine that has failed or is waiting.
	All         bool                `json:"all,omitempty"`
	Constraints constraints.Value   `json:"constraints,omitzero"`
	Placement   placement.Directive `json:"placement,omitzero"`
}

// Retry is the answer for one machine.
type Retry struct {
	ID domain.MachineID `json:"id"`
	// Refusal is "" for a machine that is retried.
	Refusal string `json:"refusal,omitempty"`
}

func (c RetryProvisioning) apply(tx *tx) ([]Retry, error) {
	if _, err := tx.openModel(c.Model); err != nil {
		return nil, err
	}
	ids, err := c.targets(tx)
	if err != nil {
		return nil, err
	}
	if len(ids) > 1 && c.Placement.NamesHost() {
		return nil, domain.NotValidf("cannot retry %d machines on the one node %s", len(ids), c.Placement)
	}
	retries := make([]Retry, len(ids))
	for i, id := range ids {
		retries[i].ID = id
		err := c.retry(tx, domain.MachineKey{Model: c.Model, ID: id})
		if refusal, refused := stderrors.AsType[*domain.Refusal](err); refused && refusal.Kind != domain.RefusedNotValid {
			retries[i].Refusal = refusal.Message
		} else if err != nil {
			return nil, err
		}
	}
	return retries, nil
}

func (c RetryProvisioning) targets(tx *tx) ([]domain.MachineID, error) {
	if c.All == (len(c.IDs) > 0) {
		return nil, domain.NotValidf("name the machines to retry, or give --all")
	}
	if !c.All {
		return slices.Compact(slices.SortedFunc(slices.Values(c.IDs), domain.MachineID.Compare)), nil
	}
	machines, err := tx.Machines(c.Model)
	var ids []domain.MachineID
	for _, machine := range machines {
		awaitsHost := machine.Key.ID.IsContainer() && machine.Obstacle == nil
		stuck := machine.Halted || machine.Held || machine.Claim == "" && !awaitsHost
		if machine.Life == domain.Alive && !machine.Started() && machine.Adopted == "" && stuck {
			ids = append(ids, machine.Key.ID)
		}
	}
	return ids, err
}

func (c RetryProvisioning) retry(tx *tx, key domain.MachineKey) error {
	provisioning, err := tx.Provisioning(key)
	if err != nil {
		return err
	}
	if provisioning.Machine == nil {
		return domain.NotFoundf("it does not exist")
	}
	machine := *provisioning.Machine
	attempt, _ := provisioning.Current()
	changes := !c.Constraints.IsZero() || c.Placement.Kind != placement.None
	deploying := attempt.Phase == domain.Acquired || attempt.Phase == domain.Booting
	switch {
	case machine.Life != domain.Alive:
		return domain.Conflictf("it is being removed")
	case machine.Started():
		return domain.Conflictf("it has started, and a retry would wipe it")
	case machine.Adopted != "":
		return domain.Conflictf("it is an adopted node, and a retry would wipe it; run adopt-machine %s again", machine.Adopted)
	case machine.KeepInstance:
		// Only a recovery or a restore leaves such a machine alive.
		return domain.Conflictf("it was removed with --keep-instance, and its node is no longer muster's; run remove-machine")
	case c.All && machine.Held && machine.Claim != "":
		return domain.Conflictf("it is held, and may have started since; name it to give up its instance")
	case deploying && machine.Failures == 0 && !changes && !machine.Held:
		return domain.Conflictf("attempt %d is still under way on %s, and has not failed", attempt.Number, attempt.NodeName())
	}
	if key.ID.IsContainer() {
		err = c.checkContainer(tx, machine)
	} else {
		err = tx.checkNoContainerStarted(key)
	}
	if err != nil {
		return err
	}
	if changes {
		inherited := machine.Constraints
		if c.Placement.Kind != placement.None {
			machine.Reprovisioning = machine.Reprovisioning.PlacedElsewhere()
			machine.Placement, inherited = c.Placement, inherited.Without("zones")
			if c.Placement.Kind != placement.Zone {
				inherited = inherited.Only("image-id", "spaces")
			}
		}
		machine.Constraints = c.Constraints.Over(inherited)
		if err := tx.checkChanged(&machine); err != nil {
			return err
		}
	}
	return tx.startOver(machine)
}

func (c RetryProvisioning) checkContainer(tx *tx, container domain.Machine) error {
	host, err := tx.Machine(container.Key.Host())
	switch {
	case err != nil:
		return err
	case c.Placement.Kind != placement.None:
		return domain.Conflictf("a container cannot leave its host")
	case !host.Started() && c.Constraints.IsZero() && !container.Held:
		return domain.Conflictf("it is waiting for its host, machine %s, to start", host.Key.ID)
	}
	return nil
}

// checkNoContainerStarted guards a held host. After a recovery or a restore, a
// container's agent may report in while its host's has not.
func (tx *tx) checkNoContainerStarted(host domain.MachineKey) error {
	if !tx.atFormat(2) {
		return nil
	}
	containers, err := tx.Containers(host)
	if started, found := lists.Find(containers, domain.Machine.Started); err == nil && found {
		return domain.Conflictf("its container %s has started, and a retry would wipe it; start the host's agent, or run remove-machine --force", started.Key.ID)
	}
	return err
}

// checkChanged is checkRequest for a machine whose request has been edited. It
// gives a controller its spaces back.
func (tx *tx) checkChanged(machine *domain.Machine) error {
	cluster, err := tx.Cluster()
	if err != nil {
		return err
	}
	if machine.Controller != nil {
		if machine.Constraints, err = withControllerSpaces(machine.Constraints, cluster); err != nil {
			return err
		}
	}
	if machine.Key.ID.IsContainer() {
		machine.Constraints = machine.Constraints.Only(domain.ContainerConstraints...)
		info, err := tx.ModelContext(machine.Key.Model)
		if err != nil {
			return err
		}
		return tx.checkRequest(info.Cloud, *machine)
	}
	cloud, err := tx.Cloud(machine.Cloud)
	if err != nil {
		return err
	}
	return tx.checkRequest(cloud, *machine)
}

// startOver detaches a machine that has never started from its attempt. The
// provisioner, which knows what calls are in flight, then abandons the attempt.
func (tx *tx) startOver(machine domain.Machine) error {
	if machine.Claim != "" {
		if err := tx.checkMayWipe(machine.Key); err != nil {
			return err
		}
	}
	return tx.startRound(machine, "")
}

// startRound saves a machine with a new current claim, or none, and with
// nothing left of its earlier failures or of a hold.
func (tx *tx) startRound(machine domain.Machine, claim plugins.Claim) error {
	machine.Claim, machine.Failures, machine.Halted, machine.Held, machine.Obstacle = claim, 0, false, false, nil
	machine.Round++
	return tx.putMachine(machine)
}
