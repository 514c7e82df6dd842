package api

import (
	"cmp"
	"context"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// MachineService adds, removes, shows and watches a model's machines.
type MachineService struct {
	Store    *store.Store
	Replica  Pinger
	Writer   *Writer
	Clouds   *CloudReader
	Observer *Observer
	Fence    *fence.Fence
	Contact  *admission.LeaderContact
	Clock    clock.Clock
}

func (s *MachineService) AddMachines(ctx context.Context, request *musterv1.AddMachinesRequest) (*musterv1.AddMachinesResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	base, err := constraints.ParseBase(request.GetBase())
	if err != nil {
		return nil, invalid(err)
	}
	wanted, to, err := s.Clouds.parseConstraints(ctx, setting.Cloud, request.GetConstraints(), request.GetPlacement())
	if err != nil {
		return nil, err
	}
	added, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), withLabel(request.GetLabel(), store.AddMachines{
		Model: setting.Model.UUID, Count: cmp.Or(int(request.GetCount()), 1), Base: base, Constraints: wanted, Placement: to[0],
	}))
	if err != nil {
		return nil, err
	}
	response := &musterv1.AddMachinesResponse{Machines: domain.Strings(added.IDs), IgnoredConstraints: setting.Cloud.Ignored(wanted)}
	if to[0].Kind == placement.Container {
		hostsOnly := wanted.Without(domain.ContainerConstraints...)
		if response.IgnoredConstraints = hostsOnly.Keys(); to[0].Value == "" {
			response.IgnoredConstraints = setting.Cloud.Ignored(hostsOnly)
		}
	}
	if request.GetDryRun() {
		var machines []domain.Machine
		for _, id := range added.IDs {
			if added.Like.Key.ID = id; !id.IsContainer() {
				machines = append(machines, added.Like)
			}
		}
		response.Prospects, err = s.Clouds.prospects(ctx, machines)
	}
	return response, err
}

func (s *MachineService) RemoveMachines(ctx context.Context, request *musterv1.RemoveMachinesRequest) (*musterv1.RemoveMachinesResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command := store.RemoveMachines{
		Model: setting.Model.UUID, Force: request.GetForce(), KeepInstance: request.GetKeepInstance(), Release: request.GetRelease(),
	}
	if command.IDs, err = parseIDs(request.GetMachines()); err != nil {
		return nil, err
	}
	if command.Unreachable, err = s.Replica.Unreachable(ctx); err != nil {
		return nil, err
	}
	if command.Down, err = s.downMachines(ctx, setting, command.IDs); err != nil {
		return nil, err
	}
	removals, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), command)
	return &musterv1.RemoveMachinesResponse{Removals: lists.Map(removals, wireRemoval)}, err
}

func (s *MachineService) RetryProvisioning(ctx context.Context, request *musterv1.RetryProvisioningRequest) (*musterv1.RetryProvisioningResponse, error) {
	command, err := s.retryCommand(ctx, request)
	if err != nil {
		return nil, err
	}
	retries, err := write(ctx, s.Writer, command)
	return &musterv1.RetryProvisioningResponse{Retries: lists.Map(retries, describeRetry)}, err
}

func (s *MachineService) retryCommand(ctx context.Context, request *musterv1.RetryProvisioningRequest) (none store.RetryProvisioning, _ error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return none, err
	}
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return none, err
	}
	wanted, to, err := s.Clouds.parseConstraints(ctx, setting.Cloud, request.GetConstraints(), request.GetPlacement())
	if err != nil {
		return none, err
	}
	return store.RetryProvisioning{Model: setting.Model.UUID, IDs: ids, All: request.GetAll(), Constraints: wanted, Placement: to[0]}, nil
}

func describeRetry(retry store.Retry) *musterv1.Retry {
	return &musterv1.Retry{Machine: string(retry.ID), Refusal: retry.Refusal}
}

// MaintenanceService lets a controller be taken down for a while without being replaced.
type MaintenanceService struct {
	Replica Pinger
	Writer  *Writer
}

func (s *MaintenanceService) StartMaintenance(ctx context.Context, request *musterv1.StartMaintenanceRequest) (*musterv1.StartMaintenanceResponse, error) {
	id, err := domain.ParseMachineID(request.GetMachine())
	if err != nil {
		return nil, err
	}
	unreachable, err := s.Replica.Unreachable(ctx)
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s.Writer, store.StartMaintenance{Machine: id, For: request.GetLength().AsDuration(), Unreachable: unreachable})
	return &musterv1.StartMaintenanceResponse{}, err
}

func (s *MaintenanceService) EndMaintenance(ctx context.Context, request *musterv1.EndMaintenanceRequest) (*musterv1.EndMaintenanceResponse, error) {
	id, err := domain.ParseMachineID(request.GetMachine())
	if err != nil {
		return nil, err
	}
	ended, err := write(ctx, s.Writer, store.EndMaintenance{Machine: id})
	return &musterv1.EndMaintenanceResponse{Ended: ended}, err
}
