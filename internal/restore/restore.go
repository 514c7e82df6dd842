// Package restore brings a cluster back from a backup, from the client: it
// gets a new first machine, gives it the state, and tells the survivors.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/backup"
	"github.com/muster-ha/muster/internal/bootstrap"
	"github.com/muster-ha/muster/internal/clientstore"
	"github.com/muster-ha/muster/internal/config"
	"github.com/muster-ha/muster/internal/constraints"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/placement"
	"github.com/muster-ha/muster/internal/pluginhost"
	"github.com/muster-ha/muster/internal/release"
	"github.com/muster-ha/muster/internal/succession"
	"github.com/muster-ha/muster/internal/teardown"
	"github.com/muster-ha/muster/internal/version"
	"github.com/muster-ha/muster/plugins"
)

// cleanUpTimeout bounds the release of what a failed restore took.
const cleanUpTimeout = 15 * time.Minute

// Request is the restore that an operator asked for.
type Request struct {
	Backup backup.Unpacked
	// Name is the controller's on this client; "" for the one it has or had.
	Name string
	// Credential, if named, replaces the cloud credential in the backup.
	CredentialName string
	Credential     plugins.Credential
	// Constraints lie over those of the old controllers.
	Constraints constraints.Value
	Placement   placement.Directive
	// Timeout of zero means the model's provisioning-timeout.
	Timeout time.Duration
	// AgentVersion is the release to run; "" for the newer of the backup's and the client's.
	AgentVersion string
	// Archives hold the client's release, for architectures that are not installed.
	Archives []string
}

// Restore is a request that has been checked against the cloud. It must be closed.
type Restore struct {
	Request
	// Cluster is of the new generation, and Machine is its new controller.
	Cluster domain.Cluster
	Machine domain.Machine
	// Upgrade is the release that takes over from the backup's, or nil.
	Upgrade *domain.Release
	// Stranded are old controllers that answer but have no quorum.
	Stranded []string

	store    *clientstore.Store
	atHand   *release.Release
	cloud    domain.Cloud
	provider *pluginhost.Host
	info     pluginhost.Info
	admin    succession.Admin
	listed   []plugins.Instance
	skip     int
	// released are the claims that an interrupted restore had left.
	released map[plugins.Claim]bool
}

// Prepare refuses whatever can be seen to be wrong without taking an instance.
func Prepare(ctx context.Context, store *clientstore.Store, request Request, logger *slog.Logger) (*Restore, error) {
	r := &Restore{Request: request, store: store, cloud: request.Backup.Cloud(), released: map[plugins.Claim]bool{}}
	if request.CredentialName != "" {
		r.cloud.Spec.Credential = request.Credential
	}
	path, err := pluginhost.Find(r.cloud.Description.Type)
	if err != nil {
		return nil, err
	}
	if r.admin, err = succession.NewAdmin(r.Backup.Cluster.UUID, r.Backup.Secrets, time.Now()); err != nil {
		return nil, fmt.Errorf("the backup's keys: %w", err)
	}
	if r.atHand, err = release.OpenWithInstalled(request.Archives...); err != nil {
		return nil, err
	}
	r.provider = pluginhost.New(pluginhost.Config{Path: path, Cloud: r.cloud.Spec, Logger: logger})
	if r.Upgrade, err = chooseRelease(r.Backup.Manifest, r.AgentVersion, version.Number, r.atHand); err == nil {
		err = r.survey(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close ends the cloud's plugin, and deletes the unpacked archives.
func (r *Restore) Close() {
	r.provider.Close()
	r.atHand.Close()
}

// survey plans the restore from what the cloud and the old controllers show now.
func (r *Restore) survey(ctx context.Context) error {
	known, err := r.chooseName()
	if err != nil {
		return err
	}
	old := r.Backup.Cluster
	if r.info, err = teardown.Ask(ctx, r.provider.Info); err == nil {
		r.listed, err = teardown.Ask(ctx, func(ctx context.Context) ([]plugins.Instance, error) { return r.provider.List(ctx, old.UUID) })
	}
	if plugins.KindOf(err) == plugins.Unauthorised {
		return fmt.Errorf("cloud %q: %w; name a credential that works with --credential", r.cloud.Name, err)
	} else if err != nil {
		return fmt.Errorf("cloud %q: %w", r.cloud.Name, err)
	}
	signs, err := r.admin.Probe(ctx, r.Backup.Secrets.CACert, succession.Haunts(old, append(known.Addresses, r.Backup.APIAddresses...), r.listed))
	if err != nil {
		return err
	}
	if len(signs.WithQuorum) > 0 {
		return fmt.Errorf("cluster %q is alive: the controller at %s has quorum, so nothing was restored", old.Name, signs.WithQuorum[0])
	}
	r.Stranded, r.Cluster = signs.WithoutQuorum, old
	r.Cluster.Generation = succession.Latest(old, r.listed) + 1
	if known.Name != "" {
		// An earlier restore may have left no instance to show for it.
		book, err := teardown.Open(r.store, known)
		if err != nil {
			return err
		}
		r.Cluster.Generation = max(r.Cluster.Generation, book.Generation+1)
	}
	r.skip = succession.Skip(r.Backup.NextNumbers, r.listed)
	return r.planMachine()
}

// chooseName settles the name, and returns the client's record of the cluster if it has one.
func (r *Restore) chooseName() (clientstore.Controller, error) {
	names, err := r.store.Names()
	if err != nil {
		return clientstore.Controller{}, err
	}
	for _, name := range names {
		if record, err := r.store.Controller(name); err == nil && record.UUID == r.Backup.Cluster.UUID && r.Name == "" {
			r.Name = name
		}
	}
	r.Name = cmp.Or(r.Name, r.Backup.Cluster.Name)
	record, err := r.store.Controller(r.Name)
	switch {
	case errors.Is(err, clientstore.ErrNotFound):
		return clientstore.Controller{}, nil
	case err == nil && record.UUID != r.Backup.Cluster.UUID:
		return record, fmt.Errorf("this client has another controller named %q; choose a name with --name", r.Name)
	}
	return record, err
}

func (r *Restore) planMachine() error {
	switch kind := r.Placement.Kind; {
	case kind == placement.None, kind == placement.Zone:
	case (kind == placement.Host || kind == placement.Instance) && r.cloud.Description.NamedHosts:
	default:
		return fmt.Errorf("cannot restore --to %s in cloud %q", r.Placement, r.cloud.Name)
	}
	model, settings := r.Backup.Model.UUID, r.Cluster.Settings()
	wanted, err := domain.Inherit(r.Constraints, r.Backup.Controller.Constraints, r.Placement).WithSpaces(settings.HASpace, settings.MgmtSpace)
	if err != nil {
		return err
	}
	r.Machine = domain.Machine{
		Key:  domain.MachineKey{Model: model, ID: domain.MachineID(fmt.Sprint(r.Backup.NextNumbers[model] + r.skip))},
		Life: domain.Alive, Cloud: r.cloud.Name, Base: r.Backup.Controller.Base, Constraints: wanted, Placement: r.Placement,
	}
	return r.cloud.CheckConstraints(wanted)
}

// Run returns the new controller's addresses once its agent has started. If it
// fails, it releases what it took and leaves the client's files as they were,
// or else its error says what is left.
func (r *Restore) Run(ctx context.Context, signer ssh.Signer, progress teardown.Progress) ([]string, error) {
	// A question may have been open for long.
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	files, err := r.openFiles()
	if err != nil {
		return nil, err
	}
	modelConfig := r.Backup.Model.EffectiveConfig(r.Cluster)
	first := &bootstrap.FirstMachine{
		Book: files.book, Cloud: r.cloud.Name, Provider: r.provider, Info: r.info, Key: r.Machine.Key,
		Spec:  r.Machine.Spec(modelConfig, r.cloud.Description, r.Backup.Arches()),
		Model: config.ModelOf(modelConfig), HASpace: r.Cluster.Settings().HASpace, Signer: signer, Progress: progress,
	}
	timeout := cmp.Or(r.Timeout, first.Model.ProvisioningTimeout)
	timely, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s passed", timeout))
	defer cancel()
	load := &payload{Restore: r, book: files.book}
	// The book's claims are those that an interrupted restore left.
	if err = first.Release(timely); err == nil {
		for _, claim := range files.book.Claims {
			r.released[claim.Claim] = true
		}
		files.book.Claims = nil
		err = first.Provision(timely, load)
	}
	if err == nil {
		progress.Done(files.book.Subject(first.Key), "started")
		return load.addresses, nil
	}
	ctx, cancel = context.WithTimeoutCause(context.WithoutCancel(ctx), cleanUpTimeout, fmt.Errorf("%s passed", cleanUpTimeout))
	defer cancel()
	if releaseErr := first.Release(ctx); releaseErr != nil {
		return nil, errors.Join(fmt.Errorf("%w; %w; the claim is saved, and the next restore-backup releases it", err, releaseErr), files.abandonClaims())
	}
	return nil, errors.Join(err, files.revert())
}
