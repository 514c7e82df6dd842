package apiserver

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// describeControllers describes every controller machine, whatever its state.
func (s *server) describeControllers(ctx context.Context) (domain.Controllers, []*musterv1.Machine, error) {
	var at scene
	machines, err := store.Read(ctx, s.store, func(r store.Reader) (machines []domain.Provisioning, err error) {
		cluster, err := r.Cluster()
		if err != nil {
			return nil, err
		}
		if at, err = readScene(r, cluster.ControllerModel); err != nil {
			return nil, err
		}
		for _, machine := range at.controllers.Machines {
			provisioning, err := r.Provisioning(machine.Key)
			if err != nil {
				return nil, err
			}
			machines = append(machines, provisioning)
		}
		return machines, nil
	})
	if err != nil {
		return domain.Controllers{}, nil, err
	}
	described, err := s.describeLive(ctx, at, at.controllers.Cluster.ControllerModel, machines, false)
	return at.controllers, described, err
}

func (s *server) GetController(ctx context.Context, request *musterv1.GetControllerRequest) (*musterv1.GetControllerResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	controllers, machines, err := s.describeControllers(ctx)
	if err != nil {
		return nil, err
	}
	cluster, who := controllers.Cluster, callerOf(ctx)
	response := &musterv1.GetControllerResponse{
		Uuid: string(cluster.UUID), Name: cluster.Name, Version: cluster.Version,
		Generation: cluster.Generation, Destroying: cluster.Destroying,
		ApiAddresses: controllers.APIAddresses(""), Machines: machines,
		WantedVoters: int32(domain.VotersFor(len(controllers.Wanted()))),
		User:         string(who.User), Access: string(who.access), Stale: stale, Superseded: s.Fence.Notice(),
	}
	for _, member := range controllers.Membership.Members {
		machine, _ := controllers.ByMember(member.ID)
		response.Members = append(response.Members, &musterv1.Member{Id: string(member.ID), Machine: string(machine.Key.ID), Voter: member.Voter})
	}
	return response, s.store.View(ctx, func(r store.Reader) error {
		setting, err := r.Setting(cluster.ControllerModel)
		if err != nil {
			return err
		}
		response.Cloud, response.Region = string(setting.Cloud.Name), setting.Cloud.Spec.Region
		if response.Models, err = summariseModels(r); err != nil {
			return err
		}
		response.AppliedIndex, err = r.Index()
		return err
	})
}

func summariseModels(r store.Reader) ([]*musterv1.ModelSummary, error) {
	models, err := r.Models()
	summaries := make([]*musterv1.ModelSummary, len(models))
	for i, model := range models {
		machines, cores, err := r.Tally(model.UUID)
		if err != nil {
			return nil, err
		}
		summaries[i] = &musterv1.ModelSummary{Name: model.Name, Uuid: string(model.UUID), MachineCount: int32(machines), CoreCount: cores}
	}
	return summaries, err
}

func (s *server) EnableHA(ctx context.Context, request *musterv1.EnableHARequest) (*musterv1.EnableHAResponse, error) {
	setting, err := s.setting(ctx, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	if slices.Contains(request.GetPlacements(), "") {
		return nil, domain.NotValidf("a placement is empty")
	}
	wanted, to, err := s.parseWishes(ctx, setting.Cloud, request.GetConstraints(), request.GetPlacements()...)
	if err != nil {
		return nil, err
	}
	changes, err := writeOrTry(ctx, s, request.GetDryRun(), store.EnableHA{Count: int(request.GetCount()), Constraints: wanted, Placements: to})
	if err != nil {
		return nil, err
	}
	response := &musterv1.EnableHAResponse{
		Maintained: domain.Strings(changes.Maintained), Converted: domain.Strings(changes.Converted),
		Reconstrained: domain.Strings(changes.Reconstrained), IgnoredConstraints: setting.Cloud.Ignored(wanted),
		Waiting: map[string]string{},
	}
	for _, machine := range changes.Added {
		response.Added = append(response.Added, string(machine.Key.ID))
	}
	if request.GetDryRun() {
		if response.Prospects, err = s.prospects(ctx, changes.Added); err != nil {
			return nil, err
		}
	}
	_, machines, err := s.describeControllers(ctx)
	for _, machine := range machines {
		if message := machine.GetController().GetMessage(); message != "" && slices.Contains(response.GetMaintained(), machine.GetId()) {
			response.Waiting[machine.GetId()] = message
		}
	}
	return response, err
}
