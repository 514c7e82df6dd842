package bootstrap

import (
	"cmp"
	"context"
	"crypto/tls"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/recovery/succession"
	"github.com/muster-ha/muster/plugins"
)

// newRecord returns the client's record of a new cluster. The CA's key is in the seed alone.
func newRecord(seed domain.Seed, admin succession.Admin, credential string) clientstore.Controller {
	return clientstore.Controller{
		Name: seed.Cluster.Name, UUID: seed.Cluster.UUID, CurrentModel: cmp.Or(seed.FirstModel, &seed.Model).Name,
		Cloud: string(seed.Cloud.Name), CloudType: seed.Cloud.Description.Type, Region: seed.Cloud.Spec.Region, Credential: credential,
		User: string(seed.Admin.Name), CACert: seed.Secrets.CACert, Cert: admin.Cert, Key: admin.Key,
	}
}

// seeding is the payload that starts a new cluster.
type seeding struct {
	Client
	seed     domain.Seed
	programs binaries
	file     *teardown.ResourceFile
	admin    succession.Admin
	// addresses are those of the latest instance.
	addresses []string
}

func (s *seeding) Files(attempt domain.Attempt) ([]plugins.File, error) {
	cluster := s.seed.Cluster
	s.seed.Attempt, s.addresses = attempt, cluster.WithAPIPort(domain.PreferredAddresses(attempt.Instance, cluster.Settings().MgmtSpace))
	if err := s.file.Update(func(c *clientstore.Controller) { c.Addresses = s.addresses }); err != nil {
		return nil, err
	}
	if model := s.seed.FirstModel; model != nil {
		if err := teardown.SaveModelNames(s.Store, s.file.Name(), teardown.ModelNames{model.UUID: model.Name}); err != nil {
			return nil, err
		}
	}
	return agentconfig.SeedFiles(s.seed, cmp.Or(attempt.Instance.Hardware.Arch, s.programs.arches[0]), s.programs.Paths)
}

func (s *seeding) Await(ctx context.Context) error {
	client, err := api.New(api.Config{
		Addresses: s.addresses, CACert: s.seed.Secrets.CACert, Logger: s.Logger,
		Certificate: func() (*tls.Certificate, error) { return s.admin.TLS, nil },
	})
	if err != nil {
		return err
	}
	defer client.Close()
	// Presence is not stored, so it cannot be watched.
	if err := teardown.Await(ctx, 100*time.Millisecond, nil, func() error { return checkStarted(ctx, client, s.seed.Machine.Key) }); err != nil {
		return err
	}
	models := 1
	if s.seed.FirstModel != nil {
		models++
	}
	return s.file.Update(func(c *clientstore.Controller) {
		c.Cached = clientstore.Cached{
			Version: s.seed.Cluster.Version, Access: string(s.seed.Admin.Access),
			Models: models, Machines: 1, Controllers: 1, ActiveControllers: 1,
		}
	})
}

func checkStarted(ctx context.Context, client *api.Client, machine domain.MachineKey) error {
	status, err := loop.Call(ctx, time.Minute, client.Machines().Status, &musterv1.StatusRequest{
		Model: string(machine.Model), Machines: []string{string(machine.ID)},
	})
	if err != nil {
		return err
	}
	for _, shown := range status.GetMachines() {
		if shown.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_STARTED {
			return nil
		}
	}
	return errors.New("the API answers, but the agent has not reported that it started")
}
