// Package unitexec hands operators' commands to the workers that run a machine's units.
package unitexec

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Command is a script to run in a unit's hook context.
type Command struct {
	Script string
	// Stdin is nil for no input.
	Stdin          *os.File
	Stdout, Stderr io.Writer
}

// Outcome says how far a command got.
type Outcome int

// The outcomes.
const (
	NotRun Outcome = iota
	Killed
	Exited
)

// Result is how a command ended.
type Result struct {
	Outcome  Outcome
	ExitCode int
	// Err says why a command was not run.
	Err error
}

// Request is a command that waits for its unit. Whoever receives one must send exactly one result.
type Request struct {
	Command
	// Context ends when the command is to be killed, or else once its result has been passed on.
	Context context.Context
	Result  chan<- Result
}

// Router finds the worker of a unit. Its zero value is ready to use.
type Router struct {
	inboxes sync.Map // of domain.UnitName to *inbox
}

type inbox struct {
	requests chan Request
	closed   chan struct{}
}

// Serve yields a unit's commands until stop is called.
func (r *Router) Serve(unit domain.UnitName) (requests <-chan Request, stop func()) {
	opened := &inbox{requests: make(chan Request), closed: make(chan struct{})}
	r.inboxes.Store(unit, opened)
	return opened.requests, func() {
		r.inboxes.CompareAndDelete(unit, opened)
		close(opened.closed)
	}
}

// Run waits until the unit is free, and then for the command to end.
func (r *Router) Run(ctx context.Context, unit domain.UnitName, command Command) Result {
	absent := Result{Err: errors.Errorf("the agent is not running %s; to see why: muster show-unit %[1]s", unit)}
	found, ok := r.inboxes.Load(unit)
	if !ok {
		return absent
	}
	to, result := found.(*inbox), make(chan Result, 1)
	select {
	case to.requests <- Request{Command: command, Context: ctx, Result: result}:
		return <-result
	case <-to.closed:
		return absent
	case <-ctx.Done():
		return Result{Err: context.Cause(ctx)}
	}
}
