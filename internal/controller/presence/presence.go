// Package presence is the leader's table of which agents are attached to some
// controller, and since when. It lives in memory. A new leader starts it from
// the changes that earlier leaders recorded, and from the controllers' reports.
package presence

import (
	"cmp"
	"context"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// ReportInterval is how often a controller reports with nothing new to say.
	ReportInterval = time.Second
	// SilentAfter is how long raft must hear nothing from a controller before it is shown as down.
	SilentAfter = 2 * time.Second
	// sourceTimeout is how long a controller's last report is believed.
	sourceTimeout = 4 * ReportInterval
	// hangUpGrace follows an agent's closing of its stream: time to restart.
	hangUpGrace = 5 * time.Second
	// Agents that lose a controller spread their return over returnEach for each of them.
	returnEach, longestReturn = 50 * time.Millisecond, 15 * time.Second
	// reattachGrace follows the loss of a controller or of the table: time for a
	// whole fleet to notice, and to attach elsewhere.
	reattachGrace = 40 * time.Second
)

// ReturnWindow is the time over which a controller's agents come back once
// their streams have ended, so that they do not all shake hands at once. Each is
// told it as it attaches, so it grows fast: few of a large fleet get a short one.
func ReturnWindow(attached int) time.Duration {
	return min(time.Duration(attached)*returnEach, longestReturn).Truncate(time.Second)
}

// Silent reports whether raft has heard nothing from a controller for long enough to show it as down.
func Silent(health domain.Health) bool { return !health.Reachable && health.Silence >= SilentAfter }

// State is what the leader knows of one agent.
type State string

// The states of an agent that has started.
const (
	Attached State = "attached"
	// Expected means that it is not attached, but has not had time to be.
	Expected State = "expected"
	// Missing means that it is shown as down, but still waited for: it is a
	// controller that raft cannot reach, or it was down before this leader's term.
	Missing State = "missing"
	// Absent means that it is down, and that nothing need wait for it.
	Absent State = "absent"
)

// Down reports whether people are told that the agent is down.
func (s State) Down() bool { return s == Missing || s == Absent }

// Change is the leader's finding that an agent has gone down, or come back.
type Change struct {
	Machine domain.MachineKey `json:"machine"`
	At      time.Time         `json:"at"`
	Down    bool              `json:"down,omitempty"`
}

// Snapshot is the state of some of a model's agents.
type Snapshot struct {
	States map[domain.MachineID]State `json:"states,omitempty"`
	// Otherwise is the state of any that is not in States.
	Otherwise State `json:"otherwise"`
	// Since is when each agent last went down or came back, if it ever has.
	Since map[domain.MachineID]time.Time `json:"since,omitempty"`
	// Duplicates holds the address of a second agent that is being refused.
	Duplicates map[domain.MachineID]string `json:"duplicates,omitempty"`
}

// Reader says which agents are attached.
type Reader interface {
	// Snapshot asks the leader about some of a model's machines, or all if ids is nil.
	Snapshot(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (Snapshot, error)
}

func newSnapshot(otherwise State) Snapshot {
	return Snapshot{
		States: map[domain.MachineID]State{}, Otherwise: otherwise,
		Since: map[domain.MachineID]time.Time{}, Duplicates: map[domain.MachineID]string{},
	}
}

// SnapshotFrom returns what each agent's last change says, for when there is no leader to ask.
func SnapshotFrom(model domain.ModelUUID, latest []Change) Snapshot {
	snapshot := newSnapshot(Expected)
	for _, change := range latest {
		if change.Machine.Model != model {
			continue
		}
		if snapshot.Since[change.Machine.ID] = change.At; change.Down {
			snapshot.States[change.Machine.ID] = Missing
		}
	}
	return snapshot
}

// Of returns one agent's state.
func (r Snapshot) Of(id domain.MachineID) State { return cmp.Or(r.States[id], r.Otherwise) }
