package api

import (
	"context"
	stderrors "errors"
	"slices"
	"time"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/plugins"
)

// damageTimeout is how long a silent controller has to say that it is damaged.
const damageTimeout = time.Second

// Observer gathers what package status needs beyond the records: raft's health, and the agents' presence.
type Observer struct {
	Store    *store.Store
	Replica  Members
	Presence PresenceReader
	Agent    *agentconfig.Live
}

// observe adds to a view what the leader sees of some machines, or of all, or in a
// stale answer, what it last saw. Call it after the records are read, so that the
// leader knows of every agent that they say has started.
func (o *Observer) observe(ctx context.Context, view status.View, machines []domain.MachineID, all bool) (_ status.View, err error) {
	model := view.Model.UUID
	if CallerOf(ctx).Stale != nil {
		view.Presence = o.Presence.LastKnown(ctx, model)
		if model == view.Controllers.Cluster.ControllerModel {
			view.Controllers = o.withUnrecordedDamage(ctx, view.Controllers)
		}
		return view, nil
	}
	if len(machines) == 0 {
		return view, nil
	}
	if all {
		machines = nil
	}
	if view.Leader, view.Health, err = o.Replica.Health(ctx); err != nil {
		return view, err
	}
	// This comes second, so that it has a time for each controller that is silent.
	view.Presence, err = o.Presence.Snapshot(ctx, model, machines)
	return view, err
}

// describeLive describes machines with what observe adds.
func (o *Observer) describeLive(ctx context.Context, view status.View, machines []domain.Provisioning, all bool) ([]*musterv1.Machine, error) {
	view, err := o.observe(ctx, view, idsOf(machines), all)
	if err != nil {
		return nil, err
	}
	return lists.Map(machines, view.Machine), nil
}

func idsOf(machines []domain.Provisioning) []domain.MachineID {
	return lists.Map(machines, func(machine domain.Provisioning) domain.MachineID { return machine.Key.ID })
}

// describeControllers describes every controller machine, whatever its state.
func (o *Observer) describeControllers(ctx context.Context) (domain.Controllers, []*musterv1.Machine, error) {
	var view status.View
	machines, err := store.Read(ctx, o.Store, func(r store.Reader) ([]domain.Provisioning, error) {
		cluster, err := r.Cluster()
		if err != nil {
			return nil, err
		}
		if view, err = readView(r, cluster.ControllerModel); err != nil {
			return nil, err
		}
		return existing(r, lists.Map(view.Controllers.Machines, func(machine domain.Controller) domain.MachineKey { return machine.Key }))
	})
	if err != nil {
		return domain.Controllers{}, nil, err
	}
	described, err := o.describeLive(ctx, view, machines, false)
	return view.Controllers, described, err
}

// withUnrecordedDamage asks the other controllers whether they are damaged, which
// they cannot record while there is no quorum, and adds what they say.
func (o *Observer) withUnrecordedDamage(ctx context.Context, controllers domain.Controllers) domain.Controllers {
	others := lists.Map(controllers.Machines, domain.Controller.Member)
	others = lists.Filter(others, func(member domain.MemberID) bool { return member != "" && member != o.Replica.Member() })
	answers := peer.AskWithin(ctx, damageTimeout, others, func(ctx context.Context, member domain.MemberID) (*agentapi.DamagedError, error) {
		machine, _ := controllers.ByMember(member)
		return o.askIfDamaged(ctx, controllers.ListenAddresses(machine, "")), nil
	})
	controllers.Machines = slices.Clone(controllers.Machines)
	for i, machine := range controllers.Machines {
		if damaged := answers[machine.Member()]; damaged != nil {
			role := *machine.Controller
			role.Damage = &domain.Damage{Reason: damaged.Reason, Outcome: domain.DamageStopped}
			controllers.Machines[i].Controller = &role
		}
	}
	return controllers
}

func (o *Observer) askIfDamaged(ctx context.Context, addresses []string) *agentapi.DamagedError {
	client, err := agentapi.New(agentapi.Config{Addresses: addresses, CACert: o.Agent.Get().CACert, Certificate: o.Agent.Certificate})
	if err != nil {
		return nil
	}
	defer client.Close()
	response, err := client.Get(ctx, agentapi.HealthPath)
	if err == nil {
		_ = response.Body.Close()
	}
	damaged, _ := stderrors.AsType[*agentapi.DamagedError](err)
	return damaged
}

// readModel reads a view of a model, the machines that selectMachines would, and their units. With
// no machine named, it also has the applications that have no unit.
func readModel(ctx context.Context, state *store.Store, model domain.ModelUUID, ids []domain.MachineID) (view status.View, machines []domain.Provisioning, workloads status.Workloads, err error) {
	err = state.View(ctx, func(r store.Reader) (err error) {
		if view, err = readView(r, model); err != nil {
			return err
		}
		if machines, err = selectMachines(r, model, ids); err != nil {
			return err
		}
		if len(ids) == 0 {
			workloads, err = readWorkloads(r, model, nil, machines)
		} else {
			workloads, err = readWorkloadsOn(r, machines)
		}
		return err
	})
	return view, machines, workloads, err
}

func readView(r store.Reader, uuid domain.ModelUUID) (status.View, error) {
	controllers, err := r.Controllers()
	if err != nil {
		return status.View{}, err
	}
	left, err := r.Holders(domain.HolderLeft)
	if err != nil {
		return status.View{}, err
	}
	leftBehind := map[plugins.Claim]bool{}
	for _, holder := range left {
		leftBehind[holder.Claim] = !holder.IsUser()
	}
	model, err := r.Model(uuid)
	return status.View{LeftBehind: leftBehind, Controllers: controllers, Model: model, Settings: model.Settings(controllers.Cluster)}, err
}

// readMachines reads a view of a model, and the machines that selectMachines would.
func readMachines(ctx context.Context, state *store.Store, model domain.ModelUUID, ids []domain.MachineID) (view status.View, machines []domain.Provisioning, err error) {
	err = state.View(ctx, func(r store.Reader) (err error) {
		if view, err = readView(r, model); err == nil {
			machines, err = selectMachines(r, model, ids)
		}
		return err
	})
	return view, machines, err
}

// selectMachines reads some of a model's machines with their containers, or all if
// none is named.
func selectMachines(r store.Reader, model domain.ModelUUID, ids []domain.MachineID) ([]domain.Provisioning, error) {
	if len(ids) == 0 {
		return r.Provisionings(model)
	}
	var keys []domain.MachineKey
	for _, id := range ids {
		key := domain.MachineKey{Model: model, ID: id}
		containers, err := r.Containers(key)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
		for _, container := range containers {
			keys = append(keys, container.Key)
		}
	}
	slices.SortFunc(keys, domain.MachineKey.Compare)
	return existing(r, slices.Compact(keys))
}

// existing reads those of some machines that have a record.
func existing(r store.Reader, keys []domain.MachineKey) (found []domain.Provisioning, _ error) {
	for _, key := range keys {
		provisioning, err := r.Provisioning(key)
		if err != nil {
			return nil, err
		}
		if provisioning.Machine != nil {
			found = append(found, provisioning)
		}
	}
	return found, nil
}
