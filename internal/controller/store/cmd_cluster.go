package store

import (
	stderrors "errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Initialise is the first command of every log.
type Initialise struct {
	Seed domain.Seed `json:"seed"`
	// Role and KeyDigest are what machine 0 made for itself.
	Role      domain.Role   `json:"role"`
	KeyDigest domain.Digest `json:"key"`
}

func (c Initialise) apply(tx *tx) (Done, error) {
	if cluster, err := tx.Cluster(); err != nil {
		return Done{}, err
	} else if cluster.UUID != "" {
		return Done{}, domain.Conflictf("the cluster is initialised already")
	}
	seed := c.Seed
	seed.Cluster.ControllerModel = seed.Model.UUID
	seed.Cluster.KeyOwners = tx.ownersIn(seed.Cluster.ModelDefaults, KeyRing{}, seed.Admin.Name)
	err := stderrors.Join(
		tx.putCluster(seed.Cluster),
		tx.putSingleton(secretsRecord, seed.Secrets),
		tx.putCloud(seed.Cloud),
		tx.addSeedModel(seed.Model, seed),
		tx.putUser(seed.Admin),
		tx.recordAdminKey(seed.Admin.Credentials, seed.AdminKey),
	)
	if seed.FirstModel != nil {
		err = stderrors.Join(err, tx.addSeedModel(*seed.FirstModel, seed))
	}
	for _, binary := range seed.Binaries {
		err = stderrors.Join(err, tx.putBinary(binary))
	}
	if err != nil {
		return Done{}, err
	}
	seed.Machine.Cloud = seed.Cloud.Name
	return Done{}, tx.addFirstController(seed.Model.UUID, seed.Machine, seed.Attempt, c.Role, c.KeyDigest)
}

func (tx *tx) addSeedModel(model domain.Model, seed domain.Seed) error {
	model.Life, model.Cloud = domain.Alive, seed.Cloud.Name
	model.KeyOwners = tx.ownersIn(model.Config, KeyRing{}, seed.Admin.Name)
	return tx.putModel(model)
}

// addFirstController records a controller that a client acquired and started.
func (tx *tx) addFirstController(model domain.ModelUUID, machine domain.Machine, attempt domain.Attempt, role domain.Role, key domain.Digest) error {
	machine.Controller, machine.Claim = &role, attempt.Claim
	machine, err := tx.addMachine(model, "", machine)
	if err != nil {
		return err
	}
	attempt.Machine, attempt.Cloud, attempt.Number = machine.Key, machine.Cloud, 1
	attempt.Phase, attempt.Began, attempt.Since, attempt.KeyDigest = domain.Booting, tx.now, tx.now, key
	attempt.Instance.Mark = plugins.Mark{}
	return tx.replaceAttempt(domain.Attempt{}, attempt)
}

// Destroy stops the cluster from growing or healing, and removes every application, and
// every machine but the members of raft, which only the client can release.
type Destroy struct {
	// Force deletes the units without their hooks. It means nothing below format 2.
	Force bool `json:"force,omitempty"`
}

func (c Destroy) apply(tx *tx) (Done, error) {
	if err := tx.CheckNoLocks(); err != nil {
		return Done{}, err
	}
	controllers, err := tx.Controllers()
	if err != nil {
		return Done{}, err
	}
	if !controllers.Cluster.Destroying {
		controllers.Cluster.Destroying = true
		if err := tx.putCluster(controllers.Cluster); err != nil {
			return Done{}, err
		}
	}
	applications, err := tx.AllApplications()
	if err != nil {
		return Done{}, err
	}
	if err := tx.removeApplications(applications, c.Force); err != nil {
		return Done{}, err
	}
	machines, err := tx.machines(`SELECT record FROM machine`)
	if err != nil {
		return Done{}, err
	}
	for _, machine := range machines {
		if !DestroyChanges(machine, controllers.Membership) {
			continue
		}
		if machine.Life == domain.Alive {
			machine.Life = domain.Dying
		}
		// A held machine waits for an operator's decision, and this is one.
		machine.Forced, machine.Held = true, false
		if err := tx.putMachine(machine); err != nil {
			return Done{}, err
		}
	}
	return Done{}, nil
}

// DestroyChanges reports whether Destroy has anything to do to a machine.
func DestroyChanges(machine domain.Machine, membership domain.Membership) bool {
	return !membership.Has(machine.Member()) && (!machine.Forced || machine.Held)
}

// openModel returns a model with its cluster and cloud, unless it may not gain machines.
func (tx *tx) openModel(model domain.ModelUUID) (ModelContext, error) {
	info, err := tx.ModelContext(model)
	switch {
	case err != nil:
		return info, err
	case info.Cluster.Destroying:
		return info, domain.Conflictf("the controller is being destroyed")
	case info.Model.Life != domain.Alive:
		return info, domain.Conflictf("model %q is being destroyed", info.Model.Name)
	}
	return info, nil
}
