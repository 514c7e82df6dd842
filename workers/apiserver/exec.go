package apiserver

import (
	"cmp"
	"context"
	"crypto/rand"
	stderrors "errors"
	"regexp"
	"slices"
	"sync"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/errand"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

func (s *server) Exec(ctx context.Context, request *musterv1.ExecRequest, stream *connect.ServerStream[musterv1.ExecResponse]) error {
	lostTouch := s.touch.lostForUser()
	command, err := shellcommand.Complete(request.GetCommand(), cmp.Or(string(callerOf(ctx).request), rand.Text()))
	if err != nil {
		return s.apiError(invalid(err))
	}
	parallel := cmp.Or(int(request.GetParallel()), shellcommand.DefaultParallel)
	if parallel < 1 || parallel > shellcommand.MaxParallel {
		return s.apiError(domain.NotValidf("a command runs on 1 to %d machines at a time, and not on %d", shellcommand.MaxParallel, parallel))
	}
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return s.apiError(err)
	}
	ids, err := store.Read(ctx, s.store, func(r store.Reader) ([]domain.MachineID, error) { return execTargets(r, setting.Model, request) })
	if err != nil {
		return s.apiError(err)
	}
	if err := s.audit(ctx, execDeed(setting.Model.UUID, ids, command, request.GetResumed())); err != nil {
		return s.apiError(err)
	}
	if err := stream.Send(&musterv1.ExecResponse{Machines: domain.Strings(ids)}); err != nil {
		return err
	}

	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watcher.Go(func() {
		select {
		case <-lostTouch:
			// The agents are leaving for other controllers, and so should the caller.
			cancel(errLostTouch())
		case <-ctx.Done():
		}
	})
	var runs errgroup.Group
	var sending sync.Mutex
	runs.SetLimit(parallel)
	for _, id := range ids {
		if ctx.Err() != nil {
			break
		}
		runs.Go(func() error {
			result, err := s.execOn(ctx, domain.MachineKey{Model: setting.Model.UUID, ID: id}, command, request.GetResumed())
			if err == nil {
				sending.Lock()
				defer sending.Unlock()
				err = stream.Send(&musterv1.ExecResponse{Machine: string(id), Result: result})
			}
			if err != nil {
				cancel(err)
			}
			return nil
		})
	}
	_ = runs.Wait() // The first failure is the context's cause.
	return s.apiError(context.Cause(ctx))
}

// programName is a script's first word, if that can be nothing but a program.
var programName = regexp.MustCompile(`^\s*([\w./+-]{1,100})(\s|$)`)

// execDeed leaves out the arguments, which may hold a secret: all users read the audit log.
func execDeed(model domain.ModelUUID, ids []domain.MachineID, command *musterv1.ShellCommand, resumed bool) store.Deed {
	details := map[string]string{"id": command.GetId()}
	if match := programName.FindStringSubmatch(command.GetScript()); match != nil {
		details["program"] = match[1]
	}
	if command.GetInterrupt() {
		details["interrupt"] = "true"
	} else if resumed {
		details["resumed"] = "true"
	}
	return store.Deed{Action: "exec", Model: model, Machines: ids, Details: details}
}

// execTargets returns the machines that a request names, each once and in order.
func execTargets(r store.Reader, model domain.Model, request *musterv1.ExecRequest) ([]domain.MachineID, error) {
	if request.GetAll() == (len(request.GetMachines()) > 0) {
		return nil, domain.NotValidf("name some machines, or ask for all")
	}
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return nil, err
	}
	switch {
	case request.GetAll():
		machines, err := r.Machines(model.UUID)
		if err != nil {
			return nil, err
		}
		for _, machine := range machines {
			if machine.Life != domain.Dead {
				ids = append(ids, machine.Key.ID)
			}
		}
	case !request.GetResumed():
		// A mistyped id stops the command before it has run anywhere.
		for _, id := range ids {
			if _, err := r.Machine(domain.MachineKey{Model: model.UUID, ID: id}); err != nil {
				return nil, err
			}
		}
	}
	if len(ids) == 0 {
		return nil, domain.Conflictf("model %q has no machines", model.Name)
	}
	slices.SortFunc(ids, domain.MachineID.Compare)
	return slices.Compact(ids), nil
}

func (s *server) execOn(ctx context.Context, machine domain.MachineKey, command *musterv1.ShellCommand, resumed bool) (*musterv1.ExecResult, error) {
	answer, err := s.runErrand(ctx, machine, command.GetTimeout().AsDuration(),
		&musterv1.TakeErrandResponse{Errand: &musterv1.TakeErrandResponse_Command{Command: command}})
	unanswered, gaveUp := stderrors.AsType[*errand.Unanswered](err)
	switch {
	case gaveUp && (unanswered.Taken || resumed):
		return &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN, Message: unanswered.Reason}, nil
	case gaveUp:
		return &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_NOT_RUN, Message: unanswered.Reason}, nil
	case err != nil:
		return nil, err
	case answer.GetResult() == nil:
		return &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN, Message: answer.GetFailure()}, nil
	}
	return answer.GetResult(), nil
}
