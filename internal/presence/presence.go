// Package presence is the leader's table of which agents are attached to some
// controller. It lives in memory, so a new leader starts it afresh.
package presence

import (
	"maps"
	"time"

	"github.com/muster-ha/muster/internal/domain"
)

const (
	// ReportInterval is how often a controller reports with nothing new to say.
	ReportInterval = time.Second
	// sourceTimeout is how long a controller's last report is believed.
	sourceTimeout = 4 * ReportInterval
	// hangUpGrace follows an agent's closing of its stream: time to restart.
	hangUpGrace = 5 * time.Second
	// Agents that lose a controller spread their return over returnEach for each of them.
	returnEach, longestReturn = 50 * time.Millisecond, 15 * time.Second
	// regroupGrace follows the loss of a controller or of the table: time for a
	// whole fleet to notice, and to attach elsewhere.
	regroupGrace = 40 * time.Second
)

// ReturnWindow is the time over which a controller's agents come back once
// their streams have ended, so that they do not all shake hands at once. Each is
// told it as it attaches, so it grows fast: few of a large fleet get a short one.
func ReturnWindow(attached int) time.Duration {
	return min(time.Duration(attached)*returnEach, longestReturn).Truncate(time.Second)
}

// State is what the leader knows of one agent.
type State string

// The states of an agent that has started.
const (
	Attached State = "attached"
	// Expected means that it is not attached, but has not had time to be.
	Expected State = "expected"
	Absent   State = "absent"
)

// Report is one controller's news of the agents attached to it.
type Report struct {
	// Run is new each time the controller starts afresh; Sequence counts within it.
	Run      string `json:"run"`
	Sequence uint64 `json:"sequence"`
	// Whole means that Up is every agent, and not just the changes.
	Whole bool                `json:"whole,omitempty"`
	Up    []domain.MachineKey `json:"up,omitempty"`
	Down  []domain.MachineKey `json:"down,omitempty"`
}

// Roll is the state of some of a model's agents.
type Roll struct {
	States map[domain.MachineID]State `json:"states,omitempty"`
	// Otherwise is the state of any that is not in States.
	Otherwise State `json:"otherwise"`
}

// Of returns one agent's state.
func (r Roll) Of(id domain.MachineID) State {
	if state, listed := r.States[id]; listed {
		return state
	}
	return r.Otherwise
}

// Table is not safe for concurrent use.
type Table struct {
	warmUntil time.Time
	sources   map[domain.MemberID]*source
	// graces holds when each agent that went away will count as absent.
	graces map[domain.MachineKey]time.Time
}

type source struct {
	run      string
	sequence uint64
	heard    time.Time
	agents   map[domain.MachineKey]struct{}
	// most is how many agents it has had at once.
	most int
}

// NewTable returns the table of a term that begins now.
func NewTable(now time.Time) *Table {
	return &Table{warmUntil: now.Add(regroupGrace), sources: map[domain.MemberID]*source{}, graces: map[domain.MachineKey]time.Time{}}
}

// Take applies a report. It returns false if that is a change to something
// the table has not seen, and the whole is needed.
func (t *Table) Take(from domain.MemberID, report Report, now time.Time) bool {
	t.expire(now)
	known := t.sources[from]
	sameRun := known != nil && known.run == report.Run
	switch {
	case sameRun && report.Sequence <= known.sequence:
		return true
	case report.Whole:
		t.forget(from, now)
		known = &source{run: report.Run, agents: map[domain.MachineKey]struct{}{}}
		t.sources[from] = known
	case !sameRun || report.Sequence != known.sequence+1:
		return false
	}
	known.sequence, known.heard = report.Sequence, now
	for _, agent := range report.Up {
		known.agents[agent] = struct{}{}
		delete(t.graces, agent)
	}
	known.most = max(known.most, len(known.agents))
	for _, agent := range report.Down {
		delete(known.agents, agent)
		t.graces[agent] = now.Add(hangUpGrace + ReturnWindow(known.most))
	}
	return true
}

func (t *Table) forget(member domain.MemberID, now time.Time) {
	if known := t.sources[member]; known != nil {
		for agent := range known.agents {
			t.graces[agent] = now.Add(regroupGrace)
		}
		delete(t.sources, member)
	}
}

func (t *Table) expire(now time.Time) {
	for member, known := range t.sources {
		if now.Sub(known.heard) > sourceTimeout {
			t.forget(member, now)
		}
	}
}

// Prune drops what no longer tells anything: after the warm-up, an agent that
// the table does not mention is absent.
func (t *Table) Prune(now time.Time) {
	if now.After(t.warmUntil) {
		maps.DeleteFunc(t.graces, func(_ domain.MachineKey, until time.Time) bool { return now.After(until) })
	}
}

// Roll returns the state of some of a model's agents, or of all if none is named.
func (t *Table) Roll(model domain.ModelUUID, ids []domain.MachineID, now time.Time) Roll {
	t.expire(now)
	roll := Roll{States: map[domain.MachineID]State{}, Otherwise: Absent}
	if now.Before(t.warmUntil) {
		roll.Otherwise = Expected
	}
	note := func(agent domain.MachineKey) {
		if state, known := t.state(agent, now); known && agent.Model == model {
			roll.States[agent.ID] = state
		}
	}
	for _, id := range ids {
		note(domain.MachineKey{Model: model, ID: id})
	}
	if len(ids) > 0 {
		return roll
	}
	for agent := range t.graces {
		note(agent)
	}
	for _, known := range t.sources {
		for agent := range known.agents {
			note(agent)
		}
	}
	return roll
}

func (t *Table) state(agent domain.MachineKey, now time.Time) (State, bool) {
	for _, known := range t.sources {
		if _, attached := known.agents[agent]; attached {
			return Attached, true
		}
	}
	until, known := t.graces[agent]
	if now.Before(until) {
		return Expected, known
	}
	return Absent, known
}
