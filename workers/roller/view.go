package roller

import (
	"time"

	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// View is all that one operation's next steps are decided from.
type View struct {
	store.RollingOperation
	// ModelName is set while a machine is being installed again.
	ModelName string
	// Machines has those of the tasks that have not ended, unless they have been removed, and
	// the containers of those that are under way.
	Machines map[domain.MachineID]Machine
	// Cluster is filled in only if a task that has not ended is a controller's.
	Cluster Cluster
	// Timers has an entry for each task that is under way.
	Timers map[domain.TaskID]Timers
	// Results has those of the jobs that have ended.
	Results map[JobID]domain.CommandOutput
}

// Machine is a machine's record. The other fields are set while a task is under way on it, or on its host.
type Machine struct {
	domain.Machine
	Presence   presence.State
	Attempts   []domain.Attempt
	Units      []domain.UnitContext
	Containers []domain.MachineID
}

// Cluster is how the controllers stand.
type Cluster struct {
	domain.Controllers
	Leader domain.MemberID
	// Unreachable has the members that did not answer just now.
	Unreachable []domain.MemberID
	// CaughtUp holds those that did, and have the log.
	CaughtUp map[domain.MemberID]bool
}

// Timers say how long this leader has seen a task under way, at its present step, and with no change at all.
type Timers struct{ Total, InStep, Unchanged time.Duration }

// JobID names one call that takes longer than a pass.
type JobID string

// Command is a shell command for a machine's agent. The agent runs one ID at most once, and answers a repeat with the first result.
type Command struct {
	ID      string
	Machine domain.MachineKey
	// On has the claim, since an agent that is installed later has no record of what has run, and a deposed leader may still be sending.
	On execrelay.System
	// Unit is set if it is to run in a hook context.
	Unit    domain.UnitName
	Script  string
	Timeout time.Duration
	// Interrupt kills the command, or keeps it from beginning.
	Interrupt bool
}

// Job returns the id of the call that sends the command.
func (c Command) Job() JobID {
	id := c.ID + string(c.On.Boot)
	if c.Interrupt {
		return JobID(id + " interrupt")
	}
	return JobID(id)
}

// Step is what to do for one task. The zero Step does nothing.
type Step struct {
	// Change is to be committed.
	Change *store.AdvanceTask
	// Run is to be sent, unless it is on its way. It is the step until its result is in the view.
	Run *Command
	// Power is to be asked of the cloud, in the same way.
	Power *PowerCall
}
