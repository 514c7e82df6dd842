package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// A survivor's log, like a backup, may end before attempts that the cluster went
// on to make. There are two sources of evidence for them: the cloud's marks, and the agents.

// RecordLostAttempt gives a held machine the attempt that its agent's
// certificate names. The hold ends when that agent reports that it has started.
type RecordLostAttempt struct {
	Machine domain.MachineKey `json:"machine"`
	Claim   plugins.Claim     `json:"claim"`
}

func (c RecordLostAttempt) apply(tx *tx) (Done, error) {
	switch awaited, err := tx.AwaitsLostAttempt(c.Machine, c.Claim); {
	case err != nil:
		return Done{}, err
	case !awaited:
		return Done{}, domain.Conflictf("machine %s is not held for an attempt that is missing from the records", c.Machine.ID)
	}
	p, err := tx.Provisioning(c.Machine)
	if err != nil {
		return Done{}, err
	}
	lost := domain.Attempt{Claim: c.Claim, Phase: domain.Claimed, Candidate: plugins.Candidate{Create: true}}
	if node := p.Machine.Adopted; node != "" {
		lost.Candidate, lost.Tenure = plugins.Candidate{ID: string(node)}, plugins.Adopted
	}
	return Done{}, tx.recordLostAttempt(p, lost)
}

// AwaitsLostAttempt reports whether RecordLostAttempt would take a claim for a machine.
func (r Reader) AwaitsLostAttempt(key domain.MachineKey, claim plugins.Claim) (bool, error) {
	p, err := r.Provisioning(key)
	m := p.Machine
	if heldBeforeStart := m != nil && m.Held && m.Life == domain.Alive && !m.Started(); err != nil || claim == "" || !heldBeforeStart {
		return false, err
	}
	known, err := r.knowsClaim(claim)
	return !known, err
}

func (r Reader) knowsClaim(claim plugins.Claim) (bool, error) {
	return r.exists(`SELECT 1 FROM attempt WHERE claim = ?`, claim)
}

// recordLostAttempt makes an attempt the current one of a machine, which stays
// held. The attempt that it displaces is forgotten, not released: the order to
// release it was lost too, so an instance that it still has is only reported.
func (tx *tx) recordLostAttempt(p domain.Provisioning, lost domain.Attempt) error {
	if displaced, found := p.Current(); found {
		if err := tx.replaceAttempt(displaced, domain.Attempt{}); err != nil {
			return err
		}
	}
	if err := tx.beginAttempt(*p.Machine, p.NextNumber(), lost); err != nil {
		return err
	}
	machine, err := tx.Machine(p.Key)
	if err != nil {
		return err
	}
	machine.Held = true
	return tx.putMachine(machine)
}

// recordMarks updates the records with what the marks in a listing prove,
// and returns the instances that are left with no record. generation is that of
// the records.
func (tx *tx) recordMarks(generation uint64, listed []plugins.Instance) (unknown []plugins.Instance, err error) {
	var keys []domain.MachineKey
	byMachine := map[domain.MachineKey][]plugins.Instance{}
	for _, instance := range listed {
		if instance.Mark.Claim == "" || instance.State == plugins.StateReleasing {
			continue
		}
		key := domain.MarkedMachine(instance.Mark)
		if byMachine[key] == nil {
			keys = append(keys, key)
		}
		byMachine[key] = append(byMachine[key], instance)
	}
	for _, key := range keys {
		left, err := tx.recordMachineMarks(generation, key, byMachine[key])
		if err != nil {
			return nil, err
		}
		unknown = append(unknown, slices.DeleteFunc(left, func(i plugins.Instance) bool { return i.Mark.Keep })...)
	}
	return unknown, nil
}

func (tx *tx) recordMachineMarks(generation uint64, key domain.MachineKey, instances []plugins.Instance) (unknown []plugins.Instance, err error) {
	for _, instance := range instances {
		known, err := tx.knowsClaim(instance.Mark.Claim)
		if err != nil {
			return nil, err
		}
		if !known {
			unknown = append(unknown, instance)
		}
	}
	p, err := tx.Provisioning(key)
	if err != nil || p.Machine == nil {
		return unknown, err
	}
	// Of two later attempts, only an agent can say which one the machine went on with.
	if len(unknown) == 1 && unknown[0].Mark.Generation == generation && !p.Machine.Started() {
		if p, err = tx.recordFromMark(p, unknown[0]); err != nil {
			return nil, err
		}
		unknown = nil
	}
	if i := slices.IndexFunc(instances, func(i plugins.Instance) bool { return i.Mark.Claim == p.Machine.Claim }); i >= 0 {
		err = tx.recordMarkedInstance(p, instances[i])
	}
	return unknown, err
}

func (tx *tx) recordFromMark(p domain.Provisioning, instance plugins.Instance) (domain.Provisioning, error) {
	lost := domain.Attempt{Claim: instance.Mark.Claim, Phase: domain.Claimed, Candidate: plugins.Candidate{ID: string(instance.ID), Name: instance.Name}}
	if instance.Mark.Tenure != plugins.Acquired {
		lost.Tenure, p.Machine.Adopted = plugins.Adopted, instance.ID
	}
	if err := tx.recordLostAttempt(p, lost); err != nil {
		return p, err
	}
	return tx.Provisioning(p.Key)
}

// recordMarkedInstance records the instance that is marked with a machine's current claim.
func (tx *tx) recordMarkedInstance(p domain.Provisioning, instance plugins.Instance) error {
	before, _ := p.Current()
	if before.Instance.ID != "" && before.Instance.ID != instance.ID {
		return nil
	}
	if instance.Mark.Keep && !p.Machine.KeepInstance {
		p.Machine.KeepInstance = true
		if err := tx.putMachine(*p.Machine); err != nil {
			return err
		}
	}
	// A booting attempt has its instance on record already, and the poller keeps that current.
	if before.Phase != domain.Claimed && before.Phase != domain.Acquired {
		return nil
	}
	after := before
	after.Phase, after.Instance = domain.Booting, instance
	after.Instance.Mark = plugins.Mark{}
	if instance.State == plugins.StateHeld {
		after.Phase = domain.Acquired
	}
	// Whether every request for an instance was answered is not on record either.
	after.Doubt.Acquire = before.Doubt.Acquire || before.Phase == domain.Claimed && before.Tenure == plugins.Acquired
	return tx.replaceAttempt(before, after)
}
