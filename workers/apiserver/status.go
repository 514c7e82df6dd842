package apiserver

import (
	"context"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// setting finds the model that a request names.
func (s *server) setting(ctx context.Context, name string) (store.Setting, error) {
	return store.Read(ctx, s.store, func(r store.Reader) (store.Setting, error) {
		model, err := r.FindModel(name)
		if err != nil {
			return store.Setting{}, err
		}
		return r.Setting(model.UUID)
	})
}

func parseIDs(texts []string) ([]domain.MachineID, error) {
	ids := make([]domain.MachineID, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = domain.ParseMachineID(text); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// staleness refuses a stale answer to a caller who did not allow one.
func staleness(ctx context.Context, allowed bool) (*musterv1.Staleness, error) {
	switch stale := callerOf(ctx).stale; {
	case stale == nil:
		return nil, nil
	case allowed:
		return &musterv1.Staleness{Reason: stale.Error()}, nil
	default:
		return nil, stale
	}
}

// selection reads some of a model's machines with their containers, or all if
// none is named.
func selection(r store.Reader, model domain.ModelUUID, ids []domain.MachineID) ([]domain.Provisioning, error) {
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
	var found []domain.Provisioning
	for _, key := range slices.Compact(keys) {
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

func readScene(r store.Reader, uuid domain.ModelUUID) (scene, error) {
	controllers, err := r.Controllers()
	if err != nil {
		return scene{}, err
	}
	model, err := r.Model(uuid)
	return scene{controllers: controllers, model: model, settings: config.ModelOf(model.EffectiveConfig(controllers.Cluster))}, err
}

// describeLive describes machines with what the leader sees of them, or in a
// stale answer, with what it last saw. The leader is asked after the records are
// read, so that it knows of every agent that they say has started.
func (s *server) describeLive(ctx context.Context, at scene, model domain.ModelUUID, machines []domain.Provisioning, all bool) ([]*musterv1.Machine, error) {
	if callerOf(ctx).stale != nil {
		at.roll = s.Presence.LastKnown(ctx, model)
		if model == at.controllers.Cluster.ControllerModel {
			at.controllers = s.withUnrecordedDamage(ctx, at.controllers)
		}
	} else if len(machines) > 0 {
		var ids []domain.MachineID
		for _, machine := range machines {
			if !all {
				ids = append(ids, machine.Key.ID)
			}
		}
		var err error
		if at.leader, at.health, err = s.Replica.Health(ctx); err != nil {
			return nil, err
		}
		// This comes second, so that it has a time for each controller that is silent.
		if at.roll, err = s.Presence.Roll(ctx, model, ids); err != nil {
			return nil, err
		}
	}
	described := make([]*musterv1.Machine, len(machines))
	for i, machine := range machines {
		described[i] = at.describe(machine)
	}
	return described, nil
}

func describeModel(setting store.Setting) *musterv1.ModelInfo {
	model := setting.Model
	return &musterv1.ModelInfo{
		Name: model.Name, Uuid: string(model.UUID), Life: lives[model.Life],
		Cloud: string(setting.Cloud.Name), Region: setting.Cloud.Spec.Region,
		Version: setting.Cluster.RolloutOf(model).Version, Upgrade: modelUpgradeNote(setting.Cluster, model),
		IsController: model.UUID == setting.Cluster.ControllerModel,
	}
}

func (s *server) Status(ctx context.Context, request *musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return nil, err
	}
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	model := setting.Model
	var at scene
	machines, err := store.Read(ctx, s.store, func(r store.Reader) (_ []domain.Provisioning, err error) {
		if at, err = readScene(r, model.UUID); err != nil {
			return nil, err
		}
		return selection(r, model.UUID, ids)
	})
	if err != nil {
		return nil, err
	}
	described, err := s.describeLive(ctx, at, model.UUID, machines, len(ids) == 0)
	return &musterv1.StatusResponse{
		Model:      describeModel(setting),
		Machines:   described,
		Stale:      stale,
		Superseded: s.Fence.Notice(),
		Timestamp:  timestamppb.New(s.Clock.Now()),
	}, err
}

func (s *server) WatchMachines(ctx context.Context, request *musterv1.WatchMachinesRequest, stream *connect.ServerStream[musterv1.WatchMachinesResponse]) error {
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return s.apiError(err)
	}
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return s.apiError(err)
	}
	watcher := machineWatcher{model: setting.Model.UUID, ids: ids, known: map[domain.MachineID]bool{}}
	watch := s.store.Watch(watcher.topics()...)
	defer watch.Close()
	lostTouch := s.touch.lostForUser()
	for first := true; ; first = false {
		changed, replaced := watch.Take()
		news, err := store.Read(ctx, s.store, func(r store.Reader) (*musterv1.WatchMachinesResponse, error) {
			return watcher.news(r, changed, first || replaced)
		})
		if err != nil {
			return s.apiError(err)
		}
		if first || len(news.GetChanged())+len(news.GetRemoved()) > 0 {
			if err := stream.Send(news); err != nil {
				return err
			}
		}
		select {
		case <-watch.Changed():
		case <-lostTouch:
			return errLostTouch()
		case <-ctx.Done():
			return s.apiError(ctx.Err())
		}
	}
}

// machineWatcher remembers which machines a watch has told of.
type machineWatcher struct {
	model domain.ModelUUID
	ids   []domain.MachineID
	known map[domain.MachineID]bool
}

func (w machineWatcher) topics() []store.Topic {
	if len(w.ids) == 0 {
		return []store.Topic{store.AnyMachine()}
	}
	topics := make([]store.Topic, len(w.ids))
	for i, id := range w.ids {
		topics[i] = store.Machine(domain.MachineKey{Model: w.model, ID: id})
	}
	return topics
}

func (w machineWatcher) news(r store.Reader, changed []domain.MachineKey, everything bool) (*musterv1.WatchMachinesResponse, error) {
	var asked []domain.MachineID
	for _, key := range changed {
		if key.Model == w.model {
			asked = append(asked, key.ID)
		}
	}
	news, wanted := &musterv1.WatchMachinesResponse{}, asked
	if everything {
		asked, wanted = slices.Collect(maps.Keys(w.known)), w.ids
	} else if len(asked) == 0 {
		return news, nil
	}
	at, err := readScene(r, w.model)
	if err != nil {
		return nil, err
	}
	machines, err := selection(r, w.model, wanted)
	exists := make(map[domain.MachineID]bool, len(machines))
	for _, machine := range machines {
		exists[machine.Key.ID], w.known[machine.Key.ID] = true, true
		news.Changed = append(news.Changed, at.describe(machine))
	}
	for _, id := range asked {
		if w.known[id] && !exists[id] {
			delete(w.known, id)
			news.Removed = append(news.Removed, string(id))
		}
	}
	return news, err
}
