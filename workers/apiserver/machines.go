package apiserver

import (
	"cmp"
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// parseWishes reads a request's constraints and placements, gives spaces the
// cloud's spelling, and refuses a zone that the cloud does not have.
func (s *server) parseWishes(ctx context.Context, cloud domain.Cloud, constraintText string, placementTexts ...string) (constraints.Value, []placement.Directive, error) {
	value, err := constraints.Parse(constraintText)
	if err != nil {
		return value, nil, invalid(err)
	}
	if value, err = cloud.SpaceNames().ResolveConstraints(value); err != nil {
		return value, nil, err
	}
	directives := make([]placement.Directive, len(placementTexts))
	for i, text := range placementTexts {
		if text == "" {
			continue
		}
		if directives[i], err = placement.Parse(text); err != nil {
			return value, nil, invalid(err)
		}
	}
	return value, directives, s.checkZones(ctx, cloud, value, directives)
}

func (s *server) AddMachines(ctx context.Context, request *musterv1.AddMachinesRequest) (*musterv1.AddMachinesResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	base, err := constraints.ParseBase(request.GetBase())
	if err != nil {
		return nil, invalid(err)
	}
	wanted, to, err := s.parseWishes(ctx, setting.Cloud, request.GetConstraints(), request.GetPlacement())
	if err != nil {
		return nil, err
	}
	added, err := writeOrTry(ctx, s, request.GetDryRun(), store.AddMachines{
		Model: setting.Model.UUID, Count: cmp.Or(int(request.GetCount()), 1), Base: base, Constraints: wanted, Placement: to[0],
	})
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
		response.Prospects, err = s.prospects(ctx, machines)
	}
	return response, err
}

func (s *server) RemoveMachines(ctx context.Context, request *musterv1.RemoveMachinesRequest) (*musterv1.RemoveMachinesResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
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
	removals, err := writeOrTry(ctx, s, request.GetDryRun(), command)
	return &musterv1.RemoveMachinesResponse{Removals: wireRemovals(removals)}, err
}

func (s *server) RetryProvisioning(ctx context.Context, request *musterv1.RetryProvisioningRequest) (*musterv1.RetryProvisioningResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return nil, err
	}
	wanted, to, err := s.parseWishes(ctx, setting.Cloud, request.GetConstraints(), request.GetPlacement())
	if err != nil {
		return nil, err
	}
	retries, err := write(ctx, s, store.RetryProvisioning{
		Model: setting.Model.UUID, IDs: ids, All: request.GetAll(), Constraints: wanted, Placement: to[0],
	})
	response := &musterv1.RetryProvisioningResponse{}
	for _, retry := range retries {
		response.Retries = append(response.Retries, &musterv1.Retry{Machine: string(retry.ID), Refusal: retry.Refusal})
	}
	return response, err
}
