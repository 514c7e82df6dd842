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
	plan, err := s.prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	done, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), plan.command)
	return wireDeclared(done, plan.remarks, plan.ignored), err
}

// preparedApply is a request that has been checked.
type preparedApply struct {
	setting store.ModelContext
	command store.Declare
	remarks remarks
	// ignored are the constraints that the cloud does not honour.
	ignored []string
}

// remarks are what the user is told besides a command's result.
type remarks struct {
	// notes say how each machine differs from its declaration.
	notes map[domain.MachineID]string
	hints []string
}

func (s *DeclarationService) prepare(ctx context.Context, request *musterv1.ApplyRequest) (plan preparedApply, err error) {
	if plan.setting, err = findModel(ctx, s.Store, request.GetModel()); err != nil {
		return plan, err
	}
	if plan.command, err = parseDeclare(plan.setting.Model.UUID, plan.setting.Cloud.SpaceNames(), request); err != nil {
		return plan, err
	}
	if plan.ignored, err = s.checkGroups(ctx, plan.setting.Cloud, plan.command.Declaration.Machines); err != nil {
		return plan, err
	}
	// A user who may only read could otherwise test guesses at a secret.
	plan.command.Options.KeepUserData = !CallerOf(ctx).SeesSecrets()
	plan.remarks, err = s.review(ctx, plan.setting, &plan.command)
	return plan, err
}

func wireDeclared(done store.Declared, said remarks, ignored []string) *musterv1.ApplyResponse {
	response := &musterv1.ApplyResponse{
		Removals: lists.Map(done.Removals, wireRemoval), IgnoredConstraints: ignored, Warnings: said.hints,
		ControllersKept: domain.Strings(done.Controllers.Maintained), ControllersAdded: domain.Strings(lists.Map(done.Controllers.Added, machineID)),
	}
	for _, entry := range done.Machines {
		response.Machines = append(response.Machines, &musterv1.LabelledMachine{
			Id: string(entry.ID), Label: entry.Label, Fate: fates[entry.Fate], Note: cmp.Or(said.notes[entry.ID], entry.Note),
			RenamedFrom: entry.RenamedFrom, Updated: domain.Strings(entry.Updated), Unlabelled: entry.Unlabelled,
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
		if err := parseGroupSettings(given, &group); err != nil {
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
	if err := s.checkGroupSettings(ctx, cloud, groups); err != nil {
		return nil, err
	}
	var places []placement.Directive
	for _, group := range groups {
		ignored = append(ignored, cloud.Ignored(group.Constraints)...)
		places = append(append(places, group.Placement), group.Placements...)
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
// health in the command, and refuses a prune that may keep the wrong machine.
func (s *DeclarationService) review(ctx context.Context, setting store.ModelContext, command *store.Declare) (said remarks, err error) {
	choosesByHealth, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if err != nil {
		return said, err
	}
	view, found, err := readMachines(ctx, s.Store, command.Model, nil)
	if err != nil {
		return said, err
	}
	if view.Presence, err = s.Presence.Snapshot(ctx, command.Model, nil); err != nil {
		return said, err
	}
	machines := make([]domain.Machine, len(found))
	started := map[domain.MachineID]declaration.Health{}
	command.Options.Health = map[domain.MachineID]declaration.Health{}
	for i, p := range found {
		if machines[i] = *p.Machine; p.Machine.Controller != nil {
			continue
		}
		health := view.HealthOf(p)
		// One without a label is no rival of another, but may go with a pruned application.
		if p.Machine.Started() && p.Machine.Label != "" {
			started[p.Key.ID] = health
		}
		if choosesByHealth && health != declaration.Healthy {
			command.Options.Health[p.Key.ID] = health
		}
	}
	difference, err := declaration.Preview(command.Declaration, machines, store.NodesOf(found), command.Options)
	if domain.IsRefusal(err) {
		// The command is refused for the same reason, which the audit log then has.
		return said, nil
	} else if err != nil {
		return said, err
	}
	said = remarks{notes: map[domain.MachineID]string{}, hints: difference.Hints}
	down := 0
	for _, entry := range difference.Existing {
		said.notes[entry.ID] = entry.Note
		if choosesByHealth && entry.Fate == declaration.Removed && started[entry.ID] == declaration.Unhealthy {
			down++
		}
	}
	if err := s.Clouds.countNodes(ctx, s.Writer, setting, down); err != nil {
		return said, err
	}
	return said, declaration.CheckPrune(view.Model.Name, difference.Existing, started)
}
