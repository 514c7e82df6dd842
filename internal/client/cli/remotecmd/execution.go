package remotecmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

const (
	// resumeTimeout is how long to look for a controller after losing one.
	resumeTimeout = time.Minute
	resumePause   = 250 * time.Millisecond
	// servedAfter is how long a call must last to show that the controller works, and does not fail each call at once.
	servedAfter = 3 * time.Second
	// interruptTimeout is how long Ctrl-C waits to hear that the command has been killed.
	interruptTimeout = 20 * time.Second
)

// execution sees one command through to a result from each machine and unit. When it
// loses a controller it asks another for the results that it lacks; the agents
// know the command by its id, and do not run it again.
type execution struct {
	env     *command.Env
	service musterv1connect.RemoteServiceClient
	request *musterv1.ExecRequest
	// input is where the command's input came from, or is yet to come from. It is nil if there is none.
	input   *input
	deliver func(execTarget, *musterv1.ExecResult) error

	// withheld means that the command runs without its input, which was refused.
	withheld bool
	// pending is nil until a controller has listed the targets.
	pending map[execTarget]struct{}
	// undelivered is the first failure to show a result, or that of the input.
	undelivered error
}

// complete delivers one result for each target, unless it fails before any
// controller has taken the command.
func (e *execution) complete(ctx context.Context) error {
	err := e.collect(ctx)
	if badInput := errors.Is(err, errBadInput); (ctx.Err() != nil || badInput) && !e.done() {
		if badInput {
			e.undelivered = err
			e.env.Noticef("killing the command, which has been given no input")
		} else {
			e.env.Noticef("interrupted; killing the command")
		}
		e.request.Command.InputFollows = false
		e.request.Command.Interrupt, e.request.Parallel, e.request.Resumed = true, shellcommand.MaxParallel, true
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptTimeout)
		defer cancel()
		if err = e.collect(stopping); stopping.Err() != nil {
			err = errors.New("the machine did not confirm that the command was killed; it may run until --wait has passed")
		}
	}
	if e.pending == nil {
		return err
	}
	for _, id := range e.remaining() {
		e.record(id, &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN, Message: command.Message(err)})
	}
	return e.undelivered
}

func (e *execution) done() bool { return e.pending != nil && len(e.pending) == 0 }

func (e *execution) remaining() []execTarget {
	return slices.SortedFunc(maps.Keys(e.pending), execTarget.compare)
}

func (e *execution) record(id execTarget, result *musterv1.ExecResult) {
	if _, wanted := e.pending[id]; !wanted {
		return
	}
	delete(e.pending, id)
	e.undelivered = cmp.Or(e.undelivered, e.deliver(id, result))
}

// collect asks for results, through any controller that answers.
// It returns nil only when every target has its result.
func (e *execution) collect(ctx context.Context) error {
	lastServed := time.Now()
	for {
		if e.pending != nil {
			resumeOn(e.request, e.remaining())
		}
		began := time.Now()
		taken, err := e.call(ctx)
		switch {
		case e.done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errInputEnded):
			if err := e.input.give(e.env, e.request.GetCommand()); err != nil {
				return fmt.Errorf("%w: %w", errBadInput, err)
			}
			lastServed = time.Now()
			continue
		case e.pending == nil && e.hasInput() && e.input.isOptional() && mayRefuseInput(err):
			// A script with no use for input must go on working with release 0.1.0.
			shell := e.request.GetCommand()
			shell.Script, shell.Input, shell.InputFollows = unreadableInput+shell.GetScript(), nil, false
			e.withheld = true
			continue
		case connect.CodeOf(err) == connect.CodeUnimplemented:
			return errors.New(`the controller is too old to pass standard input on; run "muster upgrade-controller" and "muster upgrade-model", or give --stdin=false`)
		case taken && time.Since(began) > servedAfter:
			lastServed = time.Now()
		case e.pending == nil, isRefusal(err), time.Since(lastServed) > resumeTimeout:
			return err
		}
		if taken {
			e.env.Infof("lost the controller; asking again for the results that are left")
		}
		command.Pause(ctx, resumePause)
	}
}

func (e *execution) hasInput() bool {
	return len(e.request.GetCommand().GetInput()) > 0 || e.request.GetCommand().GetInputFollows()
}

// mayRefuseInput is true of the answers that a controller gives if it, or an agent, is too old for input.
func mayRefuseInput(err error) bool {
	return connect.CodeOf(err) == connect.CodeUnimplemented || errors.Is(err, apierror.Conflict)
}

func isRefusal(err error) bool {
	return apierror.IsAny(err, errors.NotValid, errors.NotFound, apierror.Conflict, errors.Forbidden, errors.Unauthorized)
}

// call reads one stream of results.
// It reports whether a controller took the command, and why the stream ended.
func (e *execution) call(ctx context.Context) (taken bool, _ error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	method := e.service.Exec
	if e.hasInput() {
		method = e.service.ExecWithInput
	}
	stream, err := method(ctx, e.request)
	if err != nil {
		return false, err
	}
	defer func() { _ = stream.Close() }()
	for stream.Receive() {
		if !taken && e.request.GetCommand().GetInputFollows() {
			// The input travels in the next call, which resumes this one.
			watcher.Go(func() { e.input.announceEnd(ctx, e.env, cancel) })
		}
		if !taken && len(e.request.GetCommand().GetInput()) > 0 && e.input.shared && !e.request.GetCommand().GetInterrupt() {
			e.env.Infof("the command has a copy of standard input, which muster shares with its caller; if it is not for the command add </dev/null, and if it is, --stdin")
		}
		taken = true
		if e.pending == nil {
			if e.withheld {
				e.env.Warnf(`the command will fail to read standard input: a controller or an agent is too old to pass it on; run "muster upgrade-model", or give </dev/null`)
			}
			e.pending = map[execTarget]struct{}{}
			for _, id := range stream.Msg().GetMachines() {
				e.pending[execTarget(id)] = struct{}{}
			}
		}
		e.record(execTarget(stream.Msg().GetMachine()), stream.Msg().GetResult())
	}
	if err := context.Cause(ctx); err != nil {
		return taken, err
	}
	if err := stream.Err(); err != nil {
		return taken, err
	}
	return taken, errors.New("the controller ended the call early")
}
