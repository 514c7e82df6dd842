package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

func (s *OperationService) StartRolling(ctx context.Context, request *musterv1.StartRollingRequest) (*musterv1.StartRollingResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command, err := rollingCommand(setting.Model.UUID, request)
	if err != nil {
		return nil, err
	}
	var wipes *musterv1.StartRollingResponse
	// Each kind adds what only it has.
	switch command.Kind {
	case domain.RebootOperation:
	case domain.PowerCycleOperation:
		command.OnlyIfDown = request.GetOnlyIfDown()
		err = s.checkSwitchesPower(ctx, command.Model, command.Machines)
	case domain.ReprovisionOperation:
		if wipes, err = s.planReprovision(ctx, request, &command); err == nil && wipes.GetRepeated() {
			return wipes, nil
		}
	case domain.ExecOperation:
		err = s.addExecTargets(ctx, setting, request, &command)
	default:
		err = domain.NotValidf("%.40q is not a kind of rolling operation", command.Kind)
	}
	if err != nil {
		return nil, err
	}
	if request.GetDryRun() {
		return s.planRolling(ctx, command, wipes.GetReinstallations())
	}
	started, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	operation, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.Operation, error) {
		return readOperation(r, command.Model, started.Operation)
	})
	return &musterv1.StartRollingResponse{Operation: operation, Repeated: started.Repeated, Amended: started.Amended}, err
}

// rollingCommand checks what all the kinds have, and fills in the defaults.
func rollingCommand(model domain.ModelUUID, request *musterv1.StartRollingRequest) (command store.StartRolling, err error) {
	command = store.StartRolling{
		Model: model, Kind: domain.OperationKind(request.GetKind()), Seed: domain.Stamp(rand.Text()),
		Scripts: domain.Scripts{Before: request.GetBefore(), Command: request.GetExec().GetScript(), Check: request.GetCheck()},
		Pace: domain.Pace{
			Batch: int(request.GetBatch()), ByZone: request.GetByZone(), Timeout: cmp.Or(request.GetTimeout().AsDuration(), domain.DefaultMachineTimeout),
			CommandTimeout: request.GetExec().GetTimeout().AsDuration(), CheckTimeout: request.GetCheckTimeout().AsDuration(),
		},
	}
	if request.GetBatch() == 0 && !request.GetByZone() {
		command.Pace.Batch = 1
	}
	if request.GetCheckTimeout() == nil {
		command.Pace.CheckTimeout = domain.DefaultCheckTimeout
	}
	if isExec := command.Kind == domain.ExecOperation; isExec != (command.Scripts.Command != "") || isExec != (request.GetExec() != nil) {
		return command, domain.NotValidf("an operation of kind exec needs a command, and no other kind takes one")
	}
	if request.GetReprovision() != nil && command.Kind != domain.ReprovisionOperation {
		return command, domain.NotValidf("only an operation of kind reprovision takes those options")
	}
	for _, script := range []string{command.Scripts.Before, command.Scripts.Command, command.Scripts.Check} {
		if _, err := shellcommand.Complete(&musterv1.ShellCommand{Script: script}, string(command.Seed)); err != nil && script != "" {
			return command, invalid(err)
		}
	}
	if len(request.GetMachines()) > domain.MaxOperationTasks {
		return command, domain.NotValidf("an operation takes from 1 to %d machines", domain.MaxOperationTasks)
	}
	command.Machines, err = parseIDs(request.GetMachines())
	return command, cmp.Or(err, command.Pace.Check())
}

// addExecTargets gives each machine one task, however many of the targets are on it.
func (s *OperationService) addExecTargets(ctx context.Context, setting store.ModelContext, request *musterv1.StartRollingRequest, command *store.StartRolling) error {
	exec := request.GetExec()
	named := &musterv1.ExecRequest{Machines: request.GetMachines(), All: exec.GetAll(), Units: exec.GetUnits(), Applications: exec.GetApplications()}
	if err := refuseExecInControllers(setting, named); err != nil {
		return err
	}
	targets, err := store.Read(ctx, s.Store, func(r store.Reader) ([]execTarget, error) {
		targets, err := execTargets(r, setting.Model, named)
		if err != nil {
			return nil, err
		}
		for _, target := range lists.Filter(targets, func(target execTarget) bool { return target.unit != "" }) {
			if why, err := whyNoHookContext(r, domain.UnitKey{Model: command.Model, Name: target.unit}); why != "" || err != nil {
				return nil, cmp.Or(err, domain.Conflictf("cannot run a command for %s: %s", target.unit, why))
			}
		}
		return targets, nil
	})
	if match := programName.FindStringSubmatch(exec.GetScript()); match != nil {
		command.Program = match[1]
	}
	command.Contexts = map[domain.MachineID][]domain.UnitName{}
	for _, target := range targets {
		command.Contexts[target.machine] = append(command.Contexts[target.machine], target.unit)
	}
	command.Machines = slices.SortedFunc(maps.Keys(command.Contexts), domain.MachineID.Compare)
	return err
}

func (s *OperationService) ResumeOperation(ctx context.Context, request *musterv1.ResumeOperationRequest) (*musterv1.ResumeOperationResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command := store.ResumeOperation{Model: setting.Model.UUID, Operation: domain.OperationID(request.GetId()), SkipFailed: request.GetSkipFailed()}
	resumed, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	operation, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.Operation, error) {
		return readOperation(r, command.Model, command.Operation)
	})
	return &musterv1.ResumeOperationResponse{Operation: operation, Resumed: resumed}, err
}

// describeRolling adds what a rolling operation has, if this is one.
func describeRolling(described *musterv1.Operation, operation domain.Operation, tasks []domain.Task) *musterv1.Operation {
	if operation.Rolling == nil {
		return described
	}
	machines := lists.Map(tasks, func(task domain.Task) string { return string(task.Machine) })
	noun := "machines"
	if len(machines) == 1 {
		noun = "machine"
	}
	described.Summary = fmt.Sprintf("%s on %s %s", operation.Kind, noun, lists.Abridge(machines, ",", targetsNamed))
	described.Stopped, described.Closed = operation.Rolling.Stopped, operation.Rolling.Closed
	return described
}

// machineTaskWaiting says what a machine's task waits for. It is "" for a unit's.
func machineTaskWaiting(operation domain.Operation, task domain.Task) string {
	switch {
	case operation.Rolling == nil || task.Status != domain.TaskPending:
		return task.Progress.Waiting
	case operation.Rolling.Stopped:
		return fmt.Sprintf("the operation has stopped; to go on: muster resume-operation %d", operation.ID)
	}
	return "waiting for its turn"
}

func describeCommands(operation domain.Operation, output domain.TaskOutput) []*musterv1.CommandOutput {
	return lists.Map(output.Commands, func(command domain.CommandOutput) *musterv1.CommandOutput {
		described := &musterv1.CommandOutput{
			Step: command.Step.Name(operation.Kind), Unit: string(command.Unit), Message: command.Message, Ending: string(command.Ending),
			Stdout: command.Stdout, Stderr: command.Stderr, Dropped: command.Dropped,
		}
		if command.ExitCode != nil {
			described.ExitCode = new(int32(*command.ExitCode))
		}
		return described
	})
}
