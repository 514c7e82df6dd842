package api

import (
	"cmp"
	"context"
	"crypto/rand"
	stderrors "errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

// inspectionLimit allows for a CPU profile.
const inspectionLimit = 20 * time.Second

// RemoteService runs users' commands and inspections on machines, through their agents.
// It is also ErrandService, where an agent fetches such a request and sends its answer.
type RemoteService struct {
	Store   *store.Store
	Writer  *Writer
	Relay   *execrelay.Exchange
	Contact *admission.LeaderContact
}

func (s *RemoteService) Exec(ctx context.Context, request *musterv1.ExecRequest, stream *connect.ServerStream[musterv1.ExecResponse]) error {
	lostContact := s.Contact.LostForUser()
	if request.GetCommand().GetUnit() != "" {
		return domain.NotValidf("only a controller sets a command's unit; name it in the request's units")
	}
	command, err := shellcommand.Complete(request.GetCommand(), cmp.Or(string(CallerOf(ctx).RequestID), rand.Text()))
	if err != nil {
		return invalid(err)
	}
	parallel := cmp.Or(int(request.GetParallel()), shellcommand.DefaultParallel)
	if parallel < 1 || parallel > shellcommand.MaxParallel {
		return domain.NotValidf("a command runs on 1 to %d machines at a time, and not on %d", shellcommand.MaxParallel, parallel)
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return err
	}
	if err := refuseExecInControllers(setting, request); err != nil {
		return err
	}
	targets, err := store.Read(ctx, s.Store, func(r store.Reader) ([]execTarget, error) { return execTargets(r, setting.Model, request) })
	if err != nil {
		return err
	}
	if err := s.checkInput(ctx, setting.Model, targets, command); err != nil {
		return err
	}
	if err := s.Writer.audit(ctx, execAuditAction(setting.Model.UUID, targets, command, request.GetResumed())); err != nil {
		return err
	}
	if err := stream.Send(&musterv1.ExecResponse{Machines: lists.Map(targets, execTarget.name)}); err != nil {
		return err
	}

	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watcher.Go(func() {
		select {
		case <-lostContact:
			// The agents are leaving for other controllers, and so should the caller.
			cancel(admission.ErrLostContact)
		case <-ctx.Done():
		}
	})
	var runs errgroup.Group
	var sendMu sync.Mutex
	runs.SetLimit(parallel)
	for _, target := range targets {
		if ctx.Err() != nil {
			break
		}
		runs.Go(func() error {
			result, err := s.execOn(ctx, setting.Model.UUID, target, command, request.GetResumed())
			if err == nil {
				sendMu.Lock()
				defer sendMu.Unlock()
				err = stream.Send(&musterv1.ExecResponse{Machine: target.name(), Result: result})
			}
			if err != nil {
				cancel(err)
			}
			return nil
		})
	}
	_ = runs.Wait() // The first failure is the context's cause.
	return context.Cause(ctx)
}

// programName is a script's first word, if that can be nothing but a program.
var programName = regexp.MustCompile(`^\s*([\w./+-]{1,100})(\s|$)`)

// execAuditAction leaves out the arguments, which may hold a secret: all users read the audit log.
func execAuditAction(model domain.ModelUUID, targets []execTarget, command *musterv1.ShellCommand, resumed bool) store.AuditAction {
	details := map[string]string{"id": command.GetId()}
	if match := programName.FindStringSubmatch(command.GetScript()); match != nil {
		details["program"] = match[1]
	}
	if command.GetInterrupt() {
		details["interrupt"] = "true"
	} else if resumed {
		details["resumed"] = "true"
	}
	action := store.AuditAction{Action: "exec", Model: model, Details: details}
	for _, target := range targets {
		if target.machine != "" {
			action.Machines = append(action.Machines, target.machine)
		}
		if target.unit != "" {
			action.Units = append(action.Units, target.unit)
		}
	}
	slices.SortFunc(action.Machines, domain.MachineID.Compare)
	action.Machines = slices.Compact(action.Machines)
	return action
}

func (s *RemoteService) execOn(ctx context.Context, model domain.ModelUUID, target execTarget, command *musterv1.ShellCommand, resumed bool) (*musterv1.ExecResult, error) {
	answer, err := s.sendToTarget(ctx, model, target, command)
	unanswered, gaveUp := stderrors.AsType[*execrelay.Unanswered](err)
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

// sendToTarget does not wait for a unit that can have no hook context.
func (s *RemoteService) sendToTarget(ctx context.Context, model domain.ModelUUID, target execTarget, command *musterv1.ShellCommand) (*musterv1.AnswerErrandRequest, error) {
	if target.unit != "" {
		reason, err := store.Read(ctx, s.Store, func(r store.Reader) (string, error) {
			return whyNoHookContext(r, domain.UnitKey{Model: model, Name: target.unit})
		})
		if err != nil {
			return nil, err
		}
		if reason != "" {
			return nil, &execrelay.Unanswered{Reason: reason}
		}
	}
	return s.sendToAgent(ctx, domain.MachineKey{Model: model, ID: target.machine}, command.GetTimeout().AsDuration(),
		&musterv1.TakeErrandResponse{Errand: &musterv1.TakeErrandResponse_Command{Command: target.command(command)}})
}

func (s *RemoteService) Inspect(ctx context.Context, request *musterv1.InspectRequest) (*musterv1.InspectResponse, error) {
	_, key, err := findMachine(ctx, s.Store, request.GetModel(), request.GetMachine())
	if err != nil {
		return nil, err
	}
	if _, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.Machine, error) { return r.Machine(key) }); err != nil {
		return nil, err
	}
	answer, err := s.sendToAgent(ctx, key, inspectionLimit,
		&musterv1.TakeErrandResponse{Errand: &musterv1.TakeErrandResponse_Inspection{Inspection: request.GetInspection()}})
	if unanswered, ok := stderrors.AsType[*execrelay.Unanswered](err); ok {
		return nil, domain.Conflictf("machine %s: %s", key.ID, unanswered.Reason)
	}
	if failure := answer.GetFailure(); failure != "" {
		return nil, domain.Conflictf("machine %s: %s", key.ID, failure)
	}
	return &musterv1.InspectResponse{Content: answer.GetContent()}, err
}

// sendToAgent does not wait for a machine that can have no agent.
func (s *RemoteService) sendToAgent(ctx context.Context, key domain.MachineKey, limit time.Duration, task *musterv1.TakeErrandResponse) (*musterv1.AnswerErrandRequest, error) {
	machine, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.Machine, error) { return r.Machine(key) })
	switch {
	case errors.Is(err, errors.NotFound), machine.Life == domain.Dead:
		return nil, &execrelay.Unanswered{Reason: "the machine has been removed"}
	case err != nil:
		return nil, err
	case !machine.Started():
		return nil, &execrelay.Unanswered{Reason: "the machine has not started"}
	}
	return s.Relay.Run(ctx, key, execrelay.System{Claim: machine.Claim}, task, limit)
}

func (s *RemoteService) TakeErrand(ctx context.Context, request *musterv1.TakeErrandRequest) (*musterv1.TakeErrandResponse, error) {
	caller := CallerOf(ctx)
	return s.Relay.Take(ctx, caller.Machine, execrelay.System{Claim: caller.Claim, Boot: domain.BootID(request.GetBoot())}, request.GetTicket())
}

func (s *RemoteService) AnswerErrand(ctx context.Context, request *musterv1.AnswerErrandRequest) (*musterv1.AnswerErrandResponse, error) {
	return &musterv1.AnswerErrandResponse{}, s.Relay.Answer(ctx, CallerOf(ctx).Machine, request)
}
