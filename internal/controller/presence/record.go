package presence

import (
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
)

// record is what the table knows of one machine's agent.
type record struct {
	attachments []attachment
	// grace is when it will count as absent, unless it is attached.
	grace time.Time
	// last is when it last went down or came back; zero if it never has.
	last Change
	// controller means that the machine is a member of raft.
	controller bool
	// silentUntil is set when raft cannot reach the machine. It outlasts the
	// machine's role, for as long as a dead agent's stream can seem to be open.
	silentUntil time.Time
	// holderFolder is that of the agent that was last admitted.
	holderFolder api.Folder
	duplicate    *duplicate
	// shown is what the last sweep saw, and version the table's when that last changed.
	shown   appearance
	version uint64
}

// attachment is an open stream.
type attachment struct {
	member domain.MemberID
	// run is empty if the controller runs release 0.1.0, and does not say.
	run    string
	folder api.Folder
	since  time.Time
	// superseded means that its controller is being told to end it.
	superseded bool
}

// duplicate is a second agent that keeps trying to attach.
type duplicate struct {
	address string
	folder  api.Folder
	until   time.Time
}

func (r *record) state(now time.Time) State {
	silent := now.Before(r.silentUntil)
	switch {
	case len(r.attachments) > 0:
		return Attached
	case !now.Before(r.grace), silent && !r.controller:
		return Absent
	case silent, r.last.Down:
		return Missing
	default:
		return Expected
	}
}

// update brings last up to date, and reports whether that changed it.
func (r *record) update(now time.Time) bool {
	state, at := r.state(now), now
	if state == Absent && r.grace.After(now) {
		r.grace = now
	}
	if state.Down() == r.last.Down {
		return false
	}
	if state == Absent {
		at = r.grace
	}
	// The wall clock of an earlier leader may have been ahead.
	if at = at.UTC(); !at.After(r.last.At) {
		at = r.last.At.Add(time.Microsecond)
	}
	r.last.At, r.last.Down = at, state.Down()
	return true
}
