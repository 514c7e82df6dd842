package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	defaultHealthTimeout = 2 * time.Minute
	maxFailureReason     = 500
)

// upgradeFor returns the order for a machine's agent, or nil if there is none.
func upgradeFor(r store.Reader, cluster domain.Cluster, model domain.Model, machine domain.Machine) (*musterv1.AgentUpgrade, error) {
	rollout, due := cluster.UpgradeDue(model, machine)
	if !due {
		return nil, nil
	}
	order := &musterv1.AgentUpgrade{
		Version: rollout.Version, Round: int32(rollout.Round), Agents: map[string]string{},
		HealthTimeout: durationpb.New(cmp.Or(rollout.HealthTimeout, defaultHealthTimeout)),
	}
	agents, err := r.Agents(cluster, rollout.Version)
	for _, agent := range agents {
		order.Agents[agent.Arch] = string(agent.SHA256)
	}
	return order, err
}

func (s *server) ReportUpgradeFailure(ctx context.Context, request *musterv1.ReportUpgradeFailureRequest) (*musterv1.ReportUpgradeFailureResponse, error) {
	reason := request.GetReason()
	if reason == "" || !version.Valid(request.GetVersion()) {
		return nil, domain.NotValidf("a version and a reason are needed")
	}
	_, err := store.Do(ctx, s.Replica, store.ReportUpgradeFailure{Claim: callerOf(ctx).Claim, Failure: domain.UpgradeFailure{
		Version: request.GetVersion(), Round: int(request.GetRound()), Reason: strings.ToValidUTF8(reason[:min(len(reason), maxFailureReason)], ""),
	}})
	return &musterv1.ReportUpgradeFailureResponse{}, err
}

func (s *server) CheckCaughtUp(ctx context.Context, _ *musterv1.CheckCaughtUpRequest) (*musterv1.CheckCaughtUpResponse, error) {
	return &musterv1.CheckCaughtUpResponse{Member: string(s.Replica.Member())}, s.Replica.Sync(ctx)
}

func (s *server) GetUpgrade(ctx context.Context, request *musterv1.GetUpgradeRequest) (*musterv1.GetUpgradeResponse, error) {
	var cluster domain.Cluster
	var model domain.Model
	var format int
	machines, err := store.Read(ctx, s.store, func(r store.Reader) (_ []domain.Machine, err error) {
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
	at := cluster.RolloutOf(model).Version
	response := &musterv1.GetUpgradeResponse{Version: at, TargetVersion: at, Format: int32(format), Message: upgradeNote(cluster, model)}
	if model.UUID == cluster.ControllerModel {
		response.TargetVersion = cmp.Or(cluster.Upgrade.Version, at)
	}
	machines = slices.DeleteFunc(machines, func(m domain.Machine) bool { _, behind := cluster.Behind(model, m); return !behind })
	if len(machines) == 0 {
		return response, nil
	}
	ids := make([]domain.MachineID, len(machines))
	for i, machine := range machines {
		ids[i] = machine.Key.ID
	}
	roll, err := s.Presence.Roll(ctx, model.UUID, ids)
	for _, machine := range machines {
		rollout, _ := cluster.Behind(model, machine)
		failure := machine.FailureOf(rollout)
		response.Stopped = response.GetStopped() || failure != "" && machine.Member() != "" && machine.WantsRole()
		response.Behind = append(response.Behind, &musterv1.Straggler{
			Machine: string(machine.Key.ID), Version: machine.Agent.Version, Failure: failure, Down: roll.Of(machine.Key.ID) == presence.Absent,
		})
	}
	return response, err
}

// upgradeNote says what the controllers' upgrade waits for, if the model is theirs.
func upgradeNote(cluster domain.Cluster, model domain.Model) string {
	if upgrade := cluster.Upgrade; model.UUID == cluster.ControllerModel && (upgrade.Version != "" || upgrade.Note != "") {
		return fmt.Sprintf("upgrade to %s: %s", cmp.Or(upgrade.Version, cluster.Version), cmp.Or(upgrade.Note, "under way"))
	}
	return ""
}

// modelUpgradeNote is upgradeNote, or says that a model lags behind the controllers.
func modelUpgradeNote(cluster domain.Cluster, model domain.Model) string {
	if cluster.RolloutOf(model).Version != cluster.Version {
		return fmt.Sprintf("the controllers run %s; upgrade-model follows them", cluster.Version)
	}
	return upgradeNote(cluster, model)
}

// machineUpgradeNote says why a machine does not run the release that it is to.
func machineUpgradeNote(cluster domain.Cluster, model domain.Model, machine domain.Machine) string {
	rollout, behind := cluster.Behind(model, machine)
	_, due := cluster.UpgradeDue(model, machine)
	switch failure := machine.FailureOf(rollout); {
	case !behind || machine.Life != domain.Alive:
		return ""
	case failure != "":
		return fmt.Sprintf("upgrade to %s failed, so it stays on %s: %s", rollout.Version, machine.Agent.Version, failure)
	case due:
		return fmt.Sprintf("upgrading from %s to %s", machine.Agent.Version, rollout.Version)
	default:
		return fmt.Sprintf("on %s until its turn for %s", machine.Agent.Version, rollout.Version)
	}
}
