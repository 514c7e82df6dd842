package orphan

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// CommitHook shows the commit as made.
func (u *Unit) CommitHook(_ context.Context, request *musterv1.CommitHookRequest) (*musterv1.CommitHookResponse, error) {
	var commit domain.HookCommit
	if err := storedjson.Unmarshal(request.GetCommit(), &commit); err != nil {
		return nil, err
	}
	return &musterv1.CommitHookResponse{}, u.show(commit.Number)
}

// ReportUnit drops the report.
func (*Unit) ReportUnit(context.Context, *musterv1.ReportUnitRequest) (*musterv1.ReportUnitResponse, error) {
	return &musterv1.ReportUnitResponse{}, nil
}

// ConfirmLeader says no.
func (*Unit) ConfirmLeader(context.Context, *musterv1.ConfirmLeaderRequest) (*musterv1.ConfirmLeaderResponse, error) {
	return &musterv1.ConfirmLeaderResponse{}, nil
}

// FinishUnit ends the teardown.
func (u *Unit) FinishUnit(context.Context, *musterv1.FinishUnitRequest) (*musterv1.FinishUnitResponse, error) {
	u.Feed.Detach()
	u.finished()
	return &musterv1.FinishUnitResponse{}, nil
}

func (u *Unit) refusal() error {
	return apierror.New(errors.NotFound, "unit %s was removed while its machine was down, and the controllers have nothing of it", u.known.Assignment.Unit.Key.Name)
}

// BeginUnit is refused.
func (u *Unit) BeginUnit(context.Context, *musterv1.BeginUnitRequest) (*musterv1.BeginUnitResponse, error) {
	return nil, u.refusal()
}

// StartTask is refused.
func (u *Unit) StartTask(context.Context, *musterv1.StartTaskRequest) (*musterv1.StartTaskResponse, error) {
	return nil, u.refusal()
}

// LogTask is refused.
func (u *Unit) LogTask(context.Context, *musterv1.LogTaskRequest) (*musterv1.LogTaskResponse, error) {
	return nil, u.refusal()
}

// GetUnitState is refused.
func (u *Unit) GetUnitState(context.Context, *musterv1.GetUnitStateRequest) (*musterv1.GetUnitStateResponse, error) {
	return nil, u.refusal()
}

// GetUnitApplication is refused.
func (u *Unit) GetUnitApplication(context.Context, *musterv1.GetUnitApplicationRequest) (*musterv1.GetUnitApplicationResponse, error) {
	return nil, u.refusal()
}

// GetCloudCredential is refused.
func (u *Unit) GetCloudCredential(context.Context, *musterv1.GetCloudCredentialRequest) (*musterv1.GetCloudCredentialResponse, error) {
	return nil, u.refusal()
}

// FindUnitSecret is refused.
func (u *Unit) FindUnitSecret(context.Context, *musterv1.FindUnitSecretRequest) (*musterv1.FindUnitSecretResponse, error) {
	return nil, u.refusal()
}

// ReadUnitSecret is refused.
func (u *Unit) ReadUnitSecret(context.Context, *musterv1.ReadUnitSecretRequest) (*musterv1.ReadUnitSecretResponse, error) {
	return nil, u.refusal()
}

// ListUnitSecrets is refused.
func (u *Unit) ListUnitSecrets(context.Context, *musterv1.ListUnitSecretsRequest) (*musterv1.ListUnitSecretsResponse, error) {
	return nil, u.refusal()
}
