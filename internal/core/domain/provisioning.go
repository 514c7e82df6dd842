package domain

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// Provisioning is a machine with its attempts.
type Provisioning struct {
	Key MachineKey `json:"key"`
	// Machine is nil once the record is removed.
	Machine *Machine `json:"machine,omitempty"`
	// Attempts come oldest first.
	Attempts []Attempt `json:"attempts,omitempty"`
}

// Current returns the attempt that the machine is counting on, or else a zero one.
func (p Provisioning) Current() (Attempt, bool) {
	if p.Machine != nil {
		if i := p.index(p.Machine.Claim); i >= 0 {
			return p.Attempts[i], true
		}
	}
	return Attempt{}, false
}

// Wants reports whether the machine still has a use for an attempt's instance.
func (p Provisioning) Wants(attempt Attempt) bool {
	return p.Machine != nil && p.Machine.Life != Dead && p.Machine.Claim == attempt.Claim
}

// GivesUp reports whether an attempt is to be abandoned, and its instance released unless it is kept.
func (p Provisioning) GivesUp(attempt Attempt) bool {
	return attempt.Phase.Open() && !p.Wants(attempt) && !p.HoldsUntilReplaced(attempt)
}

// NeedsAttempt reports whether a new attempt should be made.
func (p Provisioning) NeedsAttempt() bool {
	m := p.Machine
	return m != nil && m.Life == Alive && m.Claim == "" && !m.Halted && !m.Started() && m.Adopted == ""
}

// Removable reports whether nothing is left of the machine but its record.
func (p Provisioning) Removable() bool {
	return p.Machine != nil && p.Machine.Life == Dead &&
		!slices.ContainsFunc(p.Attempts, func(a Attempt) bool { return !a.Phase.Over() })
}

// NextNumber returns the number of the machine's next attempt.
func (p Provisioning) NextNumber() int {
	if len(p.Attempts) == 0 {
		return 1
	}
	return p.Attempts[len(p.Attempts)-1].Number + 1
}

func (p Provisioning) index(claim plugins.Claim) int {
	return slices.IndexFunc(p.Attempts, func(a Attempt) bool { return a.Claim == claim })
}

// EventKind is a step in provisioning a machine.
type EventKind string

// Events about a machine.
const (
	// EventClaimed begins an attempt with Claim and Candidate.
	EventClaimed EventKind = "claimed"
	// EventBlocked gives the Failure that the machine waits on; Final halts it.
	EventBlocked EventKind = "blocked"
	// EventRemoved deletes the record of a dead machine.
	EventRemoved EventKind = "removed"
)

// Events about the attempt that Claim names.
const (
	// EventAcquired gives the Instance.
	EventAcquired EventKind = "acquired"
	// EventIdentified gives the Instance of an attempt that has joined without
	// one on record, as after a recovery. It needs format 2.
	EventIdentified EventKind = "identified"
	// EventMissed says that the candidate was no longer available. It does not count as a failure.
	EventMissed EventKind = "missed"
	// EventStarted says that the instance is booting.
	EventStarted EventKind = "started"
	// EventFailed gives the Failure. Final halts the machine, and the instance
	// is released unless Inspect is set.
	EventFailed EventKind = "failed"
	// EventAbandoned commits to releasing an instance that is no longer wanted.
	EventAbandoned EventKind = "abandoned"
	// EventFound gives an Instance that turned up under a claim already given up.
	EventFound EventKind = "found"
	// EventLingering gives the Note on an unfinished release.
	EventLingering EventKind = "lingering"
	// EventReleased says that the claim holds nothing.
	EventReleased EventKind = "released"
	// EventKept leaves the instance to the operator.
	EventKept EventKind = "kept"
	// EventSpared says that a release found the instance marked to be kept, and
	// left it. It needs format 2.
	EventSpared EventKind = "spared"
	// EventSettled says that no unanswered call can land any more.
	EventSettled EventKind = "settled"
)

// Event is one step of progress. Its kind says which fields it uses.
type Event struct {
	Kind      EventKind         `json:"kind"`
	Machine   MachineKey        `json:"machine"`
	Claim     plugins.Claim     `json:"claim,omitempty"`
	Candidate plugins.Candidate `json:"candidate,omitzero"`
	Instance  plugins.Instance  `json:"instance,omitzero"`
	Failure   *Failure          `json:"failure,omitempty"`
	Final     bool              `json:"final,omitempty"`
	Inspect   bool              `json:"inspect,omitempty"`
	Note      string            `json:"note,omitempty"`
	// Round is the machine's Round when the step was decided.
	Round int `json:"round,omitempty"`
	// Doubt is added to the attempt's, by every kind of event.
	Doubt Doubt `json:"doubt,omitzero"`
}

// Outdated is the refusal of an event that does not apply to the stored state.
func (e Event) Outdated() error {
	return Conflictf("machine %s has moved on, so %q no longer applies", e.Machine.ID, e.Kind)
}

// After returns the provisioning as the event leaves it. It refuses, with a
// Conflict, an event that was decided on a state that no longer holds.
func (p Provisioning) After(event Event, now time.Time) (Provisioning, error) {
	p.Attempts = slices.Clone(p.Attempts)
	if p.Machine != nil {
		p.Machine = new(*p.Machine)
	}
	var applied bool
	switch event.Kind {
	case EventClaimed, EventBlocked, EventRemoved:
		applied = p.applyToMachine(event, now)
	default:
		i := p.index(event.Claim)
		applied = i >= 0 && p.applyToAttempt(&p.Attempts[i], event, now)
	}
	if !applied {
		return Provisioning{}, event.Outdated()
	}
	p.Attempts = slices.DeleteFunc(p.Attempts, func(a Attempt) bool {
		nothingToShow := a.Instance.ID == "" && a.Failure == nil
		return a.Phase.Over() && !a.Doubt.Any() && (p.Machine == nil || nothingToShow)
	})
	return p, nil
}

func (p *Provisioning) applyToMachine(event Event, now time.Time) bool {
	m := p.Machine
	if m == nil {
		return false
	}
	switch {
	case event.Kind == EventRemoved && p.Removable():
		p.Machine = nil
	case event.Round != m.Round:
		return false
	case event.Kind == EventClaimed && p.NeedsAttempt() && event.Claim != "" && p.index(event.Claim) < 0:
		p.Attempts = append(p.Attempts, Attempt{
			Claim: event.Claim, Machine: p.Key, Number: p.NextNumber(), Cloud: m.Cloud,
			Candidate: event.Candidate, Phase: Claimed, Began: now, Since: now, Reprovisions: m.Reprovisioning != nil,
		})
		m.Claim, m.Obstacle = event.Claim, nil
	case event.Kind == EventBlocked && event.Claim == m.Claim && !m.Started() && !m.Halted:
		m.Obstacle, m.Halted = event.Failure, event.Final && m.Claim == ""
	default:
		return false
	}
	return true
}

func (p *Provisioning) applyToAttempt(a *Attempt, event Event, now time.Time) bool {
	wanted, before := p.Wants(*a), a.Phase
	adoption := a.Tenure != plugins.Acquired
	// A late adoption takes nothing, so there is nothing to look for later.
	event.Doubt.Acquire = event.Doubt.Acquire && !adoption
	a.Doubt = a.Doubt.Or(event.Doubt)
	event.Instance.Mark = plugins.Mark{}
	switch kind := event.Kind; {
	case kind == EventAcquired && a.Phase == Claimed && event.Instance.ID != "":
		a.Phase, a.Instance = Acquired, event.Instance
		if adoption {
			// It runs already, and must not be started.
			a.Phase = Booting
		}
	case kind == EventIdentified && a.Phase == Joined && a.Instance.ID == "" && event.Instance.ID != "":
		a.Instance, a.Lost = event.Instance, false
	case kind == EventMissed && a.Phase == Claimed:
		a.Phase = Released
	case kind == EventStarted && a.Phase == Acquired:
		a.Phase, a.Instance.State = Booting, plugins.StateBooting
	case kind == EventStarted && a.Phase == Joined:
		// The agent was quicker, but the doubt is still worth keeping.
	case kind == EventFailed && a.Phase.UnderWay() && wanted && event.Failure != nil && p.Machine.Life == Alive:
		// Once removal is asked for, it decides whether the instance is kept.
		a.Phase, a.Failure = Releasing, event.Failure
		if event.Final && event.Inspect {
			a.Phase = Failed
		}
		p.Machine.Failures++
		p.Machine.Halted = event.Final
	case kind == EventAbandoned && a.Phase.Open() && !wanted && !p.Keeps(*a):
		a.Phase = Releasing
	case kind == EventFound && (a.Phase == Releasing || a.Phase == Released) && event.Instance.ID != "":
		a.Phase, a.Instance = Releasing, event.Instance
	case kind == EventLingering && (a.Phase == Releasing || p.Keeps(*a)):
		a.Note = event.Note
	case kind == EventReleased && a.Phase == Releasing:
		a.Phase, a.Note = Released, ""
	case kind == EventKept && p.Keeps(*a), kind == EventSpared && a.Phase == Releasing:
		a.Phase, a.Note = Kept, ""
	case kind == EventSettled && a.Doubt.Any():
		a.Doubt = Doubt{}
	default:
		return false
	}
	if a.Phase != before {
		a.Since = now
		if wanted {
			p.Machine.Obstacle = event.Failure
			if !a.Phase.Open() {
				p.Machine.Claim = ""
				p.Machine.Halted = p.Machine.Halted || adoption
			}
		}
	}
	return true
}

// Keeps reports whether an attempt's instance is to be left running though
// its machine is dead.
func (p Provisioning) Keeps(a Attempt) bool {
	m := p.Machine
	return m != nil && m.Life == Dead && m.KeepInstance && m.Claim == a.Claim && a.Phase.Open() && a.Instance.ID != ""
}
