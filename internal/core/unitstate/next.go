package unitstate

import (
	"hash/fnv"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// StepKind is something that a driver does for a unit.
type StepKind string

// The kinds of step. Each says what the driver does, and which record it then saves.
const (
	// Wait does nothing until the view changes, or until Step.Until if that is set.
	Wait StepKind = "wait"
	// SetAside moves the unit's folder away, as it is another application's. The record is then zero.
	SetAside StepKind = "set-aside"
	// Create saves [New], with a new incarnation.
	Create StepKind = "create"
	// Begin calls BeginUnit with the record's incarnation, to replace the assignment's.
	Begin StepKind = "begin"
	// Save saves Step.Record.
	Save StepKind = "save"
	// Commit sends Record.Commit. It is the step until the assignment shows that commit.
	// If the controllers refuse its changes, the driver saves [Record.Refused].
	Commit StepKind = "commit"
	// Unpack saves [Record.Unpacking], puts the assignment's charm in place, and saves [Record.Unpacked].
	Unpack StepKind = "unpack"
	// Run takes the machine lock, saves [Record.BeginHook], runs Step.Hook, and saves [Record.End].
	// Before leader-elected it has the controllers confirm the lead.
	Run StepKind = "run"
	// Reboot takes the machine lock, and reboots.
	Reboot StepKind = "reboot"
	// Finish deletes the unit's files, the record last, and calls FinishUnit.
	Finish StepKind = "finish"
)

// Step is the one thing to do next for a unit.
type Step struct {
	Kind   StepKind
	Hook   domain.Hook
	Task   domain.UnitTask
	Record Record
	Until  time.Time
	// Why tells people the reason for a Save or a Wait.
	Why string
	// Routine marks a Save that is not worth a line in the log.
	Routine bool
}

// String describes the step to people.
func (s Step) String() string {
	switch {
	case s.Kind == Run:
		return "run " + s.Hook.Name()
	case s.Why != "":
		return string(s.Kind) + ": " + s.Why
	}
	return string(s.Kind)
}

func save(r Record, why string) Step { return Step{Kind: Save, Record: r, Why: why} }

// Next returns the next step. Nothing of the unit may be running.
func Next(r Record, v View) Step {
	if step, needed := r.nextToAgree(v); needed {
		return step
	}
	return r.withTasks(v, r.nextWithoutTasks(v))
}

func (r Record) nextWithoutTasks(v View) Step {
	resolution := r.resolution(v)
	switch {
	case v.Goal.Dying && r.Leads(v) != 0:
		return save(r.restate(v), "giving up the lead")
	case !v.Goal.Dying && r.Resigned != 0:
		// Only a new generation brings a unit back to life, and it may use that epoch again.
		r.Resigned = 0
		return save(r, "the unit is no longer being removed, and may lead again")
	case r.RebootFrom != "" && r.RebootFrom == v.Boot:
		return Step{Kind: Reboot}
	case resolution != nil && (r.Failure == nil || r.Failure.Hook != resolution.Hook):
		r.Resolved = resolution.Serial
		return save(r.restate(v), "the failure that was resolved has already ended")
	case r.Failure != nil:
		return r.nextInError(v)
	case v.Goal.Dying:
		if step, needed := r.nextInRelations(v); needed {
			return step
		}
		if hook, owed := r.Progress.Owed(v.Goal); owed {
			return r.run(hook)
		}
		return Step{Kind: Finish}
	}
	return r.nextWhileAlive(v)
}

// nextToAgree returns the step, if one is needed, that has the record and the controllers agree.
func (r Record) nextToAgree(v View) (Step, bool) {
	begun := v.Unit.Incarnation == r.Incarnation
	switch {
	case r.Exists() && r.Application != v.Application:
		return Step{Kind: SetAside}, true
	case v.Goal.Dying && r.Number == 0:
		// Nothing has run from this disk, or the files have been deleted already.
		return Step{Kind: Finish}, true
	case !r.Exists() && v.AwaitsAddress:
		return Step{Kind: Wait, Why: "the cloud has yet to report the machine's addresses"}, true
	case !r.Exists():
		return Step{Kind: Create}, true
	case r.Running != "":
		// Reports may have been sent, and only a commit clears them.
		return save(r.End(v, Outcome{Ending: Failed, Reason: "the agent stopped during the hook", Reported: true}),
			"the agent stopped during a "+string(r.Running)), true
	case !begun:
		return Step{Kind: Begin}, true
	case r.Commit != nil && v.Unit.LastHook < r.CommitFollows:
		return save(r.restateWorkload(v), "the controllers have lost some of the unit's commits"), true
	case r.Commit != nil && v.Unit.LastHook < r.Commit.Number && len(r.misdirected(v)) > 0:
		return save(r.redirect(v), "the id of one of the unit's relations is now another relation's"), true
	case r.Commit != nil && v.Unit.LastHook < r.Commit.Number:
		return Step{Kind: Commit}, true
	case v.Unit.LastHook != r.Committed:
		return save(r.restate(v), "the controllers' record of the unit differs from this machine's"), true
	case r.Commit != nil && r.Commit.Changes.Secrets.HasContent():
		r.Commit = nil
		return routine(r, "dropping a commit that has landed, as it holds a secret"), true
	}
	return Step{}, false
}

// CanRunCommand reports whether an operator's command may begin, once it has the machine lock.
func (r Record) CanRunCommand(v View) bool {
	kind := Next(r, v).Kind
	return r.Files.Stamp != "" && (kind == Wait || kind == Run || kind == RunTask || kind == Unpack)
}

// resolution returns the operator's answer that has yet to be acted on, or nil.
func (r Record) resolution(v View) *domain.Resolution {
	if given := v.Unit.Resolution; given != nil && given.Serial != r.Resolved {
		return given
	}
	return nil
}

func (r Record) nextInError(v View) Step {
	hook, resolution := r.Failure.Hook, r.resolution(v)
	retryAt := r.Failure.At.Add(r.Failure.RetryDelay())
	// New files may have fixed the hook, and a clock that was set back must not put off the retry.
	retryIsDue := !v.Now.Before(retryAt) || r.Files.Stamp != r.Attempt.Goal.Charm || v.Now.Before(r.Failure.At)
	switch {
	case v.Unit.ForceRefresh && r.Files.Stamp != v.Goal.Charm:
		return Step{Kind: Unpack}
	case v.Goal.Dying && v.Unit.Forced:
		return save(r.skip(v), "skipping "+hook.Name()+", as the removal is forced")
	case resolution != nil && resolution.Skip:
		return save(r.skip(v), "skipping "+hook.Name()+", as it was resolved with --no-retry")
	case resolution == nil && !v.Environment.RetryHooks:
		return r.wait(v, time.Time{}, hook.Name()+" has failed, and must be resolved")
	case resolution == nil && !retryIsDue:
		return r.wait(v, retryAt, hook.Name()+" has failed, and will be tried again")
	case hook.Kind == domain.LeaderElected && r.Leads(v) == 0:
		return save(r.skip(v), "skipping leader-elected, as the unit no longer leads")
	case hook == v.Goal.Secrets.Lapsed:
		return save(r.skip(v), "skipping "+hook.Name()+", as the secret no longer calls for it")
	}
	return r.run(hook)
}

func (r Record) nextWhileAlive(v View) Step {
	hook, owed := r.Progress.Owed(v.Goal.At(v.Now))
	rebooted := r.Progress.Started && !r.Progress.Stopped && r.StartedIn != v.Boot
	statusDue := r.statusDue(v)
	switch {
	case rebooted && r.Files.Stamp == r.Progress.Charm:
		// The workload comes back first, without waiting for a download.
		return r.run(domain.Hook{Kind: domain.Start})
	case r.Files.Stamp != v.Goal.Charm:
		return Step{Kind: Unpack}
	}
	if step, needed := r.nextToEnter(v); needed {
		return step
	}
	if owed {
		return r.run(hook)
	}
	for _, next := range []func(Record, View) (Step, bool){Record.nextToReaddress, Record.nextInRelations, Record.nextToCatchUp} {
		if step, needed := next(r, v); needed {
			return step
		}
	}
	if !statusDue.IsZero() && !v.Now.Before(statusDue) {
		return r.run(domain.Hook{Kind: domain.UpdateStatus})
	}
	if due := v.Goal.Secrets.Next.Due; !due.IsZero() && (statusDue.IsZero() || due.Before(statusDue)) {
		return r.wait(v, due, "idle")
	}
	return r.wait(v, statusDue, "idle")
}

func (r Record) run(hook domain.Hook) Step {
	if r.Files.Stamp == "" {
		return Step{Kind: Unpack}
	}
	return Step{Kind: Run, Hook: hook}
}

func (r Record) wait(v View, until time.Time, why string) Step {
	if v.Unit.Obstacle != "" {
		return save(r.restate(v), "nothing is in the unit's way any more")
	}
	return Step{Kind: Wait, Until: until, Why: why}
}

// statusDue returns when update-status is next to run, or zero for never. Each unit has
// its own moment within the interval, so that units which started together do not stay so.
func (r Record) statusDue(v View) time.Time {
	interval := v.Environment.UpdateStatusInterval
	switch {
	case interval <= 0:
		return time.Time{}
	case v.Now.Before(r.StatusAt):
		// The clock has been set back.
		return v.Now
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(string(v.Unit.Key.Name) + string(v.Application)))
	offset := time.Duration(hash.Sum64() % uint64(interval)) //nolint:gosec // The interval is positive.
	return r.StatusAt.Add(interval/2 - offset).Truncate(interval).Add(interval + offset)
}
