package unitstate

import (
	"cmp"
	"reflect"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Ending is the way in which a hook or a command ended.
type Ending string

// The endings.
const (
	Succeeded Ending = "succeeded"
	Failed    Ending = "failed"
	// Interrupted means that muster ended it, to stop or to reboot. A hook is then run again.
	Interrupted Ending = "interrupted"
)

// Outcome is what a hook or a command did.
type Outcome struct {
	Ending Ending
	// ExitCode, Reason and Output describe a failure, as in domain.HookFailure.
	ExitCode int
	Reason   string
	Output   []string
	Changes  domain.UnitChanges
	// Reported means that a report may have reached the controllers.
	Reported bool
	// Reboot means that the charm asked for one.
	Reboot bool
}

// Unpacking returns the record to save before the charm's files are touched.
func (r Record) Unpacking() Record {
	r.Files = CharmFiles{}
	return r
}

// Unpacked returns the record once the folder holds the assignment's charm.
func (r Record) Unpacked(v View) Record {
	r.Files = CharmFiles{Stamp: v.Goal.Charm, URL: v.Unit.Charm.String()}
	if r.Failure == nil || !r.Progress.Installed || !v.Unit.ForceRefresh {
		return r
	}
	// As in Juju, a refresh that is forced on a unit in error brings no upgrade-charm.
	r.Progress.Charm, r.Progress.CharmURL = r.Files.Stamp, r.Files.URL
	return r.restate(v)
}

// BeginHook returns the record to save before a hook starts. Its Number is the hook's.
func (r Record) BeginHook(v View, hook domain.Hook) Record {
	r.Attempt = Attempt{RunningHook: domain.RunningHook{Hook: hook, Since: v.Now}, Goal: v.Goal, Before: r.Progress}
	r.Attempt.Goal.Charm, r.Attempt.Version = r.Files.Stamp, versionShown(v, hook)
	if r.Failure != nil {
		r.Attempt.FailedTries = r.Failure.Tries
	}
	if resolution := r.resolution(v); resolution != nil {
		r.Attempt.Resolves = resolution.Serial
	}
	r.Running, r.Number, r.Commit, r.RelationsBefore = RunningHook, r.NextNumber(v), nil, nil
	return r
}

// BeginCommand returns the record to save before an operator's command starts.
func (r Record) BeginCommand(v View) Record {
	r.Running, r.Number, r.Commit, r.RelationsBefore = RunningCommand, r.NextNumber(v), nil, nil
	return r
}

// End returns the record once the hook or command that is running has ended. It has a
// commit unless the controllers have nothing to learn. A command never puts a unit in error.
func (r Record) End(v View, outcome Outcome) Record {
	before := r
	var ran *domain.RunningHook
	if r.Running == RunningHook && outcome.Ending != Interrupted {
		ran, r.Resolved = &before.Attempt.RunningHook, cmp.Or(r.Attempt.Resolves, r.Resolved)
		if outcome.Ending == Succeeded {
			r = r.done(v)
		} else {
			r = r.failed(v, outcome)
		}
	}
	r.Running = ""
	if outcome.Reboot {
		r.RebootFrom = v.Boot
	}
	changes := outcome.Changes
	if outcome.Ending != Succeeded {
		changes = workloadOnly(changes)
	}
	sameState := r.Failure == before.Failure && r.Resolved == before.Resolved && reflect.DeepEqual(r.Progress, before.Progress)
	sameWorkload := changes.Workload == nil && changes.WorkloadVersion == nil
	if sameState && sameWorkload && !needsSuccess(changes) && !outcome.Reported && v.Unit.Obstacle == "" {
		return r
	}
	if r = r.afterWrites(changes).commit(v, ran, changes); r.CanBeRefused() {
		r.RelationsBefore = &RelationsBefore{before.Relations}
	}
	return r
}

// CanBeRefused reports whether the commit has changes that the controllers may turn down.
// Any other commit is sent until it is accepted, since there is no smaller one to send instead.
func (r Record) CanBeRefused() bool { return r.Commit != nil && needsSuccess(r.Commit.Changes) }

// Refused returns the record once the controllers have turned down the commit's changes. That fails its hook.
func (r Record) Refused(v View, reason string) Record {
	refused := r.Commit
	r.Number, r.RebootFrom = r.NextNumber(v), ""
	if r.RelationsBefore != nil {
		r.Relations = r.RelationsBefore.Relations
	}
	if refused.Ran != nil {
		r.Progress = r.Attempt.Before
		r = r.failed(v, Outcome{Reason: "its changes were refused: " + reason})
	}
	r = r.commit(v, refused.Ran, workloadOnly(refused.Changes))
	// Without the address keys, this commit has nothing that can be refused in its turn.
	r.Commit.Changes.Relations = nil
	return r.withRefusedTask(refused, reason)
}

// done counts the last attempt's hook as having run.
func (r Record) done(v View) Record {
	hook, goal := r.Attempt.Hook, r.Attempt.Goal
	goal.Charm = cmp.Or(r.Files.Stamp, goal.Charm)
	r.Progress, r.Failure = r.Progress.After(hook, goal, r.Files.URL), nil
	switch hook.Kind {
	case domain.Start:
		r.StartedIn, r.Progress.Boot, r.StatusAt = v.Boot, v.Boot, v.Now
	case domain.UpdateStatus:
		r.StatusAt = v.Now
	}
	return r.afterRelationHook()
}

func (r Record) failed(v View, outcome Outcome) Record {
	r.Failure = &domain.HookFailure{
		Hook: r.Attempt.Hook, Number: r.Number, Tries: r.Attempt.FailedTries + 1, At: v.Now,
		ExitCode: outcome.ExitCode, Reason: outcome.Reason, Output: outcome.Output,
	}
	return r
}

// skip counts the failed hook as done. What has changed since it last began is still owed.
func (r Record) skip(v View) Record {
	if resolution := r.resolution(v); resolution != nil {
		r.Resolved = resolution.Serial
	}
	return r.done(v).restate(v)
}

// restate commits the record as it is, under a new number. A dying leader resigns with it.
func (r Record) restate(v View) Record {
	r.Number = r.NextNumber(v)
	var changes domain.UnitChanges
	if v.Unit.LastHook < r.Committed {
		changes = domain.UnitChanges{Workload: r.Workload, WorkloadVersion: r.WorkloadVersion}
	}
	r = r.commit(v, nil, changes)
	if v.Goal.Dying && v.Goal.LeaderEpoch != 0 {
		r.Commit.Resign, r.Resigned = true, v.Goal.LeaderEpoch
	}
	return r
}

// restateWorkload adds to the commit what the earlier ones said of the workload, for controllers that have lost those.
func (r Record) restateWorkload(v View) Record {
	commit := *r.Commit
	commit.Changes.Workload, commit.Changes.WorkloadVersion = r.Workload, r.WorkloadVersion
	r.Commit, r.CommitFollows = &commit, v.Unit.LastHook
	return r
}

func (r Record) commit(v View, ran *domain.RunningHook, changes domain.UnitChanges) Record {
	r.Workload, r.WorkloadVersion = cmp.Or(changes.Workload, r.Workload), cmp.Or(changes.WorkloadVersion, r.WorkloadVersion)
	changes = r.withAddresses(v, changes)
	r.Committed, r.CommitFollows, r.RelationsBefore = r.Number, v.Unit.LastHook, nil
	r.Commit = &domain.HookCommit{
		Unit: v.Unit.Key.Name, Incarnation: r.Incarnation, Number: r.Number, Ran: ran,
		Progress: r.Progress, Failure: r.Failure, Resolved: r.Resolved, Changes: changes,
	}
	return r
}

func workloadOnly(changes domain.UnitChanges) domain.UnitChanges {
	return domain.UnitChanges{Workload: changes.Workload, WorkloadVersion: changes.WorkloadVersion}
}

// needsSuccess reports whether any of the changes is of a kind that only a success commits.
func needsSuccess(changes domain.UnitChanges) bool {
	return changes.Ports != nil || len(changes.State) > 0 || len(changes.AddStorage) > 0 || len(changes.Relations) > 0 || changes.Secrets != nil
}
