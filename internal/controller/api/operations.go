package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// A listing has up to operationsListed operations, and ends early once it has tasksListed tasks. A summary names up to targetsNamed targets.
const operationsListed, tasksListed, targetsNamed = 1000, 10_000, 5

// OperationService starts, shows and cancels operations.
type OperationService struct {
	Store    *store.Store
	Writer   *Writer
	Observer *Observer
	Clouds   *CloudReader
}

// readInModel calls read with the model that a request names.
func readInModel[T any](ctx context.Context, state *store.Store, name string, read func(store.Reader, domain.Model) (T, error)) (T, error) {
	return store.Read(ctx, state, func(r store.Reader) (none T, _ error) {
		model, err := r.FindModel(name)
		if err != nil {
			return none, err
		}
		return read(r, model)
	})
}

func hidesTaskValues(ctx context.Context) bool { return !CallerOf(ctx).SeesSecrets() }

func (s *OperationService) ListOperations(ctx context.Context, request *musterv1.ListOperationsRequest) (*musterv1.ListOperationsResponse, error) {
	known := domain.Strings(domain.TaskStatuses())
	for _, wanted := range request.GetStatuses() {
		// Juju has "error" too, which no operation here is in.
		if !slices.Contains(known, wanted) && wanted != "error" {
			return nil, domain.NotValidf("%.40q is not a status; use %s", wanted, strings.Join(known, ", "))
		}
	}
	return readInModel(ctx, s.Store, request.GetModel(), func(r store.Reader, model domain.Model) (*musterv1.ListOperationsResponse, error) {
		operations, err := r.Operations(model.UUID)
		if err != nil {
			return nil, err
		}
		response, skip, taskCount := &musterv1.ListOperationsResponse{}, request.GetOffset(), 0
		for _, operation := range operations {
			tasks, err := r.Tasks(model.UUID, operation.ID)
			if err != nil {
				return nil, err
			}
			if !operationMatches(request, operation, tasks) {
				continue
			}
			if skip > 0 {
				skip--
				continue
			}
			if response.Truncated = len(response.GetOperations()) == pageLimit(request.GetLimit(), operationsListed) || taskCount >= tasksListed; response.GetTruncated() {
				break
			}
			response.Operations, taskCount = append(response.Operations, describeOperation(operation, tasks)), taskCount+len(tasks)
		}
		slices.Reverse(response.GetOperations())
		return response, nil
	})
}

func operationMatches(request *musterv1.ListOperationsRequest, operation domain.Operation, tasks []domain.Task) bool {
	allows := func(filter []string, value string) bool { return len(filter) == 0 || slices.Contains(filter, value) }
	targeted := func(task domain.Task) bool {
		return slices.Contains(request.GetUnits(), string(task.Unit)) || slices.Contains(request.GetMachines(), string(task.Machine)) ||
			slices.Contains(request.GetApplications(), string(task.Unit.Application())) ||
			slices.ContainsFunc(task.Contexts, func(unit domain.UnitName) bool {
				return slices.Contains(request.GetUnits(), string(unit)) || slices.Contains(request.GetApplications(), string(unit.Application()))
			})
	}
	anyTarget := len(request.GetUnits())+len(request.GetMachines())+len(request.GetApplications()) == 0
	return allows(request.GetActions(), cmp.Or(operation.Action, string(operation.Kind))) && allows(request.GetStatuses(), string(operation.Status(tasks))) &&
		(anyTarget || slices.ContainsFunc(tasks, targeted))
}

func (s *OperationService) GetOperation(ctx context.Context, request *musterv1.GetOperationRequest) (*musterv1.GetOperationResponse, error) {
	response, id := &musterv1.GetOperationResponse{Hidden: hidesTaskValues(ctx)}, domain.OperationID(request.GetId())
	model, err := readInModel(ctx, s.Store, request.GetModel(), func(r store.Reader, model domain.Model) (_ domain.Model, err error) {
		if response.Operation, err = readOperation(r, model.UUID, id); err != nil || response.GetHidden() {
			return model, err
		}
		params, err := r.OperationParams(model.UUID, id)
		response.Operation.Params = string(params)
		return model, err
	})
	if err != nil {
		return nil, err
	}
	return response, s.explainWaits(ctx, model, response.GetOperation().GetTasks())
}

func (s *OperationService) GetTask(ctx context.Context, request *musterv1.GetTaskRequest) (*musterv1.GetTaskResponse, error) {
	response, id := &musterv1.GetTaskResponse{Hidden: hidesTaskValues(ctx)}, domain.TaskID(request.GetId())
	model, err := readInModel(ctx, s.Store, request.GetModel(), func(r store.Reader, model domain.Model) (_ domain.Model, err error) {
		if response.Task, err = readTask(r, model.UUID, id); err != nil || response.GetHidden() {
			return model, err
		}
		output, outputErr := r.TaskOutput(model.UUID, id)
		messages, err := r.TaskMessages(model.UUID, id, int(max(request.GetSkipMessages(), 0)))
		response.Results, response.Stdout, response.Stderr = string(output.Results), output.Stdout, output.Stderr
		response.Task.Message = cmp.Or(response.GetTask().GetMessage(), output.Message)
		if output.ExitCode != nil {
			response.ExitCode = new(int32(*output.ExitCode))
		}
		response.Messages = lists.Map(messages, func(message domain.TaskMessage) *musterv1.TaskMessage {
			return &musterv1.TaskMessage{At: timestamppb.New(message.At), Text: message.Text}
		})
		operation, operationErr := r.Operation(model.UUID, domain.OperationID(response.GetTask().GetOperation()))
		response.Commands = describeCommands(operation, output)
		return model, cmp.Or(outputErr, err, operationErr)
	})
	if err != nil {
		return nil, err
	}
	return response, s.explainWaits(ctx, model, []*musterv1.Task{response.GetTask()})
}

func (s *OperationService) CancelTasks(ctx context.Context, request *musterv1.CancelTasksRequest) (*musterv1.CancelTasksResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	if count := len(request.GetTasks()); (count == 0) == (request.GetOperation() == 0) || count > domain.MaxOperationTasks {
		return nil, domain.NotValidf("name either one operation, or from 1 to %d tasks", domain.MaxOperationTasks)
	}
	command := store.CancelTasks{
		Model: setting.Model.UUID, Operation: domain.OperationID(request.GetOperation()),
		Tasks: lists.Map(request.GetTasks(), func(id int64) domain.TaskID { return domain.TaskID(id) }),
	}
	if request.GetDryRun() {
		return s.planCancel(ctx, command)
	}
	ids, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	tasks, err := store.Read(ctx, s.Store, func(r store.Reader) (tasks []*musterv1.Task, _ error) {
		for _, id := range ids {
			task, err := readTask(r, setting.Model.UUID, id)
			if err != nil {
				return nil, err
			}
			tasks = append(tasks, task)
		}
		return tasks, nil
	})
	if err != nil {
		return nil, err
	}
	return &musterv1.CancelTasksResponse{Tasks: tasks}, s.explainWaits(ctx, setting.Model, tasks)
}

// explainWaits says what each unit's task that has not ended waits for. A machine's has that in its record.
func (s *OperationService) explainWaits(ctx context.Context, model domain.Model, tasks []*musterv1.Task) error {
	tasks = lists.Filter(tasks, func(task *musterv1.Task) bool {
		return task.GetUnit() != "" && !domain.TaskStatus(task.GetStatus()).Ended()
	})
	if len(tasks) == 0 {
		return nil
	}
	controllers, err := store.Read(ctx, s.Store, store.Reader.Controllers)
	if err != nil {
		return err
	}
	machines := lists.Map(tasks, func(task *musterv1.Task) domain.MachineID { return domain.MachineID(task.GetMachine()) })
	view := status.View{Controllers: controllers}
	view.Model = model
	if view, err = s.Observer.observe(ctx, view, machines, false); err != nil {
		return err
	}
	return s.Store.View(ctx, func(r store.Reader) error {
		for i, task := range tasks {
			key := domain.MachineKey{Model: model.UUID, ID: machines[i]}
			machine, machineErr := r.Machine(key)
			units, err := r.UnitsOn(key)
			if domain.IsNotFound(machineErr) {
				// It has gone since the task was read, which has ended the task.
				continue
			}
			if err = cmp.Or(machineErr, err); err != nil {
				return err
			}
			task.Waiting = view.TaskWaiting(domain.Task{
				ID: domain.TaskID(task.GetId()), Unit: domain.UnitName(task.GetUnit()), Status: domain.TaskStatus(task.GetStatus()),
			}, machine, units)
		}
		return nil
	})
}

func readOperation(r store.Reader, model domain.ModelUUID, id domain.OperationID) (*musterv1.Operation, error) {
	operation, err := r.Operation(model, id)
	if err != nil {
		return nil, err
	}
	tasks, err := r.Tasks(model, id)
	return describeOperation(operation, tasks), err
}

func readTask(r store.Reader, model domain.ModelUUID, id domain.TaskID) (*musterv1.Task, error) {
	task, err := r.Task(model, id)
	if err != nil {
		return nil, err
	}
	operation, err := r.Operation(model, task.Operation)
	return describeTask(operation, task), err
}

func describeOperation(operation domain.Operation, tasks []domain.Task) *musterv1.Operation {
	targets := lists.Map(tasks, func(task domain.Task) string { return task.Unit.Tag() })
	return describeRolling(&musterv1.Operation{
		Id: int64(operation.ID), Kind: string(operation.Kind), User: string(operation.User), Action: operation.Action,
		Summary: fmt.Sprintf("%s run on %s", operation.Action, lists.Abridge(targets, ",", targetsNamed)),
		Status:  string(operation.Status(tasks)), Enqueued: timestamppb.New(operation.Enqueued),
		Tasks: lists.Map(tasks, func(task domain.Task) *musterv1.Task { return describeTask(operation, task) }),
	}, operation, tasks)
}

func describeTask(operation domain.Operation, task domain.Task) *musterv1.Task {
	ifSet := func(at time.Time) *timestamppb.Timestamp {
		if at.IsZero() {
			return nil
		}
		return timestamppb.New(at)
	}
	return &musterv1.Task{
		Id: int64(task.ID), Operation: int64(task.Operation), Machine: string(task.Machine), Unit: string(task.Unit),
		Status: string(task.Status), Message: task.Reason, Step: task.Progress.Step.Name(operation.Kind), Waiting: machineTaskWaiting(operation, task),
		Enqueued: ifSet(operation.Enqueued), Started: ifSet(task.Started), Completed: ifSet(task.Completed),
	}
}
