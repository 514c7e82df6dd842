package presence

import (
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/core/domain"
)

// sweepInterval lets any number of watchers share the cost of looking at every agent.
const sweepInterval = 50 * time.Millisecond

// ErrNoNews means that the leader's release cannot say what has changed.
var ErrNoNews = apierror.New(errors.NotImplemented,
	`the controller that leads runs an older release, which cannot report changes; try again once "muster upgrade-controller" has finished`)

// Cursor is how far a watcher has followed the leader's table. The zero value is before any term.
type Cursor struct {
	Term    string `json:"term"`
	Version uint64 `json:"version"`
}

// News is what a watcher needs from the leader, since it is not in the log.
type News struct {
	// Cursor is for the next request. If its term is not that of this request, any agent may have changed.
	Cursor Cursor `json:"cursor"`
	// Machines are those whose agents may be shown differently.
	Machines []domain.MachineKey               `json:"machines,omitempty"`
	Health   map[domain.MemberID]domain.Health `json:"health"`
	// Applied is the last entry in the leader's replica.
	Applied uint64 `json:"applied"`
}

// appearance is all of a record that a status depends on.
type appearance struct {
	attached  bool
	last      Change
	duplicate string
}

// Sweep looks for agents that would now be shown differently, and returns the table's
// version. It looks at them all, since many change only because time has passed.
func (t *Table) Sweep(now time.Time) uint64 {
	if now.Sub(t.swept) < sweepInterval {
		return t.version
	}
	t.swept = now
	t.expire(now)
	for _, r := range t.records {
		t.update(r, now)
		shown := appearance{attached: len(r.attachments) > 0, last: r.last}
		if r.duplicate != nil && now.Before(r.duplicate.until) {
			shown.duplicate = r.duplicate.address
		}
		if shown != r.shown {
			t.version++
			r.shown, r.version = shown, t.version
		}
	}
	return t.version
}

// ChangedAfter returns the agents that sweeps have found changed since a version.
func (t *Table) ChangedAfter(version uint64) (agents []domain.MachineKey) {
	if version == t.version {
		return nil
	}
	for agent, r := range t.records {
		if r.version > version {
			agents = append(agents, agent)
		}
	}
	return agents
}
