package store

import (
	stderrors "errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Tenant returns the machine that has a node or is adopting it, or the attempts
// that still reserve it. It is zero if there is neither.
func (r Reader) Tenant(cloud domain.CloudName, node plugins.InstanceID) (domain.Provisioning, error) {
	adopter, err := record[*domain.Machine](r, nil,
		`SELECT record FROM machine INDEXED BY machine_by_adopted WHERE record ->> '$.adopted' = ? AND record ->> '$.cloud' = ?`, node, cloud)
	if err != nil {
		return domain.Provisioning{}, err
	}
	if adopter != nil {
		return r.Provisioning(adopter.Key)
	}
	holder, err := record[*domain.Attempt](r, nil, `SELECT record FROM attempt WHERE cloud = ? AND reserves = ?`, cloud, node)
	if err != nil || holder == nil {
		return domain.Provisioning{}, err
	}
	return r.Provisioning(holder.Machine)
}

// AdoptInstance records a machine for a running instance, with an attempt that will
// mark the instance. It resumes an adoption that is unfinished or has failed.
type AdoptInstance struct {
	Model    domain.ModelUUID   `json:"model"`
	Instance plugins.InstanceID `json:"instance"`
	Name     string             `json:"name"`
	// Claim is fresh, and is used only if a new attempt is needed.
	Claim plugins.Claim `json:"claim"`
	// Locked means that the mark which the new attempt will replace bears a lock. It needs format 2.
	Locked bool `json:"locked,omitempty"`
}

func (c AdoptInstance) apply(tx *tx) (domain.MachineKey, error) {
	info, err := tx.openModel(c.Model)
	if err != nil {
		return domain.MachineKey{}, err
	}
	if c.Instance == "" || c.Claim == "" {
		return domain.MachineKey{}, domain.NotValidf("name the instance to adopt")
	}
	reservation, err := tx.Tenant(info.Cloud.Name, c.Instance)
	if err != nil {
		return domain.MachineKey{}, err
	}
	if len(reservation.Attempts) == 0 && reservation.Machine == nil {
		if err := tx.checkNotQuarantined(info.Cloud.Name, c.Instance); err != nil {
			return domain.MachineKey{}, err
		}
		machine, err := tx.addMachine(c.Model, "", domain.Machine{Cloud: info.Cloud.Name, Adopted: c.Instance})
		if err != nil {
			return machine.Key, err
		}
		reservation = domain.Provisioning{Key: machine.Key, Machine: &machine}
	}
	m := reservation.Machine
	if isThisAdoption := m != nil && m.Adopted == c.Instance && m.Life == domain.Alive && m.Key.Model == c.Model; !isThisAdoption {
		return reservation.Key, domain.Conflictf("another machine has %s, or is giving it up", c.Instance)
	}
	machine := *m
	machine.Held = false
	if current, _ := reservation.Current(); machine.Started() || current.Phase.UnderWay() {
		return machine.Key, tx.putMachine(machine)
	}
	err = tx.beginAttempt(machine, reservation.NextNumber(), domain.Attempt{
		Claim: c.Claim, Candidate: plugins.Candidate{ID: string(c.Instance), Name: c.Name}, Phase: domain.Claimed, Tenure: plugins.Adopted,
	})
	if err == nil && c.Locked {
		err = tx.recordLocks(c.Claim)
	}
	return machine.Key, err
}

// beginAttempt records an attempt that did not come from a provisioner, as the machine's current one.
func (tx *tx) beginAttempt(machine domain.Machine, number int, attempt domain.Attempt) error {
	attempt.Machine, attempt.Cloud, attempt.Number, attempt.Began, attempt.Since = machine.Key, machine.Cloud, number, tx.now, tx.now
	return stderrors.Join(tx.startRound(machine, attempt.Claim), tx.replaceAttempt(domain.Attempt{}, attempt))
}

// TakeBack remakes, from their marks, the records of instances that are newer
// than the backup which the cluster was restored from. Each machine keeps its
// number and claim, so its agent's certificate is good again. It counts as
// adopted, whoever deployed it.
type TakeBack struct {
	Cloud     domain.CloudName   `json:"cloud"`
	Instances []plugins.Instance `json:"instances"`
}

func (c TakeBack) apply(tx *tx) (Done, error) {
	for _, instance := range c.Instances {
		if err := c.takeBack(tx, instance); domain.IsRefusal(err) {
			return Done{}, domain.Conflictf("nothing was taken back, because of %s: %v", instance.ID, err)
		} else if err != nil {
			return Done{}, err
		}
	}
	return Done{}, nil
}

func (c TakeBack) takeBack(tx *tx, instance plugins.Instance) error {
	place, err := tx.PlaceFor(c.Cloud, instance)
	if err != nil {
		return err
	}
	machine := domain.Machine{Key: place.Key, Life: domain.Alive, Cloud: c.Cloud}
	if place.Machine != nil {
		machine = place.Machine.Reinstalled(instance.Mark.Claim)
	}
	// It counts as started, so that nothing releases it if its agent stays away.
	machine.Agent, machine.Since, machine.Adopted = &domain.Agent{}, tx.now, instance.ID
	attempt := domain.Attempt{
		Claim: instance.Mark.Claim, Tenure: plugins.Adopted, Phase: domain.Joined,
		Candidate: plugins.Candidate{ID: string(instance.ID), Name: instance.Name}, Instance: instance,
	}
	attempt.Instance.Mark = plugins.Mark{}
	return stderrors.Join(
		tx.beginAttempt(machine, place.NextNumber(), attempt),
		tx.exec(`INSERT INTO sequence (model, host, next) VALUES (?, '', CAST(? AS INTEGER) + 1)
			ON CONFLICT DO UPDATE SET next = max(next, excluded.next)`, machine.Key.Model, machine.Key.ID),
		tx.recordLocks(domain.LockedClaims(instance)...),
	)
}

// PlaceFor returns what is stored under the number that TakeBack would give an
// instance, or refuses the instance with the reason.
func (r Reader) PlaceFor(cloud domain.CloudName, instance plugins.Instance) (place domain.Provisioning, err error) {
	mark := instance.Mark
	cluster, err := r.Cluster()
	if err != nil {
		return place, err
	}
	atFormat2, err := r.HasFormat(2)
	if err != nil {
		return place, err
	}
	if atFormat2 {
		// Format 1 could not record the lock, so to it a locked mark names no machine.
		mark = domain.WithLock(mark, false)
	}
	id, badID := domain.ParseMachineID(mark.Machine)
	markedBeforeRestore := mark.Cluster == cluster.UUID && mark.Claim != "" && mark.Generation < cluster.Generation
	switch {
	case !markedBeforeRestore || badID != nil || id.IsContainer():
		return place, domain.Conflictf("it was not a machine of this cluster before a restore")
	case cluster.Destroying:
		return place, domain.Conflictf("the controller is being destroyed")
	case instance.State != plugins.StateRunning:
		return place, domain.Conflictf("it is %s, not running", instance.State)
	}
	model, err := r.Model(domain.ModelUUID(mark.Model))
	if domain.IsNotFound(err) || err == nil && model.Life != domain.Alive {
		return place, domain.Conflictf("its model is newer than the backup, or has been destroyed")
	} else if err != nil {
		return place, err
	}
	if place, err = r.Provisioning(domain.MachineKey{Model: model.UUID, ID: id}); err != nil {
		return place, err
	}
	var replaced plugins.Claim
	reinstalled := atFormat2 && place.ReinstalledAs(mark) && place.Machine.Cloud == cloud
	if reinstalled {
		replaced = place.Machine.Claim
	}
	recorded, err := r.exists(`SELECT 1 FROM attempt WHERE claim = ? OR cloud = ? AND reserves = ? AND claim != ?`, mark.Claim, cloud, instance.ID, replaced)
	if err != nil {
		return domain.Provisioning{}, err
	}
	if recorded {
		return domain.Provisioning{}, domain.Conflictf("the cluster has a record of it")
	}
	// The backup may have caught the machine before it had an attempt.
	m := place.Machine
	numberIsFree := m == nil || reinstalled || m.Held && m.Life == domain.Alive && m.Claim == "" && m.Cloud == cloud
	if !numberIsFree {
		err = domain.Conflictf("its number belongs to another record, machine %s of model %s", id, model.Name)
	}
	return place, err
}

// revokeSurrender calls off an order to release a machine's adopted instance,
// unless the release has begun. One from a backup may have been called off since.
func (tx *tx) revokeSurrender(machine domain.Machine) error {
	before, err := tx.attemptOrZero(machine.Claim)
	if err != nil || before.Tenure != plugins.Surrendered || !before.Phase.Open() {
		return err
	}
	after := before
	after.Tenure = plugins.Adopted
	return tx.replaceAttempt(before, after)
}
