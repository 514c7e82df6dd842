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
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// newSeed makes a cluster's first state but for the attempt, and the
// client's record of it. The CA's key is in the seed alone.
func newSeed(p plan, secrets domain.Secrets, binaries []domain.Binary, now time.Time) (domain.Seed, clientstore.Controller, error) {
	key, keyPEM, err := pki.NewKey()
	if err != nil {
		return domain.Seed{}, clientstore.Controller{}, err
	}
	admin := pki.Identity{Cluster: p.cluster.UUID, User: domain.AdminUser, Credential: domain.NewCredentialID()}
	certificate, err := pki.Issue(secrets, admin, key.Public(), now)
	if err != nil {
		return domain.Seed{}, clientstore.Controller{}, err
	}
	seed := domain.Seed{
		Cluster: p.cluster, Secrets: secrets, Model: p.model, FirstModel: p.firstModel, Cloud: p.cloud, Binaries: binaries, Machine: p.machine,
		Admin: domain.User{Name: admin.User, Access: domain.Superuser, Credentials: []domain.CredentialID{admin.Credential}},
	}
	return seed, clientstore.Controller{
		Name: p.cluster.Name, UUID: p.cluster.UUID, CurrentModel: cmp.Or(p.firstModel, &p.model).Name,
		Cloud: string(p.cloud.Name), CloudType: p.cloud.Description.Type, Region: p.cloud.Spec.Region,
		User: string(admin.User), CACert: secrets.CACert, Cert: certificate, Key: keyPEM,
	}, nil
}

// seeding is the payload that starts a new cluster.
type seeding struct {
	Client
	seed       domain.Seed
	programs   binaries
	file       *teardown.ResourceFile
	controller clientstore.Controller
}

func (s *seeding) Files(attempt domain.Attempt) ([]plugins.File, error) {
	cluster := s.seed.Cluster
	addresses := cluster.WithAPIPort(domain.PreferredAddresses(attempt.Instance, cluster.Settings().MgmtSpace))
	s.seed.Attempt, s.controller.Addresses = attempt, addresses
	if err := s.file.Update(func(c *clientstore.Controller) { c.Addresses = addresses }); err != nil {
		return nil, err
	}
	if model := s.seed.FirstModel; model != nil {
		if err := teardown.SaveModelNames(s.Store, s.controller.Name, teardown.ModelNames{model.UUID: model.Name}); err != nil {
			return nil, err
		}
	}
	return agentconfig.SeedFiles(s.seed, cmp.Or(attempt.Instance.Hardware.Arch, s.programs.arches[0]), s.programs.Paths)
}

func (s *seeding) Await(ctx context.Context) error {
	certificate, err := tls.X509KeyPair([]byte(s.controller.Cert), []byte(s.controller.Key))
	if err != nil {
		return err
	}
	client, err := api.New(api.Config{
		Addresses: s.controller.Addresses, CACert: s.controller.CACert, Logger: s.Logger,
		Certificate: func() (*tls.Certificate, error) { return &certificate, nil },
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
