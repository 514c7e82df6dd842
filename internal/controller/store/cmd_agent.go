package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// The commands of this file come from an agent. Each names it by its claim, and is safe to repeat.

// Join spends an attempt's token on one key, and returns the machine.
type Join struct {
	Claim     plugins.Claim `json:"claim"`
	KeyDigest domain.Digest `json:"key"`
}

func (c Join) apply(tx *tx) (domain.MachineKey, error) {
	machine, attempt, err := tx.Holder(c.Claim)
	if err != nil {
		return machine.Key, err
	}
	spentOnAnotherKey := attempt.KeyDigest != "" && attempt.KeyDigest != c.KeyDigest
	if attempt.Phase == domain.Claimed || attempt.Phase == domain.Joined || spentOnAnotherKey {
		return machine.Key, domain.Forbiddenf("the join token has been used")
	}
	joined := attempt
	joined.KeyDigest = c.KeyDigest
	return machine.Key, tx.replaceAttempt(attempt, joined)
}

// ReportStarted records that an agent runs. From then on only an operator's
// command releases its instance.
type ReportStarted struct {
	Claim plugins.Claim `json:"claim"`
	Agent domain.Agent  `json:"agent"`
}

func (c ReportStarted) apply(tx *tx) (Done, error) {
	if c.Agent.Boot != "" && !tx.atFormat(2) {
		c.Agent.Boot = ""
	}
	switch started, err := tx.startedMachineOf(c.Claim); {
	case err != nil:
		return Done{}, err
	case started != nil:
		started.Agent = &c.Agent
		return Done{}, tx.putReport(*started)
	}
	machine, attempt, err := tx.Holder(c.Claim)
	if err != nil {
		return Done{}, err
	}
	if !machine.Started() {
		if machine.Life != domain.Alive {
			return Done{}, domain.Conflictf("machine %s is being removed", machine.Key.ID)
		}
		joined := attempt
		joined.Phase, joined.Since = domain.Joined, tx.now
		if err := tx.replaceAttempt(attempt, joined); err != nil {
			return Done{}, err
		}
		if err := tx.noteSuccess(joined); err != nil {
			return Done{}, err
		}
		machine = machine.Reinstalled(c.Claim)
		machine.Since, machine.Obstacle, machine.Held = tx.now, nil, false
	}
	machine.Agent = &c.Agent
	return Done{}, tx.putMachine(machine)
}

// MarkDead is an agent's consent to its machine's removal.
type MarkDead struct {
	Claim plugins.Claim `json:"claim"`
}

func (c MarkDead) apply(tx *tx) (Done, error) {
	machine, _, err := tx.Holder(c.Claim)
	switch {
	case err != nil:
		return Done{}, err
	case machine.Life != domain.Dying:
		return Done{}, domain.Conflictf("machine %s is not being removed", machine.Key.ID)
	case machine.Held:
		return Done{}, domain.Conflictf("the removal of machine %s is held for an operator", machine.Key.ID)
	case machine.Controller != nil:
		return Done{}, domain.Conflictf("machine %s is still a controller", machine.Key.ID)
	}
	return Done{}, tx.markDead(machine)
}

// Enlist gives a controller machine the member id of its replica. A new id
// means that the old replica is lost, so the old id is retired.
type Enlist struct {
	Claim  plugins.Claim   `json:"claim"`
	Member domain.MemberID `json:"member"`
}

func (c Enlist) apply(tx *tx) (Done, error) {
	machine, _, err := tx.Holder(c.Claim)
	if err != nil || machine.Member() == c.Member {
		return Done{}, err
	}
	if !machine.WantsRole() || !machine.Started() {
		return Done{}, domain.Conflictf("machine %s is not to become a controller now", machine.Key.ID)
	}
	controllers, err := tx.Controllers()
	if err != nil {
		return Done{}, err
	}
	if err := controllers.Cluster.CheckMayEnlist(machine); err != nil {
		return Done{}, err
	}
	retired, err := tx.Retired(c.Member)
	if err != nil {
		return Done{}, err
	}
	if _, taken := controllers.ByMember(c.Member); taken || retired {
		return Done{}, domain.NotValidf("member id %s has been used before", c.Member)
	}
	role := machine.Controller
	if err := tx.retire(role.Member); err != nil {
		return Done{}, err
	}
	if controllers.Membership.Votes(role.Member) {
		role.Former = role.Member
	}
	role.Member = c.Member
	return Done{}, tx.putMachine(machine)
}

// ReportDamage records the last damage that a controller found in its replica.
type ReportDamage struct {
	Claim plugins.Claim `json:"claim"`
	// Damage is nil once an operator has deleted the machine's notes.
	Damage *domain.Damage `json:"damage,omitempty"`
}

func (c ReportDamage) apply(tx *tx) (Done, error) {
	machine, _, err := tx.Holder(c.Claim)
	if err != nil {
		return Done{}, err
	}
	if machine.Controller == nil {
		return Done{}, domain.Conflictf("machine %s is not a controller", machine.Key.ID)
	}
	machine.Controller.Damage = c.Damage
	return Done{}, tx.putMachine(machine)
}
