// Package hooktool is the hook tools, such as config-get and status-set: their flags, their
// output, and what they do. A Context holds what one hook sees and has changed.
//
// To add a tool, write the function that defines it and give it a line in table.go.
package hooktool

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// Unit is what the hook tools need from the uniter. A method that must ask the controllers
// waits for them to come back, until its context ends. Methods may be called concurrently.
type Unit interface {
	// Lead returns the epoch in which the unit leads for the next 30 seconds, or 0 if it does not lead.
	Lead(ctx context.Context) (epoch uint64, err error)
	// SetWorkload passes on a new status or version, without waiting. Either may be nil.
	SetWorkload(status *domain.WorkloadStatus, version *string)
	// ChangeAsLeader records the leader's changes now. It fails with Forbidden if the unit no longer leads.
	ChangeAsLeader(ctx context.Context, changes domain.UnitChanges) error
	// State returns what was kept with state-set before this hook.
	State(ctx context.Context) (map[string]string, error)
	// Application returns the status of the application and of its units, and if asked, the same of the related ones.
	Application(ctx context.Context, withRelated bool) (*musterv1.GetUnitApplicationResponse, error)
	Credential(ctx context.Context) (*musterv1.GetCloudCredentialResponse, error)
	// Resource fetches one of the unit's resources if need be, and returns its path.
	Resource(ctx context.Context, name string) (string, error)
	// StorageLocation returns the folder of one of the unit's instances of storage.
	StorageLocation(id domain.StorageID) string
	Secrets
}

// Reboot is what juju-reboot asked for.
type Reboot int

// The kinds of reboot.
const (
	NoReboot Reboot = iota
	// RebootAfter follows the commit of a hook that succeeded.
	RebootAfter
	// RebootNow means that the hook was killed, and is to run again after the boot.
	RebootNow
)

// Config describes one hook to its tools.
type Config struct {
	// Hook is zero for a command.
	Hook domain.Hook
	// Task is set for an action.
	Task *Task
	// Assignment must include what the unit's earlier hooks changed: a call that would not change it is dropped.
	Assignment  domain.UnitAssignment
	Environment domain.HookEnvironment
	Relations   unitstate.HookRelations
	// OtherPorts has the open ports of the machine's other units.
	OtherPorts map[domain.UnitName][]domain.OpenPort
	Unit       Unit
	// Log takes what juju-log is given.
	Log func(level slog.Level, message string)
	// Kill begins to kill the hook.
	Kill func()
}

// Context answers the tools of one hook, which may run concurrently.
type Context struct {
	config Config
	// These wait for the controllers, so each has a lock of its own.
	leader  leadership
	state   unitState
	secrets secretBuffer

	mu sync.Mutex
	// workload and version are nil until this hook changes them.
	workload     *domain.WorkloadStatus
	version      *string
	ports        openPorts
	addedStorage map[string]int
	relations    relationWrites
	reboot       Reboot
}

// NewContext returns the context of a hook that is about to start.
func NewContext(config Config) *Context {
	c := &Context{config: config, ports: portsOf(config.Assignment.Unit.Ports), addedStorage: map[string]int{}}
	c.leader.begin(config.Assignment)
	return c
}

// Outcome returns what the hook changed, and the reboot that it asked for. No tool may be running.
//
// A status or version that was changed and changed back is included, since
// the controllers may have heard only of the first change.
func (c *Context) Outcome(succeeded bool) (domain.UnitChanges, Reboot) {
	changes := domain.UnitChanges{Workload: c.workload, WorkloadVersion: c.version}
	switch {
	case c.reboot == RebootNow:
		return changes, RebootNow
	case !succeeded:
		return changes, NoReboot
	}
	if !c.ports.equal(portsOf(c.config.Assignment.Unit.Ports)) {
		changes.Ports = new(c.ports.stored())
	}
	if len(c.addedStorage) > 0 {
		changes.AddStorage = maps.Clone(c.addedStorage)
	}
	c.addRelationChanges(&changes)
	c.secrets.addTo(&changes)
	changes.State = difference(c.state.before, c.state.now)
	return changes, c.reboot
}

func (c *Context) unitName() domain.UnitName { return c.config.Assignment.Unit.Key.Name }
