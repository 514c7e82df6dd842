package api

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	defaultHealthTimeout = 2 * time.Minute
	maxFailureReason     = 500
)

func (s *UpgradeService) ReportUpgradeFailure(ctx context.Context, request *musterv1.ReportUpgradeFailureRequest) (*musterv1.ReportUpgradeFailureResponse, error) {
	reason := request.GetReason()
	if reason == "" || !version.Valid(request.GetVersion()) {
		return nil, domain.NotValidf("a version and a reason are needed")
	}
	_, err := store.Do(ctx, s.Replica, store.ReportUpgradeFailure{Claim: CallerOf(ctx).Claim, Failure: domain.UpgradeFailure{
		Version: request.GetVersion(), Round: int(request.GetRound()), Reason: strings.ToValidUTF8(reason[:min(len(reason), maxFailureReason)], ""),
	}})
	return &musterv1.ReportUpgradeFailureResponse{}, err
}

func (s *UpgradeService) CheckCaughtUp(ctx context.Context, _ *musterv1.CheckCaughtUpRequest) (*musterv1.CheckCaughtUpResponse, error) {
	return &musterv1.CheckCaughtUpResponse{Member: string(s.Self)}, s.Replica.Sync(ctx)
}

func (s *UpgradeService) GetUpgrade(ctx context.Context, request *musterv1.GetUpgradeRequest) (*musterv1.GetUpgradeResponse, error) {
	var cluster domain.Cluster
	var model domain.Model
	var format int
	machines, err := store.Read(ctx, s.Store, func(r store.Reader) (_ []domain.Machine, err error) {
		if cluster, err = r.Cluster(); err != nil {
			return nil, err
		}
		if model, err = r.FindModel(request.GetModel()); err != nil {
			return nil, err
		}
		if format, err = r.Format(); err != nil {
			return nil, err
		}
		return r.Machines(model.UUID)
	})
	if err != nil {
		return nil, err
	}
	present := cluster.RolloutOf(model).Version
	response := &musterv1.GetUpgradeResponse{Version: present, TargetVersion: present, Format: int32(format), Message: status.UpgradeNote(cluster, model)}
	if model.UUID == cluster.ControllerModel {
		response.TargetVersion = cmp.Or(cluster.Upgrade.Version, present)
	}
	machines = slices.DeleteFunc(machines, func(m domain.Machine) bool { _, behind := cluster.Behind(model, m); return !behind })
	if len(machines) == 0 {
		return response, nil
	}
	agents, err := s.Presence.Snapshot(ctx, model.UUID, lists.Map(machines, machineID))
	for _, machine := range machines {
		rollout, _ := cluster.Behind(model, machine)
		failure := machine.FailureOf(rollout)
		controllerFailed := failure != "" && machine.Member() != "" && machine.WantsRole()
		response.Stopped = response.GetStopped() || controllerFailed
		response.Behind = append(response.Behind, &musterv1.Straggler{
			Machine: string(machine.Key.ID), Version: machine.Agent.Version, Failure: failure, Down: agents.Of(machine.Key.ID) == presence.Absent,
		})
	}
	return response, err
}
