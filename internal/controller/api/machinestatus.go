package api

import (
	"context"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (s *MachineService) Status(ctx context.Context, request *musterv1.StatusRequest) (*musterv1.StatusResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	view, machines, workloads, err := readModel(ctx, s.Store, setting.Model.UUID, ids)
	if err != nil {
		return nil, err
	}
	if view, err = s.Observer.observe(ctx, view, append(idsOf(machines), machinesOf(workloads)...), len(ids) == 0); err != nil {
		return nil, err
	}
	return &musterv1.StatusResponse{
		Model:        status.Model(setting),
		Machines:     lists.Map(machines, view.Machine),
		Applications: view.Applications(workloads),
		Stale:        stale,
		Superseded:   s.Fence.Notice(),
		Timestamp:    timestamppb.New(s.Clock.Now()),
	}, nil
}

func (s *MachineService) WatchMachines(ctx context.Context, request *musterv1.WatchMachinesRequest, stream *connect.ServerStream[musterv1.WatchMachinesResponse]) error {
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return err
	}
	watcher := machineWatcher{model: setting.Model.UUID, ids: ids, known: map[domain.MachineID]bool{}}
	watch := s.Store.Watch(watcher.topics()...)
	defer watch.Close()
	lostContact := s.Contact.LostForUser()
	for first := true; ; first = false {
		changed, replaced := watch.Take()
		update, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.WatchMachinesResponse, error) {
			return watcher.update(r, changed, first || replaced)
		})
		if err != nil {
			return err
		}
		if first || len(update.GetChanged())+len(update.GetRemoved()) > 0 {
			if err := stream.Send(update); err != nil {
				return err
			}
		}
		select {
		case <-watch.Changed():
		case <-lostContact:
			return admission.ErrLostContact
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// machineWatcher remembers which machines a watch has reported.
type machineWatcher struct {
	model domain.ModelUUID
	ids   []domain.MachineID
	known map[domain.MachineID]bool
}

func (w machineWatcher) topics() []store.Topic {
	if len(w.ids) == 0 {
		return []store.Topic{store.AnyMachine()}
	}
	return lists.Map(w.ids, func(id domain.MachineID) store.Topic { return store.Machine(domain.MachineKey{Model: w.model, ID: id}) })
}

func (w machineWatcher) update(r store.Reader, changed []domain.MachineKey, everything bool) (*musterv1.WatchMachinesResponse, error) {
	var asked []domain.MachineID
	for _, key := range changed {
		if key.Model == w.model {
			asked = append(asked, key.ID)
		}
	}
	update, wanted := &musterv1.WatchMachinesResponse{}, asked
	if everything {
		asked, wanted = slices.Collect(maps.Keys(w.known)), w.ids
	} else if len(asked) == 0 {
		return update, nil
	}
	view, err := readView(r, w.model)
	if err != nil {
		return nil, err
	}
	machines, err := selectMachines(r, w.model, wanted)
	exists := make(map[domain.MachineID]bool, len(machines))
	for _, machine := range machines {
		exists[machine.Key.ID], w.known[machine.Key.ID] = true, true
		update.Changed = append(update.Changed, view.Machine(machine))
	}
	for _, id := range asked {
		if w.known[id] && !exists[id] {
			delete(w.known, id)
			update.Removed = append(update.Removed, string(id))
		}
	}
	return update, err
}
