package apiserver

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

func init() {
	registerService(v1.NewDeclarationServiceHandler, map[string]audience{v1.DeclarationServiceApplyProcedure: writers})
}

var fates = map[declaration.Fate]musterv1.Fate{
	declaration.Kept:    musterv1.Fate_FATE_KEPT,
	declaration.Added:   musterv1.Fate_FATE_ADDED,
	declaration.Adopted: musterv1.Fate_FATE_ADOPTED,
	declaration.Removed: musterv1.Fate_FATE_REMOVED,
	declaration.Surplus: musterv1.Fate_FATE_SURPLUS,
}

func (s *server) Apply(ctx context.Context, request *musterv1.ApplyRequest) (*musterv1.ApplyResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	command, err := parseDeclare(setting.Model.UUID, setting.Cloud.SpaceNames(), request)
	if err != nil {
		return nil, err
	}
	ignored, err := s.checkGroups(ctx, setting.Cloud, command.Declaration.Machines)
	if err != nil {
		return nil, err
	}
	notes, err := s.review(ctx, &command)
	if err != nil {
		return nil, err
	}
	done, err := writeOrTry(ctx, s, request.GetDryRun(), command)
	response := &musterv1.ApplyResponse{
		Removals: wireRemovals(done.Removals), ControllersKept: domain.Strings(done.Controllers.Maintained), IgnoredConstraints: ignored,
	}
	for _, machine := range done.Controllers.Added {
		response.ControllersAdded = append(response.ControllersAdded, string(machine.Key.ID))
	}
	for _, entry := range done.Machines {
		response.Machines = append(response.Machines, &musterv1.LabelledMachine{
			Id: string(entry.ID), Label: entry.Label, Fate: fates[entry.Fate], Note: cmp.Or(notes[entry.ID], entry.Note),
		})
	}
	return response, err
}

func parseDeclare(model domain.ModelUUID, spaces domain.SpaceNames, request *musterv1.ApplyRequest) (command store.Declare, err error) {
	command.Model, command.Declaration.Controllers = model, int(request.GetControllers())
	command.Options = declaration.Options{Adopt: map[domain.MachineID]string{}, AdoptByNumber: request.GetAdoptByNumber(), Prune: request.GetPrune()}
	for text, label := range request.GetAdopt() {
		id, err := domain.ParseMachineID(text)
		if err != nil {
			return command, err
		}
		command.Options.Adopt[id] = label
	}
	if consent := request.GetConsent(); consent != nil {
		command.Consent = &store.Consent{}
		if command.Consent.IDs, err = parseIDs(consent.GetMachines()); err != nil {
			return command, err
		}
	}
	command.Declaration.Machines, err = parseGroups(request.GetMachines(), spaces, false)
	return command, err
}

func parseGroups(wire []*musterv1.MachineGroup, spaces domain.SpaceNames, areContainers bool) (groups []declaration.Group, err error) {
	for _, given := range wire {
		group := declaration.Group{Label: given.GetLabel(), Count: int(given.GetCount())}
		if group.Base, err = constraints.ParseBase(given.GetBase()); err != nil {
			return nil, invalid(err)
		}
		if group.Constraints, err = constraints.Parse(given.GetConstraints()); err != nil {
			return nil, invalid(err)
		}
		if group.Constraints, err = spaces.ResolveConstraints(group.Constraints); err != nil {
			return nil, err
		}
		if group.Placement, err = placement.Parse(given.GetPlacement()); err != nil {
			return nil, invalid(err)
		}
		if group.Containers, err = parseGroups(given.GetContainers(), spaces, true); err != nil {
			return nil, err
		}
		if err := group.Check(areContainers); err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// checkGroups refuses a zone that the cloud lacks, in one call to it, and
// returns the constraints that it does not honour.
func (s *server) checkGroups(ctx context.Context, cloud domain.Cloud, groups []declaration.Group) (ignored []string, err error) {
	var places []placement.Directive
	for _, group := range groups {
		ignored = append(ignored, cloud.Ignored(group.Constraints)...)
		places = append(places, group.Placement)
		if slices.Contains(cloud.Description.Constraints, "zones") {
			for _, zone := range group.Constraints.Plugin().Zones.Include {
				places = append(places, placement.Directive{Kind: placement.Zone, Value: zone})
			}
		}
	}
	slices.Sort(ignored)
	return slices.Compact(ignored), s.checkZones(ctx, cloud, constraints.Value{}, places)
}
