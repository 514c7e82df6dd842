package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
)

func (s *MachineService) AddLabelledMachines(ctx context.Context, request *musterv1.AddMachinesRequest) (*musterv1.AddMachinesResponse, error) {
	return s.AddMachines(ctx, request)
}

// withLabel keeps to format 1's command when it can.
func withLabel(label string, command store.AddMachines) store.Command[store.Added] {
	if label == "" {
		return command
	}
	return store.AddLabelledMachines{AddMachines: command, Label: label}
}

func (s *MachineService) SetLabel(ctx context.Context, request *musterv1.SetLabelRequest) (*musterv1.SetLabelResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return nil, err
	}
	done, err := write(ctx, s.Writer, store.SetLabel{Model: setting.Model.UUID, IDs: ids, Label: request.GetLabel()})
	return &musterv1.SetLabelResponse{Machines: lists.Map(done, func(m store.Relabelled) *musterv1.Relabelled {
		return &musterv1.Relabelled{Machine: string(m.ID), Previous: m.Previous, Declared: m.Declared}
	})}, err
}
