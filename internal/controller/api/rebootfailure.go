package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ReportRebootFailure leaves the task running. The agent tries again, and a request that seemed to fail may yet take effect.
func (s *AgentService) ReportRebootFailure(ctx context.Context, request *musterv1.ReportRebootFailureRequest) (*musterv1.ReportRebootFailureResponse, error) {
	reason := termsafe.Line(request.GetReason())
	if reason == "" || len(reason) > domain.MaxTaskMessage {
		return nil, domain.NotValidf("a reason has from 1 to %d bytes", domain.MaxTaskMessage)
	}
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	key := CallerOf(ctx).Machine
	tasks, err := store.Read(ctx, s.Store, func(r store.Reader) ([]domain.Task, error) {
		machine, err := r.Machine(key)
		if err != nil || machine.Activity == nil || machine.Activity.RebootFrom == "" {
			return nil, err
		}
		return r.Tasks(key.Model, machine.Activity.Operation)
	})
	for _, task := range tasks {
		if task.Machine == key.ID && task.Progress.RebootFailure != reason {
			task.Progress.RebootFailure = reason
			_, err = store.Do(ctx, s.Replica, store.AdvanceTask{Model: key.Model, Task: task.ID, Revision: task.Revision, Status: task.Status, Progress: task.Progress})
		}
	}
	return &musterv1.ReportRebootFailureResponse{}, err
}
