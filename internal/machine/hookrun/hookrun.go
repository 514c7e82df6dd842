// Package hookrun runs one hook of a charm, and answers the hook tools that it calls.
package hookrun

import (
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

// Unit is what the hook tools need from the uniter.
type Unit = hooktool.Unit

// Config is what a Runner needs.
type Config struct {
	// Dir is the runner's own folder, for the hook tools and its note of the running hook.
	Dir   string
	Clock clock.Clock
	// Program is a build of cmd/muster-hook-tool. If it is nil, the one that "make build" embeds is used.
	Program []byte
}

// Runner runs a machine's hooks. The caller holds the machine lock.
type Runner struct {
	clock clock.Clock
	tools toolbox
	notes notes
	drain drain
	// unusable is why no hook can be run. Each hook fails with it, so that operators see it.
	unusable error
}

// New puts the hook tools in place, and ends any hook that an earlier agent left running.
func New(config Config) (*Runner, error) {
	if config.Dir == "" || config.Clock == nil {
		return nil, errors.NotValidf("a hook runner without a Dir or a Clock")
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	r := &Runner{clock: config.Clock, tools: toolbox{dir}}
	if r.notes, err = openNotes(filepath.Join(dir, "running"), config.Clock); err != nil {
		return nil, errors.Annotate(err, "preparing to run hooks")
	}
	if err := r.notes.endAll(); err != nil {
		return nil, errors.Annotate(err, "ending the hook that an earlier agent left running")
	}
	program := config.Program
	if program == nil {
		if program, r.unusable = embeddedProgram(); r.unusable != nil {
			return r, nil
		}
	}
	if err := r.tools.install(program); err != nil {
		return nil, errors.Annotate(err, "installing the hook tools")
	}
	return r, nil
}

// Request is one hook, or one command, to run.
type Request struct {
	// Hook is zero for a command or an action.
	Hook domain.Hook
	// Task is set for an action, whose output goes to Stdout and Stderr.
	Task *Task
	// Script is a command for the shell, whose output goes to Stdout and Stderr.
	Script         string
	Stdout, Stderr io.Writer
	// Stdin is a script's input, or nil for none.
	Stdin *os.File

	CharmDir string
	// Assignment must include what the unit's earlier hooks changed: a call that would not change it is dropped.
	Assignment  domain.UnitAssignment
	Environment domain.HookEnvironment
	Relations   unitstate.HookRelations
	// OtherPorts has the open ports of the machine's other units, which this one may not open.
	OtherPorts   map[domain.UnitName][]domain.OpenPort
	APIAddresses []string
	Unit         Unit
	// Logger takes the hook's output and juju-log.
	Logger *slog.Logger
}

// Reboot is what juju-reboot asked for.
type Reboot = hooktool.Reboot

// The kinds of reboot.
const (
	NoReboot = hooktool.NoReboot
	// RebootAfter follows the commit of a hook that succeeded.
	RebootAfter = hooktool.RebootAfter
	// RebootNow means that the hook was killed, and is to run again after the boot.
	RebootNow = hooktool.RebootNow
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
	// Unless the hook succeeded, it has only the workload's status and version. Those are
	// set whenever SetWorkload was called for them, even if the hook changed them back.
	Changes domain.UnitChanges
	Reboot  Reboot
}

// Run runs a hook to its end. If the context ends first, it kills the hook's process group.
// An error means that the hook could not be started or did not end by itself; the result then has what it had done.
func (r *Runner) Run(ctx context.Context, request Request) (Result, error) {
	command, err := commandFor(request)
	switch {
	case errors.Is(err, errNoHook):
		return Result{Missing: true}, nil
	case err != nil:
		return Result{}, err
	case r.unusable != nil:
		return Result{}, r.unusable
	}
	running, kill := context.WithCancel(ctx)
	defer kill()
	log := newHookLog(request)
	tools := hooktool.NewContext(hooktool.Config{
		Hook: request.Hook, Assignment: request.Assignment, Environment: request.Environment, OtherPorts: request.OtherPorts,
		Relations: request.Relations, Unit: request.Unit, Log: log.fromCharm, Kill: kill, Task: request.Task,
	})
	socket, err := serve(ctx, r.clock, request, tools)
	if err != nil {
		return Result{}, errors.Annotate(err, "opening the socket for the hook tools")
	}
	var result Result
	result.ExitCode, err = r.execute(running, process{
		command: command, dir: request.CharmDir, stdin: request.Stdin, stdout: log.stdout, stderr: log.stderr,
		environment: environmentFor(request, r.tools.linksDir(), socket),
	})
	socket.close()
	result.Output = log.finish()
	result.Changes, result.Reboot = tools.Outcome(err == nil && result.ExitCode == 0)
	if result.Reboot == RebootNow && errors.Is(err, context.Canceled) {
		return result, nil
	}
	return result, err
}
