package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

// HostService enrols a host that is reached over SSH.
type HostService struct {
	Store  *store.Store
	Writer *Writer
	Clouds *CloudReader
}

func (s *HostService) PrepareHost(ctx context.Context, request *musterv1.PrepareHostRequest) (*musterv1.PrepareHostResponse, error) {
	setting, cloud, err := s.findManualCloud(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	response := &musterv1.PrepareHostResponse{Cloud: string(cloud.Name)}
	err = s.Store.View(ctx, func(r store.Reader) error {
		secrets, err := r.Secrets()
		if err != nil {
			return err
		}
		if response.AuthorizedKey, err = manualcloud.AuthorizedKey(setting.Cluster.UUID, secrets.SSHKey); err != nil {
			return err
		}
		response.Arches, err = r.Arches()
		return err
	})
	if err != nil {
		return nil, err
	}
	// The host's key is not known yet, and any will do for a dry run.
	_, err = writeOrTry(ctx, s.Writer, true, store.AddHost{
		Model: setting.Model.UUID, Target: request.GetTarget(), HostKey: response.GetAuthorizedKey(), Description: cloud.Description,
	})
	return response, err
}

func (s *HostService) AddHost(ctx context.Context, request *musterv1.AddHostRequest) (*musterv1.AddHostResponse, error) {
	setting, cloud, err := s.findManualCloud(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	machine, err := write(ctx, s.Writer, store.AddHost{
		Model: setting.Model.UUID, Target: request.GetTarget(), HostKey: request.GetHostKey(), Description: cloud.Description,
	})
	return &musterv1.AddHostResponse{Machine: string(machine.Key.ID)}, err
}

// findManualCloud returns a model, and the cloud of enrolled hosts once its plugin has been seen to work.
func (s *HostService) findManualCloud(ctx context.Context, model string) (store.ModelContext, domain.Cloud, error) {
	setting, err := findModel(ctx, s.Store, model)
	if err != nil {
		return setting, domain.Cloud{}, err
	}
	if setting.Cloud.Description.Traits.LocalProcesses {
		return setting, domain.Cloud{}, domain.NotValidf(
			"cannot add a host over SSH to cloud %q: its controllers listen only on loopback, where no other host can reach them", setting.Cloud.Name)
	}
	cloud, err := store.Read(ctx, s.Store, store.Reader.ManualCloud)
	if err != nil {
		return setting, cloud, err
	}
	err = s.Clouds.consult(ctx, cloud, func(_ context.Context, _ *pluginhost.Host, info pluginhost.Info) error {
		cloud.Description = info.Description
		return nil
	})
	return setting, cloud, err
}
