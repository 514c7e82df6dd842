package apiserver

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func init() {
	registerService(v1.NewMaintenanceServiceHandler, map[string]audience{
		v1.MaintenanceServiceStartMaintenanceProcedure: writers,
		v1.MaintenanceServiceEndMaintenanceProcedure:   writers,
	})
}

func (s *server) StartMaintenance(ctx context.Context, request *musterv1.StartMaintenanceRequest) (*musterv1.StartMaintenanceResponse, error) {
	id, err := domain.ParseMachineID(request.GetMachine())
	if err != nil {
		return nil, err
	}
	unreachable, err := s.Replica.Unreachable(ctx)
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s, store.StartMaintenance{Machine: id, For: request.GetLength().AsDuration(), Unreachable: unreachable})
	return &musterv1.StartMaintenanceResponse{}, err
}

func (s *server) EndMaintenance(ctx context.Context, request *musterv1.EndMaintenanceRequest) (*musterv1.EndMaintenanceResponse, error) {
	id, err := domain.ParseMachineID(request.GetMachine())
	if err != nil {
		return nil, err
	}
	ended, err := write(ctx, s, store.EndMaintenance{Machine: id})
	return &musterv1.EndMaintenanceResponse{Ended: ended}, err
}
