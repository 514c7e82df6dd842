package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// LockService guards machines against the commands that would wipe them.
type LockService struct {
	Store  *store.Store
	Writer *Writer
}

func (s *LockService) LockMachines(ctx context.Context, request *musterv1.LockMachinesRequest) (*musterv1.LockMachinesResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return nil, err
	}
	changed, err := write(ctx, s.Writer, store.LockMachines{Model: setting.Model.UUID, IDs: ids, Unlock: request.GetUnlock()})
	return &musterv1.LockMachinesResponse{Changed: domain.Strings(changed)}, err
}

func (s *LockService) ListLocks(ctx context.Context, _ *musterv1.ListLocksRequest) (*musterv1.ListLocksResponse, error) {
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.ListLocksResponse, error) {
		locked, err := r.LockedMachines()
		if err != nil {
			return nil, err
		}
		byModel := map[domain.ModelUUID][]string{}
		for _, machine := range locked {
			byModel[machine.Key.Model] = append(byModel[machine.Key.Model], string(machine.Key.ID))
		}
		models, err := r.Models()
		response := &musterv1.ListLocksResponse{Stale: CallerOf(ctx).Stale != nil}
		for _, model := range models {
			if ids := byModel[model.UUID]; len(ids) > 0 {
				response.Models = append(response.Models, &musterv1.ModelLocks{Model: model.Name, Machines: ids})
			}
		}
		return response, err
	})
}
