package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// DeclarationService makes a model match a declaration of its machines.
type DeclarationService struct {
	Store    *store.Store
	Writer   *Writer
	Clouds   *CloudReader
	Presence presence.Reader
}

var fates = map[declaration.Fate]musterv1.Fate{
	declaration.Kept:    musterv1.Fate_FATE_KEPT,
	declaration.Added:   musterv1.Fate_FATE_ADDED,
	declaration.Adopted: musterv1.Fate_FATE_ADOPTED,
	declaration.Removed: musterv1.Fate_FATE_REMOVED,
	declaration.Surplus: musterv1.Fate_FATE_SURPLUS,
}

func (s *DeclarationService) Apply(ctx context.Context, request *musterv1.ApplyRequest) (*musterv1.ApplyResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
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
	done, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), command)
	return wireDeclared(done, notes, ignored), err
}

func wireDeclared(done store.Declared, notes map[domain.MachineID]string, ignored []string) *musterv1.ApplyResponse {
	response := &musterv1.ApplyResponse{
		Removals: lists.Map(done.Removals, wireRemoval), IgnoredConstraints: ignored,
		ControllersKept: domain.Strings(done.Controllers.Maintained), ControllersAdded: domain.Strings(lists.Map(done.Controllers.Added, machineID)),
	}
	for _, entry := range done.Machines {
		response.Machines = append(response.Machines, &musterv1.LabelledMachine{
			Id: string(entry.ID), Label: entry.Label, Fate: fates[entry.Fate], Note: cmp.Or(notes[entry.ID], entry.Note),
		})
	}
	return response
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
func (s *DeclarationService) checkGroups(ctx context.Context, cloud domain.Cloud, groups []declaration.Group) (ignored []string, err error) {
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
	return slices.Compact(ignored), s.Clouds.checkZones(ctx, cloud, constraints.Value{}, places)
}

// review does the part of apply that the replicas cannot. It puts the machines'
// health in the command, and refuses a prune that may keep the wrong machine. It
// returns how each machine differs from its declaration.
func (s *DeclarationService) review(ctx context.Context, command *store.Declare) (notes map[domain.MachineID]string, err error) {
	choosesByHealth, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if err != nil {
		return nil, err
	}
	view, found, err := readMachines(ctx, s.Store, command.Model, nil)
	if err != nil {
		return nil, err
	}
	if view.Presence, err = s.Presence.Snapshot(ctx, command.Model, nil); err != nil {
		return nil, err
	}
	machines := make([]domain.Machine, len(found))
	started := map[domain.MachineID]declaration.Health{}
	command.Options.Health = map[domain.MachineID]declaration.Health{}
	for i, p := range found {
		if machines[i] = *p.Machine; p.Machine.Label == "" || p.Machine.Controller != nil {
			continue
		}
		health := view.HealthOf(p)
		if p.Machine.Started() {
			started[p.Key.ID] = health
		}
		if choosesByHealth && health != declaration.Healthy {
			command.Options.Health[p.Key.ID] = health
		}
	}
	difference, err := declaration.Preview(command.Declaration, machines, command.Options)
	if domain.IsRefusal(err) {
		// The command is refused for the same reason, which the audit log then has.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	notes = map[domain.MachineID]string{}
	for _, entry := range difference.Existing {
		notes[entry.ID] = entry.Note
	}
	return notes, declaration.CheckPrune(view.Model.Name, difference.Existing, started)
}
