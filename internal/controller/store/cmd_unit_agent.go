package store

import (
	"reflect"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// The commands of this file come from the agent of a unit's machine, which each names by its claim.

// BeginUnit is an agent taking on a unit of its machine, or taking it on afresh because it
// has lost its files. A unit whose application has no leader becomes that. It is safe to repeat.
type BeginUnit struct {
	Claim       plugins.Claim      `json:"claim"`
	Unit        domain.UnitName    `json:"unit"`
	Incarnation domain.Incarnation `json:"incarnation"`
	// Replaces is the incarnation that the agent was shown. The command is refused if the unit has another.
	Replaces domain.Incarnation `json:"replaces,omitempty"`
}

// ReportUnit records a report. One that is out of date changes nothing, and is not refused.
type ReportUnit struct {
	Claim  plugins.Claim     `json:"claim"`
	Report domain.UnitReport `json:"report"`
}

// CommitHook records how a hook ended. A repeat changes nothing, and is not refused.
type CommitHook struct {
	Claim  plugins.Claim     `json:"claim"`
	Commit domain.HookCommit `json:"commit"`
}

// FinishUnit is an agent's word that a dying unit has run its last hook and that its files have gone.
// It deletes the unit, and is safe to repeat.
type FinishUnit struct {
	Claim plugins.Claim   `json:"claim"`
	Unit  domain.UnitName `json:"unit"`
}

// maxIncarnation bounds an incarnation's length.
const maxIncarnation = 64

// heldUnit finds a unit of the claim's machine. An agent cannot tell another machine's unit from a missing one.
func (tx *tx) heldUnit(claim plugins.Claim, name domain.UnitName) (domain.Unit, error) {
	machine, _, err := tx.Holder(claim)
	if err != nil {
		return domain.Unit{}, err
	}
	unit, err := tx.namedUnit(machine.Key.Model, name)
	if err == nil && unit.Machine != machine.Key.ID {
		return domain.Unit{}, unitNotFound(name)
	}
	return unit, err
}

func (c BeginUnit) apply(tx *tx) (Done, error) {
	before, err := tx.heldUnit(c.Claim, c.Unit)
	switch {
	case err != nil:
		return Done{}, err
	case c.Incarnation == "" || len(c.Incarnation) > maxIncarnation:
		return Done{}, domain.NotValidf("an incarnation has from 1 to %d characters", maxIncarnation)
	case before.Incarnation == c.Incarnation:
		return Done{}, nil
	case before.Incarnation != c.Replaces:
		return Done{}, otherIncarnation(c.Unit)
	}
	after := before.Afresh(c.Incarnation, tx.now)
	// What the last incarnation told others was about files that have gone.
	if err := tx.inEachRelation(before, tx.leaveRelation); err != nil {
		return Done{}, err
	}
	if err := tx.replaceUnit(before, after); err != nil {
		return Done{}, err
	}
	if err := tx.addUnitEvent(after.Key, UnitEvent{Kind: UnitBegan, At: tx.now}); err != nil {
		return Done{}, err
	}
	application, err := tx.Application(after.Key.Application())
	if err != nil || application.Leader != "" || after.Life != domain.Alive {
		return Done{}, err
	}
	return Done{}, tx.setLeader(application, c.Unit)
}

func otherIncarnation(unit domain.UnitName) error {
	return domain.Conflictf("unit %s has another incarnation", unit)
}

func (c ReportUnit) apply(tx *tx) (Done, error) {
	report := c.Report
	before, err := tx.heldUnit(c.Claim, report.Unit)
	if err != nil {
		return Done{}, err
	}
	if report.Incarnation == "" {
		// An agent that cannot take the unit on may say why, and nothing else.
		report = domain.UnitReport{Unit: report.Unit, Number: report.Number, Obstacle: report.Obstacle}
	}
	if report.Incarnation != before.Incarnation || report.Number.Hook <= before.LastHook || !report.Supersedes(before.LastReport) {
		return Done{}, nil
	}
	after := before
	after.LastReport, after.Obstacle = report.Number, cut(report.Obstacle, domain.MaxStatusMessage)
	if after.Running = report.Running; after.Running != nil {
		if err := checkHooks(after.Running.Hook); err != nil {
			return Done{}, err
		}
	}
	if _, err := tx.makeImmediateChanges(&after, report.Changes); err != nil {
		return Done{}, err
	}
	// While a hook fails again and again, what it sets each time would push all else out of the history.
	if after.Workload != before.Workload && before.Failure == nil {
		if err := tx.recordWorkload(after); err != nil {
			return Done{}, err
		}
	}
	return Done{}, tx.saveAgentsUnit(before, after)
}

func (c CommitHook) apply(tx *tx) (Done, error) {
	commit := c.Commit
	before, err := tx.heldUnit(c.Claim, commit.Unit)
	switch {
	case err != nil:
		return Done{}, err
	case commit.Incarnation == "" || commit.Incarnation != before.Incarnation:
		return Done{}, otherIncarnation(commit.Unit)
	case commit.Number <= before.LastHook:
		return Done{}, nil
	}
	if err := checkCommit(commit); err != nil {
		return Done{}, err
	}
	after := c.progressed(tx, before)
	changed, err := tx.makeImmediateChanges(&after, commit.Changes)
	if err != nil {
		return Done{}, err
	}
	if succeeded(commit) {
		alsoChanged, err := tx.makeBufferedChanges(&after, commit.Changes)
		if err != nil {
			return Done{}, err
		}
		changed = changed || alsoChanged
	}
	if err := tx.saveAgentsUnit(before, after); err != nil {
		return Done{}, err
	}
	if err := tx.commitSecrets(before, commit); err != nil {
		return Done{}, err
	}
	wrote, err := tx.commitRelations(before, after, commit)
	if err != nil {
		return Done{}, err
	}
	changed = changed || wrote || commit.Changes.Secrets != nil
	if err := tx.finishTask(after, commit.Task); err != nil {
		return Done{}, err
	}
	if commit.Resign {
		if err := tx.resign(after); err != nil {
			return Done{}, err
		}
	}
	return Done{}, tx.recordHook(before, after, commit.Ran, changed)
}

// succeeded reports whether a commit's buffered changes count. An action or a command may succeed while the unit is in error.
func succeeded(commit domain.HookCommit) bool { return commit.Failure == nil || commit.Ran == nil }

// progressed returns the unit with all of the commit but its changes.
func (c CommitHook) progressed(tx *tx, before domain.Unit) domain.Unit {
	commit, after := c.Commit, before
	after.LastHook, after.Progress, after.Failure = commit.Number, commit.Progress, boundedFailure(commit.Failure)
	if before.LastReport.Hook <= commit.Number {
		after.Running, after.Obstacle = nil, ""
	}
	if !reflect.DeepEqual(before.Progress, after.Progress) || !reflect.DeepEqual(before.Failure, after.Failure) {
		after.ProgressSince = tx.now
	}
	if r := after.Resolution; r != nil && (r.Serial == commit.Resolved || after.Failure == nil || after.Failure.Hook != r.Hook) {
		after.Resolution = nil
	}
	// After a failed upgrade-charm, the progress already names the charm that a rollback is to bring back.
	tookCharm := before.Progress.Charm != after.Progress.Charm || after.Failure == nil
	if tookCharm && after.Progress.Charm == after.Charm.Stamp() {
		after.ForceRefresh = false
	}
	return after
}

// saveAgentsUnit saves what an agent has said, and keeps current what a dying machine says of its wait.
func (tx *tx) saveAgentsUnit(before, after domain.Unit) error {
	if err := tx.replaceUnit(before, after); err != nil || after.Life == domain.Alive {
		return err
	}
	return tx.explainUnitWait(after.MachineKey())
}

func (tx *tx) resign(unit domain.Unit) error {
	application, err := tx.Application(unit.Key.Application())
	if err != nil || application.Leader != unit.Key.Name {
		return err
	}
	return tx.setLeader(application, "")
}

func (c FinishUnit) apply(tx *tx) (Done, error) {
	switch unit, err := tx.heldUnit(c.Claim, c.Unit); {
	case domain.IsNotFound(err):
		return Done{}, nil
	case err != nil:
		return Done{}, err
	case unit.Life == domain.Alive:
		return Done{}, domain.Conflictf("unit %s is not being removed", c.Unit)
	default:
		return Done{}, tx.finishUnits(unit)
	}
}
