package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/batching"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the dry runs whose commands' results do not say what they would do. Each tries its command, and reads the state that it would leave.

// tryAndRead has read see what a user's command would leave, and changes nothing.
func tryAndRead[R any](ctx context.Context, w *Writer, command store.Command[R], read func(after store.Reader, result R) error) (R, error) {
	return store.TryAndRead(w.Store, w.Clock.Now(), triedBy(ctx), command, read)
}

func (s *OperationService) planRolling(ctx context.Context, command store.StartRolling, wipes []*musterv1.Reinstallation) (*musterv1.StartRollingResponse, error) {
	response := &musterv1.StartRollingResponse{Reinstallations: wipes}
	view, targets := batching.View{Machines: map[domain.MachineID]domain.Machine{}}, map[domain.TaskID]*musterv1.RollingTarget{}
	tried, err := tryAndRead(ctx, s.Writer, command, func(after store.Reader, started store.RollingStarted) (err error) {
		if started.Repeated {
			response.Operation, err = readOperation(after, command.Model, started.Operation)
			return err
		}
		if view.Operation, err = after.Operation(command.Model, started.Operation); err != nil {
			return err
		}
		view.Tasks, err = after.Tasks(command.Model, started.Operation)
		return err
	})
	if response.Repeated, response.Amended = tried.Repeated, tried.Amended; err != nil || tried.Repeated || tried.Amended {
		return response, err
	}
	// A try holds up the replica's writes, so what the command leaves alone is read apart from it.
	err = s.Store.View(ctx, func(r store.Reader) error {
		for _, task := range view.Tasks {
			key := domain.MachineKey{Model: command.Model, ID: task.Machine}
			machine, machineErr := r.Machine(key)
			occupants, err := r.Occupants(key)
			if err = cmp.Or(machineErr, err); err != nil {
				return err
			}
			view.Machines[task.Machine], targets[task.ID] = machine, &musterv1.RollingTarget{
				Machine: string(task.Machine), Zone: task.Zone, Controller: machine.Controller != nil,
				Containers: domain.Strings(occupants.Containers), Units: domain.Strings(occupants.Units),
			}
		}
		stopped, err := r.TakenOver(command)
		response.TakesOver = lists.Map(stopped, func(id domain.OperationID) int64 { return int64(id) })
		return err
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(view.Tasks, func(task domain.Task) bool { return targets[task.ID].GetController() }) {
		view.Leader, _ = s.Observer.Replica.Leader()
		if view.Unreachable, err = s.Observer.Replica.Unreachable(ctx); err != nil {
			return nil, err
		}
	}
	response.Batches = lists.Map(batching.All(view), func(batch []domain.Task) *musterv1.RollingBatch {
		return &musterv1.RollingBatch{Targets: lists.Map(batch, func(task domain.Task) *musterv1.RollingTarget { return targets[task.ID] })}
	})
	return response, nil
}

func (s *OperationService) planCancel(ctx context.Context, command store.CancelTasks) (*musterv1.CancelTasksResponse, error) {
	closed := false
	ids, err := tryAndRead(ctx, s.Writer, command, func(after store.Reader, _ []domain.TaskID) error {
		if command.Operation == 0 {
			return nil
		}
		operation, err := after.Operation(command.Model, command.Operation)
		closed = operation.Rolling != nil && operation.Rolling.Closed != ""
		return err
	})
	if err != nil {
		return nil, err
	}
	response, described := &musterv1.CancelTasksResponse{}, map[int64]bool{}
	return response, s.Store.View(ctx, func(r store.Reader) error {
		for _, id := range ids {
			task, err := readTask(r, command.Model, id)
			if err != nil {
				return err
			}
			if response.Tasks = append(response.Tasks, task); described[task.GetOperation()] {
				continue
			}
			operation, err := readOperation(r, command.Model, domain.OperationID(task.GetOperation()))
			if err != nil {
				return err
			}
			described[operation.GetId()], operation.Tasks = true, nil
			response.Operations, response.Closes = append(response.Operations, operation), closed && operation.GetClosed() == ""
		}
		return nil
	})
}

func (s *MachineService) PlanRetryProvisioning(ctx context.Context, request *musterv1.RetryProvisioningRequest) (*musterv1.RetryProvisioningResponse, error) {
	command, err := s.retryCommand(ctx, request)
	if err != nil {
		return nil, err
	}
	response := &musterv1.RetryProvisioningResponse{}
	_, err = tryAndRead(ctx, s.Writer, command, func(after store.Reader, retries []store.Retry) error {
		response.Retries = lists.Map(retries, describeRetry)
		for i, retry := range retries {
			if retry.Refusal != "" {
				continue
			}
			provisioning, err := after.Provisioning(domain.MachineKey{Model: command.Model, ID: retry.ID})
			if err != nil {
				return err
			}
			for _, attempt := range lists.Filter(provisioning.Attempts, provisioning.GivesUp) {
				if name := attempt.NodeName(); name != "" && !attempt.Lost {
					response.Retries[i].Releases = append(response.Retries[i].Releases, name)
				}
			}
		}
		return nil
	})
	return response, err
}

func (s *ApplicationService) planResolve(ctx context.Context, command store.Resolve) (*musterv1.ResolveResponse, error) {
	response := &musterv1.ResolveResponse{}
	_, err := tryAndRead(ctx, s.Writer, command, func(after store.Reader, names []domain.UnitName) error {
		response.Units = domain.Strings(names)
		for _, name := range names {
			unit, err := after.Unit(domain.UnitKey{Model: command.Model, Name: name})
			if err != nil {
				return err
			}
			response.Hooks = append(response.Hooks, &musterv1.ResolvedHook{Unit: string(name), Machine: string(unit.Machine), Hook: unit.Resolution.Hook.Name()})
		}
		return nil
	})
	return response, err
}
