package api

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

func (s *DeclarationService) ApplyFleet(ctx context.Context, request *musterv1.ApplyRequest) (*musterv1.ApplyResponse, error) {
	return s.Apply(ctx, request)
}

func (s *DeclarationService) PlanApply(ctx context.Context, request *musterv1.ApplyRequest) (*musterv1.ApplyResponse, error) {
	plan, err := s.prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	wanted := &demand{setting: plan.setting}
	done, err := store.TryAndRead(s.Store, s.Writer.Clock.Now(), triedBy(ctx), plan.command,
		func(after store.Reader, done store.Declared) error { return wanted.read(after, done, nil) })
	if err != nil {
		return nil, err
	}
	response := wireDeclared(done, plan.remarks, plan.ignored)
	response.ReadOnly = !CallerOf(ctx).SeesSecrets()
	if response.GetReadOnly() && hasUserData(plan.command.Declaration.Machines) {
		response.Warnings = append(response.Warnings, "you may not see the machines' user data, so it is not compared with the file's")
	}
	response.Capacity, err = s.Clouds.capacity(ctx, wanted)
	return response, err
}

func hasUserData(groups []declaration.Group) bool {
	return slices.ContainsFunc(groups, func(g declaration.Group) bool { return g.UserData != "" || hasUserData(g.Containers) })
}

// parseGroupSettings reads the fields of a group that need format 2.
func parseGroupSettings(given *musterv1.MachineGroup, into *declaration.Group) error {
	into.OnePerZone, into.Pool, into.UserData = given.GetOnePerZone(), given.GetPool(), given.GetUserData()
	into.RenamedFrom, into.Unlabelled = given.GetRenamedFrom(), given.GetUnlabelled()
	for _, count := range given.GetCounts() {
		into.Counts, into.Count = append(into.Counts, int(count)), 0
	}
	for _, text := range given.GetPlacements() {
		to, err := placement.Parse(text)
		if err != nil {
			return invalid(err)
		}
		into.Placements = append(into.Placements, to)
	}
	return into.CheckUserData()
}

// checkGroupSettings refuses a pool that the model's config would, and the keys that some controller could not read.
func (s *DeclarationService) checkGroupSettings(ctx context.Context, cloud domain.Cloud, groups []declaration.Group) error {
	for _, group := range lists.Filter(groups, func(g declaration.Group) bool { return g.Pool != "" }) {
		if !slices.ContainsFunc(cloud.Description.Settings, func(s plugins.Setting) bool { return s.Key == domain.PoolSetting }) {
			return domain.NotValidf("label %s has a pool, but cloud %q has no pools", group.Label, cloud.Name)
		}
		if _, err := config.Model(cloud.Description.Settings).Validate(config.Values{domain.PoolSetting: group.Pool}); err != nil {
			return domain.NotValidf("label %s: %v", group.Label, err)
		}
	}
	group, found := lists.Find(groups, declaration.Group.NeedsFormat2)
	if !found {
		return nil
	}
	ready, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if err == nil && !ready {
		err = domain.Conflictf("label %s has keys that release 0.1.0 cannot read; apply the file once upgrade-controller has finished on every controller", group.Label)
	}
	return err
}

func (s *DeclarationService) ExportFleet(ctx context.Context, request *musterv1.ExportFleetRequest) (*musterv1.ExportFleetResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.ExportFleetResponse, error) {
		provisionings, err := r.Provisionings(setting.Model.UUID)
		if err != nil {
			return nil, err
		}
		export := declaration.Export{Cloud: setting.Cloud, Nodes: store.NodesOf(provisionings), UserData: map[domain.Digest]string{}, PinNodes: request.GetPinNodes()}
		for _, p := range provisionings {
			export.Machines = append(export.Machines, *p.Machine)
			if digest := p.Machine.Group.UserData; CallerOf(ctx).SeesSecrets() && export.UserData[digest] == "" {
				if export.UserData[digest], err = r.UserData(p.Key.Model, digest); err != nil {
					return nil, err
				}
			}
		}
		groups, warnings := export.Groups()
		response := &musterv1.ExportFleetResponse{Machines: lists.Map(groups, wireGroup), Warnings: warnings}
		if setting.Model.UUID != setting.Cluster.ControllerModel {
			return response, nil
		}
		controllers, err := r.Controllers()
		if n := len(controllers.Wanted()); n == domain.VotersFor(n) {
			response.Controllers = int32(n)
		} else {
			response.Warnings = append(response.Warnings, `"controllers" is left out, since enable-ha would not take their present number`)
		}
		return response, err
	})
}

func wireGroup(group declaration.Group) *musterv1.MachineGroup {
	return &musterv1.MachineGroup{
		Label: group.Label, Count: int32(group.Count), Base: constraints.FormatBase(group.Base), Constraints: group.Constraints.String(),
		Placement: group.Placement.String(), Placements: lists.Map(group.Placements, placement.Directive.String),
		OnePerZone: group.OnePerZone, Pool: group.Pool, UserData: group.UserData, Unlabelled: group.Unlabelled,
		Counts: lists.Map(group.Counts, func(n int) int32 { return int32(n) }), Containers: lists.Map(group.Containers, wireGroup),
	}
}
