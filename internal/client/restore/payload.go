package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/plugins"
)

// payload is what the new controller starts from.
type payload struct {
	*Restore
	file *teardown.ResourceFile
	// started is what the controller said of itself once its agent had started.
	started *musterv1.GetControllerResponse
}

func (p *payload) Files(attempt domain.Attempt) ([]plugins.File, error) {
	p.handover = handover{
		Claim: attempt.Claim, Generation: p.Cluster.Generation, Taken: p.Backup.Taken, Version: p.version(), Cert: p.admin.Cert, Key: p.admin.Key,
		Addresses: p.Cluster.WithAPIPort(domain.PreferredAddresses(attempt.Instance, p.Cluster.Settings().MgmtSpace)),
	}
	if err := p.store.WriteRecord(p.Name, handoverRecord, p.handover); err != nil {
		return nil, err
	}
	binaries, paths := p.programs()
	seed := domain.Seed{
		Cluster: p.Cluster, Secrets: p.Backup.Secrets.Newest(), Model: p.Backup.Model, Cloud: p.cloud,
		Binaries: binaries, Machine: p.Machine, Attempt: attempt, AdminKey: p.admin.KeyDigest,
	}
	restore := agentconfig.Restore{Skip: p.skip, Admin: p.admin.Credential, Release: p.Upgrade, Locked: domain.LockedClaims(p.listed...)}
	files, err := agentconfig.RestoreFiles(seed, restore,
		p.Backup.Path(p.Backup.State.SHA256), cmp.Or(attempt.Instance.Hardware.Arch, p.Backup.Arches()[0]), paths)
	for _, file := range p.Backup.CharmFiles {
		// A resource may be the same file as a binary.
		if !slices.ContainsFunc(binaries, func(b domain.Binary) bool { return b.SHA256 == file.SHA256 }) {
			files = append(files, plugins.File{Name: agentconfig.Dir("").Blobs().Path(file.SHA256), Mode: 0o600, Source: p.Backup.Path(file.SHA256)})
		}
	}
	return files, err
}

func (p *payload) Await(ctx context.Context) error {
	client, err := p.admin.Dial(p.Backup.Secrets.Newest().CACert, p.handover.Addresses...)
	if err != nil {
		return err
	}
	defer client.Close()
	return teardown.Await(ctx, time.Second, nil, func() error { return p.checkStarted(ctx, client) })
}

func (p *payload) checkStarted(ctx context.Context, client *api.Client) error {
	cluster, err := describeCluster(ctx, client)
	if err != nil {
		return err
	}
	for _, machine := range cluster.GetMachines() {
		if machine.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_STARTED {
			p.started = cluster
			return nil
		}
	}
	return errors.New("the API answers, but the agent has not reported that it started")
}

func describeCluster(ctx context.Context, client *api.Client) (*musterv1.GetControllerResponse, error) {
	return loop.Call(ctx, teardown.CallTimeout, client.Controller().GetController, &musterv1.GetControllerRequest{})
}

// finish turns the client's record to the controller that has started. The
// current model stays, if the backup has it.
func (p *payload) finish() (Result, error) {
	p.accounted[p.handover.Claim] = true
	result := Result{Addresses: p.handover.Addresses}
	err := p.file.Update(func(c *clientstore.Controller) {
		p.describe(c, result.Addresses)
		models := p.started.GetModels()
		if !slices.ContainsFunc(models, func(m *musterv1.ModelSummary) bool { return m.GetName() == c.CurrentModel }) {
			result.LostModel, c.CurrentModel = c.CurrentModel, p.Backup.Model.Name
		}
		result.Model = c.CurrentModel
		c.Cached = clientstore.Cached{
			Version: p.started.GetVersion(), Access: p.started.GetAccess(), Models: len(models),
			Machines: len(p.Backup.Machines) + 1, Controllers: 1, ActiveControllers: 1,
		}
	})
	if err != nil {
		return result, fmt.Errorf("the controller is running, but this client could not record it: %w; run restore-backup again to finish", err)
	}
	return result, p.store.DeleteRecord(p.Name, handoverRecord)
}
