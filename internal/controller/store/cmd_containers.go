package store

import (
	stderrors "errors"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// ContainerAttempts returns the attempts at a host's containers.
func (r Reader) ContainerAttempts(host domain.MachineKey) ([]domain.Attempt, error) {
	// "0" is the character after "/".
	return records[domain.Attempt](r, `SELECT record FROM attempt
		WHERE model = ?1 AND machine > ?2 || '/' AND machine < ?2 || '0' ORDER BY machine, number`, host.Model, host.ID)
}

// ContainerIDs names those of a host's containers that have a record or an attempt.
func (r Reader) ContainerIDs(host domain.MachineKey) ([]domain.MachineID, error) {
	containers, err := r.Containers(host)
	if err != nil {
		return nil, err
	}
	attempts, err := r.ContainerAttempts(host)
	ids := idsOf(containers)
	for _, attempt := range attempts {
		ids = append(ids, attempt.Machine.ID)
	}
	slices.SortFunc(ids, domain.MachineID.Compare)
	return slices.Compact(ids), err
}

// PendingRelease is a host whose agent has containers to release before a removal can finish.
type PendingRelease struct {
	Host domain.MachineKey
	// Forced means that muster soon stops waiting, even if the host's agent runs.
	Forced bool
}

// PendingReleases returns the hosts for which GiveUpContainers would do something.
func (r Reader) PendingReleases() ([]PendingRelease, error) {
	controllers, err := r.Controllers()
	if err != nil {
		return nil, err
	}
	leaving, err := r.machines(`SELECT record FROM machine WHERE life IN (?, ?)`, domain.Dying, domain.Dead)
	if err != nil {
		return nil, err
	}
	if controllers.Cluster.Destroying {
		for _, controller := range controllers.Machines {
			controller.Forced = true
			leaving = append(leaving, controller.Machine)
		}
	}
	var waits []PendingRelease
	for _, machine := range leaving {
		wait, waiting := PendingRelease{Host: machine.Key, Forced: machine.Forced}, false
		if machine.Key.ID.IsContainer() {
			wait.Host, waiting = machine.Key.Host(), machine.Life == domain.Dead && machine.Forced
		} else if waiting, err = r.HostsContainers(machine.Key); err != nil {
			return nil, err
		} else if waiting && wait.Forced {
			// destroy-controller forces every machine, and still waits for the units' hooks.
			units, err := r.unitsWithin(machine.Key)
			if err != nil {
				return nil, err
			}
			wait.Forced = len(units) == 0
		}
		listed := slices.IndexFunc(waits, func(c PendingRelease) bool { return c.Host == wait.Host })
		switch {
		case !waiting || machine.Held:
		case listed < 0:
			waits = append(waits, wait)
		default:
			waits[listed].Forced = waits[listed].Forced || wait.Forced
		}
	}
	return waits, nil
}

// GiveUpContainers stops waiting for a host's agent to release containers. A
// host that is going takes them all with it. One that stays loses the records
// of those that were removed by force, and keeps their attempts, so that its
// agent still releases them when it can.
type GiveUpContainers struct {
	Host domain.MachineKey `json:"host"`
}

func (c GiveUpContainers) apply(tx *tx) (Done, error) {
	host, err := tx.Machine(c.Host)
	if err != nil {
		return Done{}, err
	}
	cluster, err := tx.Cluster()
	if err != nil {
		return Done{}, err
	}
	if hostIsGoing := host.Life != domain.Alive && !host.Held; hostIsGoing || cluster.Destroying {
		if err := tx.forgetContainers(c.Host); err != nil {
			return Done{}, err
		}
		return Done{}, tx.finishHost(c.Host)
	}
	containers, err := tx.Containers(c.Host)
	if err != nil {
		return Done{}, err
	}
	for _, container := range containers {
		if container.Life != domain.Dead || !container.Forced || container.Held {
			continue
		}
		before, err := tx.Provisioning(container.Key)
		if err != nil {
			return Done{}, err
		}
		unreleased := slices.Clone(before.Attempts)
		for i, a := range unreleased {
			if before.Keeps(a) && tx.atFormat(2) {
				// If it is in doubt, the host has still to look for a second container under its claim.
				unreleased[i].Phase, unreleased[i].Since = domain.Kept, tx.now
			}
		}
		unreleased = slices.DeleteFunc(unreleased, func(a domain.Attempt) bool {
			return before.Keeps(a) || a.Phase.Over() && !a.Doubt.Any()
		})
		if err := tx.replaceProvisioning(before, domain.Provisioning{Key: container.Key, Attempts: unreleased}); err != nil {
			return Done{}, err
		}
	}
	return Done{}, nil
}

func (tx *tx) forgetContainers(host domain.MachineKey) error {
	ids, err := tx.ContainerIDs(host)
	for _, id := range ids {
		before, readErr := tx.Provisioning(domain.MachineKey{Model: host.Model, ID: id})
		if readErr != nil {
			return readErr
		}
		err = stderrors.Join(err, tx.replaceProvisioning(before, domain.Provisioning{Key: before.Key}))
	}
	return err
}

// unreleased names the containers that a host's agent is not done with.
func (tx *tx) unreleased(host domain.MachineKey) (left []domain.MachineID, err error) {
	ids, err := tx.ContainerIDs(host)
	for _, id := range ids {
		p, readErr := tx.Provisioning(domain.MachineKey{Model: host.Model, ID: id})
		if readErr != nil {
			return nil, readErr
		}
		if p.Machine != nil || slices.ContainsFunc(p.Attempts, func(a domain.Attempt) bool { return !a.Phase.Over() }) {
			left = append(left, id)
		}
	}
	return left, err
}

// awaitContainers reports whether a dying host must live on, for its agent to
// release containers, and if so has its status say that.
func (tx *tx) awaitContainers(host domain.Machine) (bool, error) {
	left, err := tx.unreleased(host.Key)
	if err != nil {
		return false, err
	}
	if len(left) == 0 || !host.Started() {
		return false, tx.forgetContainers(host.Key)
	}
	containers, err := tx.Containers(host.Key)
	for _, container := range containers {
		if container.Life == domain.Alive {
			container.Life, container.Forced, container.KeepInstance = domain.Dying, host.Forced, host.KeepInstance
			err = stderrors.Join(err, tx.putMachine(container))
		}
	}
	wait := domain.Failure{Kind: domain.HasContainers, Message: "waiting for its containers to go: " + domain.JoinIDs(left)}
	if err != nil || host.Obstacle != nil && *host.Obstacle == wait {
		return true, err
	}
	host.Obstacle = &wait
	return true, tx.putMachine(host)
}

// finishHost marks a machine dead if only containers or units were keeping it, and they are gone.
func (tx *tx) finishHost(key domain.MachineKey) error {
	provisioning, err := tx.Provisioning(key)
	host := provisioning.Machine
	if err != nil || host == nil || host.Life != domain.Dying || host.Controller != nil || host.Held {
		return err
	}
	return tx.markDead(*host)
}

// removeIfEmpty deletes a dead container that holds nothing. Its host's agent
// would, but may be down, or may never have started.
func (tx *tx) removeIfEmpty(container domain.MachineKey) error {
	before, err := tx.Provisioning(container)
	if err != nil || !before.Removable() {
		return err
	}
	_, err = Progress{Event: domain.Event{Kind: domain.EventRemoved, Machine: container}}.apply(tx)
	return err
}
