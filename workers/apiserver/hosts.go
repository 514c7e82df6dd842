package apiserver

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

func init() {
	registerService(v1.NewHostServiceHandler, map[string]audience{
		v1.HostServicePrepareHostProcedure: writers,
		v1.HostServiceAddHostProcedure:     writers,
	})
}

// loopbackCloudType has controllers that no other host can reach.
const loopbackCloudType = "local"

func (s *server) PrepareHost(ctx context.Context, request *musterv1.PrepareHostRequest) (*musterv1.PrepareHostResponse, error) {
	setting, cloud, err := s.manualSetting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	response := &musterv1.PrepareHostResponse{Cloud: string(cloud.Name)}
	err = s.store.View(ctx, func(r store.Reader) error {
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
	// The host's key is not known yet, and any will do for a trial.
	_, err = writeOrTry(ctx, s, true, store.AddHost{
		Model: setting.Model.UUID, Target: request.GetTarget(), HostKey: response.GetAuthorizedKey(), Description: cloud.Description,
	})
	return response, err
}

func (s *server) AddHost(ctx context.Context, request *musterv1.AddHostRequest) (*musterv1.AddHostResponse, error) {
	setting, cloud, err := s.manualSetting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	machine, err := write(ctx, s, store.AddHost{
		Model: setting.Model.UUID, Target: request.GetTarget(), HostKey: request.GetHostKey(), Description: cloud.Description,
	})
	return &musterv1.AddHostResponse{Machine: string(machine.Key.ID)}, err
}

// manualSetting returns a model's setting and the manual cloud, whose plugin is seen to work.
func (s *server) manualSetting(ctx context.Context, model string) (store.Setting, domain.Cloud, error) {
	setting, err := s.setting(ctx, model)
	if err != nil {
		return setting, domain.Cloud{}, err
	}
	if setting.Cloud.Description.Type == loopbackCloudType {
		return setting, domain.Cloud{}, domain.NotValidf(
			"cannot add a host over SSH to cloud %q: its controllers listen only on loopback, where no other host can reach them", setting.Cloud.Name)
	}
	cloud, err := store.Read(ctx, s.store, store.Reader.ManualCloud)
	if err != nil {
		return setting, cloud, err
	}
	err = s.consult(ctx, cloud, func(_ context.Context, _ *pluginhost.Host, info pluginhost.Info) error {
		cloud.Description = info.Description
		return nil
	})
	return setting, cloud, err
}
