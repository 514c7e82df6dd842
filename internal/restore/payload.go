package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/agentconfig"
	"github.com/muster-ha/muster/internal/clientstore"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/teardown"
	"github.com/muster-ha/muster/plugins"
)

// payload is what the new controller starts from.
type payload struct {
	*Restore
	book      *teardown.Book
	addresses []string
}

func (p *payload) Files(attempt domain.Attempt) ([]plugins.File, error) {
	settings := p.Cluster.Settings()
	p.addresses = nil
	for _, address := range domain.PreferredAddresses(attempt.Instance, settings.MgmtSpace) {
		p.addresses = append(p.addresses, netip.AddrPortFrom(address, settings.APIPort).String())
	}
	if err := p.book.Update(func(c *clientstore.Controller) { p.describe(c, p.addresses) }); err != nil {
		return nil, err
	}
	binaries, paths := p.programs()
	seed := domain.Seed{
		Cluster: p.Cluster, Secrets: p.Backup.Secrets, Model: p.Backup.Model, Cloud: p.cloud,
		Binaries: binaries, Machine: p.Machine, Attempt: attempt,
	}
	return agentconfig.RestoreFiles(seed, agentconfig.Restore{Skip: p.skip, Admin: p.admin.Credential, Release: p.Upgrade},
		p.Backup.Path(p.Backup.State.SHA256), cmp.Or(attempt.Instance.Hardware.Arch, p.Backup.Arches()[0]), paths)
}

func (p *payload) Await(ctx context.Context) error {
	client, err := p.admin.Dial(p.Backup.Secrets.CACert, p.addresses...)
	if err != nil {
		return err
	}
	defer client.Close()
	backoff := teardown.Backoff{Limit: time.Second}
	for {
		waiting := p.checkStarted(ctx, client)
		if waiting == nil {
			return nil
		}
		if err := backoff.Wait(ctx); err != nil {
			return fmt.Errorf("%w: %w", err, waiting)
		}
	}
}

func (p *payload) checkStarted(ctx context.Context, client *api.Client) error {
	cluster, err := teardown.Call(ctx, func(ctx context.Context) (*musterv1.GetControllerResponse, error) {
		return client.Controller().GetController(ctx, &musterv1.GetControllerRequest{})
	})
	if err != nil {
		return err
	}
	for _, machine := range cluster.GetMachines() {
		if machine.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_STARTED {
			return p.book.Update(func(c *clientstore.Controller) {
				c.Cached = clientstore.Cached{
					Version: cluster.GetVersion(), Access: cluster.GetAccess(), Models: len(cluster.GetModels()),
					Machines: len(p.Backup.Machines) + 1, Controllers: 1, ActiveControllers: 1,
				}
			})
		}
	}
	return errors.New("the API answers, but the agent has not reported that it started")
}
