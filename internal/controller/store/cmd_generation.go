package store

import (
	"database/sql"
	stderrors "errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// StartGeneration starts a new generation of the cluster, with one member. It is
// applied to a copy of the state, which then starts a new log. Every earlier
// member id is retired, and the other controllers become ordinary machines.
type StartGeneration struct {
	// Generation must be above any that the clouds show, as well as the state's.
	Generation uint64 `json:"generation"`
	// Member is fresh.
	Member domain.MemberID `json:"member"`
	// Exactly one of these is set.
	Recovery    *Recovery    `json:"recovery,omitempty"`
	Restoration *Restoration `json:"restoration,omitempty"`
}

// Regeneration is what StartGeneration did.
type Regeneration struct {
	Controller domain.MachineKey `json:"controller"`
	// Demoted are the machines that lost the controller role.
	Demoted []domain.MachineID `json:"demoted,omitempty"`
	// Held are the machines that wait for an operator.
	Held []domain.MachineKey `json:"held,omitempty"`
	// Findings is zero after a restore.
	Findings RecoveryFindings `json:"findings,omitzero"`
}

func (c StartGeneration) apply(tx *tx) (done Regeneration, err error) {
	if err := tx.callOffWipes(); err != nil {
		return done, err
	}
	old, err := tx.Controllers()
	if err != nil {
		return done, err
	}
	if err := c.check(tx, old); err != nil {
		return done, err
	}
	cluster := old.Cluster
	if c.Restoration != nil && c.Restoration.Release != nil {
		// This comes first, so that all the rest is done at the new format.
		if cluster, err = tx.upgradeRestored(cluster, *c.Restoration.Release); err != nil {
			return done, err
		}
	}
	cluster.Generation, cluster.Regenerated = c.Generation, tx.now
	cluster.Destroying = cluster.Destroying && c.Restoration == nil
	if err := tx.putCluster(cluster); err != nil {
		return done, err
	}
	if done.Demoted, err = c.retireMembers(tx, old); err != nil {
		return done, err
	}
	if err := tx.failUnfinishedTasks(); err != nil {
		return done, err
	}
	if err := tx.doubtCredentialReads(); err != nil {
		return done, err
	}
	if c.Recovery != nil {
		err = c.Recovery.recover(tx, old, c.Member, &done)
	} else if done.Held, err = tx.holdUnfinished(); err == nil {
		done.Controller, err = c.Restoration.restore(tx, cluster, c.Member)
	}
	if err != nil {
		return done, err
	}
	// This comes after whatever writes the controllers' records back as they were read.
	if err := tx.closeAllRolling(); err != nil {
		return done, err
	}
	return done, tx.putMembership(domain.Membership{Index: old.Membership.Index, Members: []domain.Member{{ID: c.Member, Voter: true}}})
}

func (c StartGeneration) check(tx *tx, old domain.Controllers) error {
	retired, err := tx.Retired(c.Member)
	_, taken := old.ByMember(c.Member)
	switch {
	case err != nil:
		return err
	case (c.Recovery == nil) == (c.Restoration == nil):
		return domain.NotValidf("a new generation starts from either a survivor or a backup")
	case old.Cluster.UUID == "":
		return domain.Conflictf("this copy of the state is empty")
	case c.Generation <= old.Cluster.Generation:
		return domain.Conflictf("generation %d does not follow %d", c.Generation, old.Cluster.Generation)
	case c.Member == "" || retired || taken || old.Membership.Has(c.Member):
		return domain.NotValidf("member id %q is not fresh", c.Member)
	}
	return nil
}

// retireMembers retires every member, and ends the roles of all but a survivor.
func (c StartGeneration) retireMembers(tx *tx, old domain.Controllers) (demoted []domain.MachineID, err error) {
	for _, member := range old.Membership.Members {
		err = stderrors.Join(err, tx.retire(member.ID))
	}
	for _, controller := range old.Machines {
		err = stderrors.Join(err, tx.retire(controller.Member()))
		machine := controller.Machine
		switch {
		case c.Recovery != nil && machine.Claim == c.Recovery.Claim:
			continue
		case c.Recovery != nil && machine.WantsRole() && !machine.Started():
			// It is on its way, and is still of use as a controller.
			machine.Controller = &domain.Role{}
		default:
			tx.endRole(&machine)
			demoted = append(demoted, machine.Key.ID)
		}
		err = stderrors.Join(err, tx.putMachine(machine))
	}
	return demoted, err
}

// skipNumbers advances the next numbers of every model's machines, units, relations and storage, and of every host's containers.
func (tx *tx) skipNumbers(skip int) error {
	if tx.atFormat(2) {
		// An agent may be in a model's first relation, or run an application's first unit, and the backup have neither.
		err := tx.exec(`INSERT OR IGNORE INTO sequence (model, host, next)
			SELECT uuid, ?, 0 FROM model UNION ALL SELECT model, ? || name, 0 FROM application`, relationSequence, unitSequence(""))
		if err != nil {
			return err
		}
	}
	return stderrors.Join(
		tx.exec(`INSERT OR IGNORE INTO sequence (model, host, next)
			SELECT uuid, '', 0 FROM model UNION ALL SELECT model, id, 0 FROM machine WHERE host = ''`),
		tx.exec(`UPDATE sequence SET next = next + ?`, skip),
	)
}

// NextNumbers returns the number of the next machine, for each model that has had one.
func (r Reader) NextNumbers() (map[domain.ModelUUID]int, error) {
	numbers := map[domain.ModelUUID]int{}
	err := r.each(func(rows *sql.Rows) error {
		var model domain.ModelUUID
		var next int
		err := rows.Scan(&model, &next)
		numbers[model] = next
		return err
	}, `SELECT model, next FROM sequence WHERE host = ''`)
	return numbers, err
}
