package remotecmd

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

const (
	// resumePatience is how long to look for a controller after losing one.
	resumePatience = time.Minute
	resumePause    = 250 * time.Millisecond
	// settledAfter tells a controller that served a call from one that fails each at once.
	settledAfter = 3 * time.Second
	// interruptPatience is how long Ctrl-C waits to hear that the command has been killed.
	interruptPatience = 20 * time.Second
)

// execution sees one command through to a result from each machine. When it
// loses a controller it asks another for the results that it lacks; the agents
// know the command by its id, and do not run it again.
type execution struct {
	env     *command.Env
	service musterv1connect.RemoteServiceClient
	request *musterv1.ExecRequest
	deliver func(domain.MachineID, *musterv1.ExecResult) error

	// pending is nil until a controller has listed the machines.
	pending map[domain.MachineID]struct{}
	// undelivered is the first failure to show a result. The command goes on.
	undelivered error
}

// complete delivers one result for each machine, unless it fails before any
// controller has taken the command.
func (e *execution) complete(ctx context.Context) error {
	err := e.persist(ctx)
	if ctx.Err() != nil && !e.done() {
		e.env.Noticef("interrupted; killing the command")
		e.request.Command.Interrupt, e.request.Parallel, e.request.Resumed = true, shellcommand.MaxParallel, true
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptPatience)
		defer cancel()
		if err = e.persist(stopping); stopping.Err() != nil {
			err = errors.New("no word that it was killed; it may run until --wait has passed")
		}
	}
	if e.pending == nil {
		return err
	}
	for _, id := range e.remaining() {
		e.settle(id, &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN, Message: command.Message(err)})
	}
	return e.undelivered
}

func (e *execution) done() bool { return e.pending != nil && len(e.pending) == 0 }

func (e *execution) remaining() []domain.MachineID {
	return slices.SortedFunc(maps.Keys(e.pending), domain.MachineID.Compare)
}

func (e *execution) settle(id domain.MachineID, result *musterv1.ExecResult) {
	if _, wanted := e.pending[id]; !wanted {
		return
	}
	delete(e.pending, id)
	if err := e.deliver(id, result); e.undelivered == nil {
		e.undelivered = err
	}
}

// persist returns nil only when every machine has its result.
func (e *execution) persist(ctx context.Context) error {
	lastServed := time.Now()
	for {
		if e.pending != nil {
			e.request.All, e.request.Machines, e.request.Resumed = false, domain.Strings(e.remaining()), true
		}
		began := time.Now()
		taken, err := e.call(ctx)
		switch {
		case e.done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case taken && time.Since(began) > settledAfter:
			lastServed = time.Now()
		case e.pending == nil, isRefusal(err), time.Since(lastServed) > resumePatience:
			return err
		}
		if taken {
			e.env.Infof("lost the controller; asking again for the results that are left")
		}
		command.Pause(ctx, resumePause)
	}
}

func isRefusal(err error) bool {
	return apierror.IsAny(err, errors.NotValid, errors.NotFound, apierror.Conflict, errors.Forbidden, errors.Unauthorized)
}

// call says why it ended, which matters only if results are left.
func (e *execution) call(ctx context.Context) (taken bool, _ error) {
	stream, err := e.service.Exec(ctx, e.request)
	if err != nil {
		return false, err
	}
	defer func() { _ = stream.Close() }()
	for stream.Receive() {
		taken = true
		if e.pending == nil {
			e.pending = map[domain.MachineID]struct{}{}
			for _, id := range stream.Msg().GetMachines() {
				e.pending[domain.MachineID(id)] = struct{}{}
			}
		}
		e.settle(domain.MachineID(stream.Msg().GetMachine()), stream.Msg().GetResult())
	}
	if err := stream.Err(); err != nil {
		return taken, err
	}
	return taken, errors.New("the controller ended the call early")
}
