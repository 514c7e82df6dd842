package api

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ControllerService shows, configures, enlarges and destroys the cluster.
type ControllerService struct {
	Store    *store.Store
	Writer   *Writer
	Clouds   *CloudReader
	Observer *Observer
	Fence    *fence.Fence
}

func (s *ControllerService) GetController(ctx context.Context, request *musterv1.GetControllerRequest) (*musterv1.GetControllerResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	controllers, machines, err := s.Observer.describeControllers(ctx)
	if err != nil {
		return nil, err
	}
	cluster, who := controllers.Cluster, CallerOf(ctx)
	response := &musterv1.GetControllerResponse{
		Uuid: string(cluster.UUID), Name: cluster.Name, Version: cluster.Version,
		Generation: cluster.Generation, Destroying: cluster.Destroying,
		ApiAddresses: controllers.APIAddresses(""), Machines: machines,
		WantedVoters: int32(domain.VotersFor(len(controllers.Wanted()))),
		User:         string(who.User), Access: string(who.Access), Stale: stale, Superseded: s.Fence.Notice(),
	}
	for _, member := range controllers.Membership.Members {
		machine, _ := controllers.ByMember(member.ID)
		response.Members = append(response.Members, &musterv1.Member{Id: string(member.ID), Machine: string(machine.Key.ID), Voter: member.Voter})
	}
	if who.Account().AccessTo(cluster.ControllerModel) == "" {
		response.Machines, response.Members = nil, nil
	}
	return response, s.Store.View(ctx, func(r store.Reader) error {
		setting, err := r.ModelContext(cluster.ControllerModel)
		if err != nil {
			return err
		}
		response.Cloud, response.Region = string(setting.Cloud.Name), setting.Cloud.Spec.Region
		models, err := listModels(r, who.Account())
		if err != nil {
			return err
		}
		response.Models = lists.Map(models, summariseModel)
		response.AppliedIndex, err = r.Index()
		return err
	})
}

func summariseModel(model *musterv1.ListedModel) *musterv1.ModelSummary {
	info := model.GetInfo()
	return &musterv1.ModelSummary{
		Name: info.GetName(), Uuid: info.GetUuid(), MachineCount: model.GetMachineCount(), CoreCount: model.GetCoreCount(), UnitCount: model.GetUnitCount(),
	}
}

func (s *ControllerService) EnableHA(ctx context.Context, request *musterv1.EnableHARequest) (*musterv1.EnableHAResponse, error) {
	setting, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	if slices.Contains(request.GetPlacements(), "") {
		return nil, domain.NotValidf("a placement is empty")
	}
	wanted, to, err := s.Clouds.parseConstraints(ctx, setting.Cloud, request.GetConstraints(), request.GetPlacements()...)
	if err != nil {
		return nil, err
	}
	changes, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), store.EnableHA{Count: int(request.GetCount()), Constraints: wanted, Placements: to})
	if err != nil {
		return nil, err
	}
	response := &musterv1.EnableHAResponse{
		Maintained: domain.Strings(changes.Maintained), Converted: domain.Strings(changes.Converted),
		Reconstrained: domain.Strings(changes.Reconstrained), IgnoredConstraints: setting.Cloud.Ignored(wanted),
		Added: domain.Strings(lists.Map(changes.Added, machineID)), Waiting: map[string]string{},
	}
	if request.GetDryRun() {
		if response.Prospects, err = s.Clouds.prospects(ctx, changes.Added, changes.Converted...); err != nil {
			return nil, err
		}
	}
	_, machines, err := s.Observer.describeControllers(ctx)
	for _, machine := range machines {
		if message := machine.GetController().GetMessage(); message != "" && slices.Contains(response.GetMaintained(), machine.GetId()) {
			response.Waiting[machine.GetId()] = message
		}
	}
	return response, err
}

func (s *ControllerService) GetControllerConfig(ctx context.Context, _ *musterv1.GetControllerConfigRequest) (*musterv1.GetControllerConfigResponse, error) {
	cluster, err := store.Read(ctx, s.Store, store.Reader.Cluster)
	return &musterv1.GetControllerConfigResponse{Entries: entries(config.Controller(), cluster.Config)}, err
}

func (s *ControllerService) SetControllerConfig(ctx context.Context, request *musterv1.SetControllerConfigRequest) (*musterv1.SetControllerConfigResponse, error) {
	home, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	change, err := parseChange(ctx, s.Store, home.Cloud, config.Controller(), request.GetChange())
	if err != nil {
		return nil, err
	}
	changed, err := write(ctx, s.Writer, store.SetControllerConfig{ConfigChange: change})
	return &musterv1.SetControllerConfigResponse{Changed: changed}, err
}
