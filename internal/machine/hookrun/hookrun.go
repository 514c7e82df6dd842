// Package hookrun runs one hook of a charm, and answers the hook tools that it calls.
package hookrun

import (
	"context"
	"io"
	"log/slog"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Unit is what the hook tools need from the uniter. A method that must ask the
// controllers waits for them to come back, until its context ends.
type Unit interface {
	// Lead returns the epoch in which the unit leads for the next 30 seconds, or 0 if it does not lead.
	Lead(ctx context.Context) (epoch uint64, err error)
	// SetWorkload passes on a new status or version, without waiting. Either may be nil.
	SetWorkload(status *domain.WorkloadStatus, version *string)
	// ChangeAsLeader records the leader's changes now. It fails with Forbidden if the unit no longer leads.
	ChangeAsLeader(ctx context.Context, changes domain.UnitChanges) error
	// State returns what was kept with state-set before this hook.
	State(ctx context.Context) (map[string]string, error)
	// Application returns the status of the application and of its units.
	Application(ctx context.Context) (*musterv1.Application, error)
	Credential(ctx context.Context) (*musterv1.GetCloudCredentialResponse, error)
	// Resource fetches one of the unit's resources if need be, and returns its path.
	Resource(ctx context.Context, name string) (string, error)
	// StorageLocation returns the folder of one of the unit's instances of storage.
	StorageLocation(id domain.StorageID) string
}

// Config is what a Runner needs.
type Config struct {
	// Dir is the runner's own folder, for the hook tools and its note of the running hook.
	Dir   string
	Clock clock.Clock
}

// Runner runs a machine's hooks. The caller holds the machine lock.
type Runner struct{}

// New puts the hook tools in place, and ends any hook that an earlier agent left running.
func New(Config) (*Runner, error) { return &Runner{}, nil }

// Request is one hook, or one command, to run.
type Request struct {
	// Hook is zero for a command.
	Hook domain.Hook
	// Script is a command for the shell, whose output goes to Stdout and Stderr.
	Script         string
	Stdout, Stderr io.Writer

	CharmDir     string
	Assignment   domain.UnitAssignment
	Environment  domain.HookEnvironment
	APIAddresses []string
	Unit         Unit
	// Logger takes the hook's output and juju-log.
	Logger *slog.Logger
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

// Result is how a hook ended.
type Result struct {
	// Missing means that the charm has no such hook, which counts as success.
	Missing bool
	// ExitCode is 128 plus the signal's number for a hook that was killed.
	ExitCode int
	// Output is its last lines.
	Output []string
	// Changes holds only what differs from the assignment and the unit's state, and none of the leader's.
	// Unless the hook succeeded, it has only the workload's status and version.
	Changes domain.UnitChanges
	Reboot  Reboot
}

// Run runs a hook to its end. If the context ends first, it kills the hook's process group.
// An error means that the hook could not be started or did not end by itself; the result then has what it had done.
func (r *Runner) Run(context.Context, Request) (Result, error) {
	return Result{}, errors.NotImplementedf("running a hook")
}
