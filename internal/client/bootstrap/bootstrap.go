// Package bootstrap makes a new cluster from the client: it checks a request,
// gets a first machine, and gives it the seed of the cluster's state.
//
// [FirstMachine] knows nothing of seeds, and can bring up any [Payload].
package bootstrap

import (
	"context"
	stderrors "errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/internal/recovery/succession"
	"github.com/muster-ha/muster/plugins"
)

// cleanUpTimeout bounds the release of what a failed bootstrap took.
const cleanUpTimeout = 15 * time.Minute

// Client is the world that a bootstrap runs in.
type Client struct {
	Store *clientstore.Store
	// Signer logs in to the first machine.
	Signer   ssh.Signer
	Progress teardown.Progress
	// Warnf reports what does not stop the bootstrap.
	Warnf  func(format string, args ...any)
	Logger *slog.Logger
}

// Run returns once machine 0 of a new cluster is started. If it fails or is
// interrupted, it releases what it took and forgets the controller, or else
// its error says what is left and how to remove it.
func (c Client) Run(ctx context.Context, request Request) error {
	if err := c.checkName(request.Name); err != nil {
		return err
	}
	programs, err := findBinaries(ctx, request.Cloud.Type, request.Archives)
	if err != nil {
		return err
	}
	defer programs.Close()
	cluster := plugins.ClusterID(domain.NewUUID())
	secrets, err := pki.NewSecrets(cluster, time.Now())
	if err != nil {
		return err
	}
	if request.Host != nil {
		if err := request.Host.CheckArch(programs.arches...); err != nil {
			return err
		}
		request = onHost(request, secrets)
	}
	provider := pluginhost.New(pluginhost.Config{Path: programs.plugin, Cloud: request.Cloud.Spec, Logger: c.Logger})
	defer provider.Close()
	info, site, err := explore(ctx, provider, request.Cloud)
	if err != nil {
		return errors.Annotatef(err, "cloud %q", request.Cloud.Spec.Name)
	}
	p, err := newPlan(request, site, programs.arches...)
	if err != nil {
		return err
	}
	for _, warning := range p.warnings {
		c.Warnf("%s", warning)
	}
	if len(p.ignored) > 0 {
		c.Warnf("cloud %q ignores these constraints: %s", p.Cloud.Name, domain.JoinIDs(p.ignored))
	}
	admin, err := succession.NewAdmin(cluster, secrets, time.Now())
	if err != nil {
		return err
	}
	p.Cluster.UUID, p.Cluster.Version, p.Secrets, p.Binaries = cluster, programs.Number, secrets, programs.Binaries
	p.Admin = domain.User{Name: domain.AdminUser, Access: domain.Superuser, Credentials: []domain.CredentialID{admin.Credential}}
	p.AdminKey = admin.KeyDigest
	file, err := teardown.Begin(c.Store, newRecord(p.Seed, admin, request.Cloud.Credential), teardown.Resources{
		Cluster: p.Cluster.UUID, Generation: p.Cluster.Generation, ControllerModel: p.Model.UUID,
		Stage: teardown.Bootstrapping, Clouds: map[domain.CloudName]teardown.Cloud{p.Cloud.Name: savedCloud(request)},
		SSHKey: secrets.SSHKey,
	})
	if err != nil {
		return err
	}
	first := &FirstMachine{
		File: file, Cloud: p.Cloud.Name, Provider: provider, Info: info, Key: p.Machine.Key, Spec: p.spec,
		Model: p.modelSettings(), HASpace: p.Cluster.Settings().HASpace,
		Signer: c.Signer, RetryDelay: p.settings.RetryDelay, Progress: c.Progress,
	}
	timely, cancel := context.WithTimeoutCause(ctx, p.settings.Timeout, errors.Errorf("%s of %s passed", timeoutKey, p.settings.Timeout))
	defer cancel()
	withdraw, err := admit(timely, request, p.Seed)
	if err == nil && request.Host == nil {
		p.Cloud.Spec, err = first.Delegate(timely)
	}
	if err == nil {
		err = first.Provision(timely, &seeding{Client: c, seed: p.Seed, programs: programs, file: file, admin: admin})
	}
	if err != nil {
		err = undo(ctx, first, request.KeepBroken, err)
		// While the controller is on record, destroy-controller needs its key on the host.
		if c.checkName(request.Name) == nil {
			return stderrors.Join(err, withdraw(context.WithoutCancel(ctx)))
		}
		return err
	}
	c.Progress.Done(file.Subject(first.Key), "started")
	file.Stage = teardown.Running
	return file.Save()
}

func (c Client) checkName(name string) error {
	switch _, err := c.Store.Controller(name); {
	case err == nil:
		return fmt.Errorf(`controller %q %w; choose another name, or run "muster destroy-controller %s"`, name, errors.AlreadyExists, name)
	case errors.Is(err, errors.NotFound):
		return nil
	default:
		return err
	}
}

// explore has the provider check the endpoint and the credential, and reads
// the cloud's spaces and zones.
func explore(ctx context.Context, provider *pluginhost.Host, cloud teardown.Cloud) (pluginhost.Info, site, error) {
	info, err := teardown.Ask(ctx, provider.Info)
	found := site{cloud: domain.Cloud{Name: domain.CloudName(cloud.Spec.Name), Spec: cloud.Spec, Description: info.Description}}
	if err == nil && info.Abilities.Spaces {
		found.cloud.Spaces, err = teardown.Ask(ctx, provider.Spaces)
	}
	if err == nil && info.Abilities.Zones {
		found.zones, err = teardown.Ask(ctx, provider.Zones)
	}
	return info, found, err
}

// undo returns the failure of a bootstrap, with what became of its instance.
func undo(ctx context.Context, first *FirstMachine, keepBroken bool, failure error) error {
	file := first.File
	finish := fmt.Sprintf(`"muster destroy-controller %s"`, file.Name())
	interrupted := ctx.Err() != nil
	// Any claim before the last is one whose release has yet to end.
	last := len(file.Claims) - 1
	held := last >= 0 && file.Claims[last].Instance != ""
	if keepBroken && held {
		return fmt.Errorf("%w; %s is kept for inspection, until you run %s", failure, file.Claims[last].Node(), finish)
	}
	if interrupted && len(file.Claims) > 0 {
		first.Progress.Done("", fmt.Sprintf("interrupted; releasing what was taken (if this is cut short, %s finishes it)", finish))
	}
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), cleanUpTimeout, errors.Errorf("%s passed", cleanUpTimeout))
	defer cancel()
	if err := first.Release(ctx); err != nil {
		return fmt.Errorf("%w; %w; the claim is saved, so run %s to finish", failure, err, finish)
	}
	if err := first.releaser().Providers.Revoke(ctx, file.Cluster); err != nil {
		return fmt.Errorf("%w; %w; run %s to finish", failure, err, finish)
	}
	if held && !interrupted {
		failure = fmt.Errorf("%w (it is released; --keep-broken would keep it for inspection)", failure)
	}
	return stderrors.Join(failure, file.Forget())
}
