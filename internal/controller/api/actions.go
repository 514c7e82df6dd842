package api

import (
	"context"
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// MaxActionRequest has room for the largest parameters, however they are escaped.
	MaxActionRequest = 8 * domain.MaxActionParams
	// actionsListed bounds the names in an error.
	actionsListed = 50
)

func (s *OperationService) ListActions(ctx context.Context, request *musterv1.ListActionsRequest) (*musterv1.ListActionsResponse, error) {
	return readInModel(ctx, s.Store, request.GetModel(), func(r store.Reader, model domain.Model) (*musterv1.ListActionsResponse, error) {
		name, err := domain.ParseApplicationName(request.GetApplication())
		if err != nil {
			return nil, err
		}
		application, err := r.Application(domain.ApplicationKey{Model: model.UUID, Name: name})
		if err != nil {
			return nil, err
		}
		archive, err := r.Charm(application.Charm.SHA256)
		actions := archive.Definition.Actions
		return &musterv1.ListActionsResponse{Actions: lists.Map(slices.Sorted(maps.Keys(actions)), func(name string) *musterv1.CharmAction {
			return &musterv1.CharmAction{Name: name, Description: actions[name].Description, Schema: string(actions[name].Schema)}
		})}, err
	})
}

func (s *OperationService) RunAction(ctx context.Context, request *musterv1.RunActionRequest) (*musterv1.RunActionResponse, error) {
	command, err := readInModel(ctx, s.Store, request.GetModel(), func(r store.Reader, model domain.Model) (store.RunAction, error) {
		return planAction(r, model.UUID, request)
	})
	if err != nil {
		return nil, err
	}
	id, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	operation, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.Operation, error) { return readOperation(r, command.Model, id) })
	return &musterv1.RunActionResponse{Operation: operation}, err
}

// planAction finds the units, and completes the parameters by the schema of each one's charm.
func planAction(r store.Reader, model domain.ModelUUID, request *musterv1.RunActionRequest) (store.RunAction, error) {
	command, given := store.RunAction{Model: model, Action: request.GetAction()}, actionvalues.JSON(request.GetParams())
	switch count := len(request.GetUnits()); {
	case count == 0 || count > domain.MaxOperationTasks:
		return command, domain.NotValidf("an action runs on from 1 to %d units at a time", domain.MaxOperationTasks)
	case len(given) > domain.MaxActionParams:
		return command, domain.NotValidf("the parameters take %d bytes as JSON, and the limit is %d", len(given), domain.MaxActionParams)
	}
	checked := map[domain.Digest]bool{}
	for _, target := range request.GetUnits() {
		unit, err := findUnitTarget(r, model, target)
		if err != nil {
			return command, err
		}
		if command.Units = append(command.Units, unit.Key.Name); checked[unit.Charm.SHA256] {
			continue
		}
		archive, err := r.Charm(unit.Charm.SHA256)
		if err != nil {
			return command, err
		}
		params, err := completeParams(archive.Definition, unit.Key.Name, command.Action, given)
		if err != nil {
			return command, err
		}
		if len(checked) > 0 && params != command.Params {
			return command, domain.NotValidf("the charms of %s and %s have different defaults for action %q; run it on each apart", command.Units[0], unit.Key.Name, command.Action)
		}
		command.Params, checked[unit.Charm.SHA256] = params, true
	}
	return command, nil
}

func completeParams(definition charm.Definition, unit domain.UnitName, name string, given actionvalues.JSON) (actionvalues.JSON, error) {
	action, defined := definition.Actions[name]
	switch {
	case len(definition.Actions) == 0:
		return "", domain.NotFoundf("action %.130q is not defined for unit %s, whose charm has no actions", name, unit)
	case !defined:
		return "", domain.NotFoundf("action %.130q is not defined for unit %s; its actions are %s",
			name, unit, lists.Abridge(slices.Sorted(maps.Keys(definition.Actions)), ", ", actionsListed))
	}
	params, err := action.Complete(given)
	if err != nil {
		return "", domain.NotValidf("validation failed for action %q: %v; to see its parameters: muster show-action %s %[1]s", name, err, unit.Application())
	}
	return params, nil
}

func (s *UnitService) StartTask(ctx context.Context, request *musterv1.StartTaskRequest) (*musterv1.StartTaskResponse, error) {
	command := store.StartTask{
		Claim: CallerOf(ctx).Claim, Unit: domain.UnitName(request.GetUnit()), Incarnation: domain.Incarnation(request.GetIncarnation()),
		Task: domain.TaskID(request.GetTask()), Attempt: domain.Stamp(request.GetAttempt()),
	}
	if err := s.commit(ctx, command.Unit, command); err != nil {
		return nil, err
	}
	return readOwnUnit(ctx, s, request.GetUnit(), func(r store.Reader, unit domain.Unit) (*musterv1.StartTaskResponse, error) {
		task, err := r.Task(unit.Key.Model, command.Task)
		if err != nil {
			return nil, err
		}
		params, err := r.OperationParams(unit.Key.Model, task.Operation)
		return &musterv1.StartTaskResponse{Params: string(params)}, err
	})
}

func (s *UnitService) LogTask(ctx context.Context, request *musterv1.LogTaskRequest) (*musterv1.LogTaskResponse, error) {
	if len(request.GetText()) > domain.MaxTaskMessage {
		return nil, domain.NotValidf("a task's message has up to %d bytes", domain.MaxTaskMessage)
	}
	command := store.LogTask{
		Claim: CallerOf(ctx).Claim, Unit: domain.UnitName(request.GetUnit()),
		Task: domain.TaskID(request.GetTask()), Position: int(request.GetPosition()), Text: request.GetText(),
	}
	return &musterv1.LogTaskResponse{}, s.commit(ctx, command.Unit, command)
}
