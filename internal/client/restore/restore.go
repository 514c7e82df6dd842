// Package restore brings a cluster back from a backup, from the client: it
// gets a new first machine, gives it the state, and tells the survivors.
package restore

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/client/bootstrap"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/internal/recovery/backup"
	"github.com/muster-ha/muster/internal/recovery/succession"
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
	// Waiting, if set, is told why the cloud is being waited for.
	Waiting func(reason string)
}

// Restore is a request that has been checked against the cloud. It must be closed.
type Restore struct {
	Request
	// Cluster is of the new generation, and Machine is its new controller.
	Cluster domain.Cluster
	Machine domain.Machine
	// Upgrade is the release that takes over from the backup's, or nil.
	Upgrade *domain.Release
	// Answered says which old controllers are still there.
	Answered succession.Answered
	// Leftovers are the claims of interrupted restores, which Run releases first.
	Leftovers []teardown.Claim
	// Alive, if set, says that the old cluster has quorum. Run then only releases the leftovers.
	Alive error
	// Resumed, if set, is the claim of an interrupted restore whose controller runs.
	// Run then only finishes that restore.
	Resumed *teardown.Claim

	store *clientstore.Store
	// known is the client's record of the cluster. It has no name if there is none.
	known      clientstore.Controller
	available  *release.Release
	modelNames map[domain.ModelUUID]string
	cloud      domain.Cloud
	provider   *pluginhost.Host
	info       pluginhost.Info
	admin      succession.Admin
	listed     []plugins.Instance
	skip       int
	// oldAddresses are where the old controllers may be.
	oldAddresses []string
	handover     handover
	// callTimeout is the longest that an old controller may spend on one release.
	callTimeout time.Duration
	// listsNothing means that the cloud's empty listing has lasted long enough to be believed.
	listsNothing bool
	// quorumless is when the old cluster was first found to have no quorum.
	quorumless time.Time
	// accounted are the claims of restores that are released or finished.
	accounted map[plugins.Claim]bool
}

// Result is a restore that has succeeded.
type Result struct {
	// Addresses are the new controller's.
	Addresses []string
	// Model is the controller's current one on this client. LostModel is the one
	// before, if the backup does not have it.
	Model, LostModel string
}

// Prepare refuses whatever can be seen to be wrong without taking an instance.
func Prepare(ctx context.Context, store *clientstore.Store, request Request, logger *slog.Logger) (*Restore, error) {
	r := &Restore{Request: request, store: store, cloud: request.Backup.Cloud(), accounted: map[plugins.Claim]bool{}}
	if request.CredentialName != "" {
		r.cloud.Spec.Credential = request.Credential
	}
	path, err := pluginhost.Find(r.cloud.Description.Type)
	if err != nil {
		return nil, err
	}
	if r.admin, err = succession.NewAdmin(r.Backup.Cluster.UUID, r.Backup.Secrets, time.Now()); err != nil {
		return nil, errors.Annotate(err, "the backup's keys")
	}
	if r.modelNames, err = r.Backup.ReadModelNames(); err != nil {
		return nil, err
	}
	if r.callTimeout, err = r.Backup.ReadCallTimeout(); err != nil {
		return nil, err
	}
	if r.available, err = release.OpenWithInstalled(request.Archives...); err != nil {
		return nil, err
	}
	r.provider = pluginhost.New(pluginhost.Config{Path: path, Cloud: r.cloud.Spec, Logger: logger})
	if r.Upgrade, err = chooseRelease(r.Backup.Manifest, r.AgentVersion, version.Number, r.available); err == nil {
		err = r.survey(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	r.quorumless = time.Now()
	return r, nil
}

// Close ends the cloud's plugin, and deletes the unpacked archives.
func (r *Restore) Close() {
	r.provider.Close()
	r.available.Close()
}

// survey plans the restore from what the cloud and the old controllers show now.
func (r *Restore) survey(ctx context.Context) (err error) {
	if r.known, err = r.chooseName(); err != nil {
		return err
	}
	var resources teardown.Resources
	var last handover
	if r.known.Name != "" {
		file, err := teardown.Open(r.store, r.known)
		if err != nil {
			return err
		}
		resources = file.Resources
		if last, err = readHandover(r.store, r.known); err != nil {
			return err
		}
	}
	old := r.Backup.Cluster
	if r.info, err = teardown.Ask(ctx, r.provider.Info); err == nil {
		err = r.list(ctx)
	}
	if plugins.KindOf(err) == plugins.Unauthorised {
		return fmt.Errorf("cloud %q: %w; name a credential that works with --credential", r.cloud.Name, err)
	} else if err != nil {
		return errors.Annotatef(err, "cloud %q", r.cloud.Name)
	}
	r.oldAddresses = succession.Haunts(old, slices.Concat(r.known.Addresses, r.Backup.APIAddresses, last.Addresses), r.listed)
	if r.Answered, err = r.admin.Probe(ctx, r.Backup.Secrets.Trusted(), r.oldAddresses); err != nil {
		return err
	}
	recorded := lists.Map(r.Backup.Machines, func(m backup.Machine) plugins.Claim { return m.Claim })
	r.Cluster, r.Alive, r.Resumed = old, nil, nil
	r.Leftovers = leftovers(resources, last, recorded, r.listed, r.Answered)
	if last.answersIn(r.Answered) {
		if err := r.planResume(ctx, resources, last); err != nil || r.Resumed != nil {
			return err
		}
	}
	if len(r.Answered.WithQuorum) > 0 {
		r.Alive = errors.Errorf("cluster %q is alive: the controller at %s has quorum, so nothing was restored", old.Name, r.Answered.WithQuorum[0])
		if len(r.Leftovers) == 0 {
			return r.Alive
		}
		return nil
	}
	// An earlier restore may have left no instance to show for its generation.
	r.Cluster.Generation = max(succession.Latest(old, r.listed), resources.Generation) + 1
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
	case errors.Is(err, errors.NotFound):
		return clientstore.Controller{}, nil
	case err == nil && record.UUID != r.Backup.Cluster.UUID:
		return record, errors.Errorf("this client has another controller named %q; choose a name with --name", r.Name)
	}
	return record, err
}

func (r *Restore) planMachine() error {
	switch kind := r.Placement.Kind; {
	case kind == placement.None, kind == placement.Zone:
	case (kind == placement.Host || kind == placement.Instance) && r.cloud.Description.NamedHosts:
	default:
		return errors.Errorf("cannot restore --to %s in cloud %q", r.Placement, r.cloud.Name)
	}
	model, settings := r.Backup.Model.UUID, r.Cluster.Settings()
	own, err := r.cloud.SpaceNames().ResolveConstraints(r.Constraints)
	if err != nil {
		return err
	}
	wanted, err := domain.Inherit(own, r.Backup.Controller.Constraints, r.Placement).WithSpaces(settings.HASpace, settings.MgmtSpace)
	if err != nil {
		return err
	}
	r.Machine = domain.Machine{
		Key:  domain.MachineKey{Model: model, ID: domain.MachineID(fmt.Sprint(r.Backup.NextNumbers[model] + r.skip))},
		Life: domain.Alive, Cloud: r.cloud.Name, Base: r.Backup.Controller.Base, Constraints: wanted, Placement: r.Placement,
	}
	return r.cloud.CheckConstraints(wanted)
}

// Run returns once the new controller's agent has started. If it fails, it
// releases what it took and leaves the client's files as they were, or else its
// error says what is left.
func (r *Restore) Run(ctx context.Context, signer ssh.Signer, progress teardown.Progress) (Result, error) {
	lock, err := r.lock()
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = lock.Close() }()
	// A question may have been open for long.
	agreed := *r
	if err := r.survey(ctx); err != nil {
		return Result{}, err
	}
	switch {
	case r.Resumed != nil:
		return r.resume(ctx)
	case r.exceeds(&agreed):
		return Result{}, errors.New("the controllers or this client's files have changed meanwhile, so nothing was done; run restore-backup again")
	case len(r.Leftovers) > 0:
		timely, cancel := withTimeout(ctx, cmp.Or(r.Timeout, cleanUpTimeout))
		defer cancel()
		if err := r.releaseLeftovers(timely, progress); err != nil {
			return Result{}, err
		}
	}
	if r.Alive != nil {
		return Result{}, r.Alive
	}
	r.orderErases(ctx, progress)
	return r.provision(ctx, signer, progress)
}

// exceeds reports whether the plan now does something that the agreed one did not.
func (r *Restore) exceeds(agreed *Restore) bool {
	releasesMore := slices.ContainsFunc(r.Leftovers, func(c teardown.Claim) bool {
		return !slices.ContainsFunc(agreed.Leftovers, func(named teardown.Claim) bool { return named.Claim == c.Claim })
	})
	agreedToRestore := agreed.Alive == nil && agreed.Resumed == nil
	return releasesMore || r.Alive == nil && !agreedToRestore
}

func (r *Restore) provision(ctx context.Context, signer ssh.Signer, progress teardown.Progress) (Result, error) {
	file, before, err := r.openFile()
	if err != nil {
		return Result{}, err
	}
	modelConfig := r.Backup.Model.EffectiveConfig(r.Cluster)
	first := &bootstrap.FirstMachine{
		File: file, Cloud: r.cloud.Name, Provider: r.provider, Info: r.info, Key: r.Machine.Key,
		Spec:  r.Machine.Spec(modelConfig, r.cloud.Description, r.Backup.Arches()),
		Model: config.ModelOf(modelConfig), HASpace: r.Cluster.Settings().HASpace, Signer: signer, Progress: progress,
	}
	if !r.Placement.NamesHost() {
		// There is no cluster to end a quarantine in, so naming the node is the way to use one that has been repaired.
		first.Quarantined = r.Backup.Quarantined
	}
	first.Announce = func(ctx context.Context, id plugins.InstanceID) error { return r.announce(ctx, id, progress) }
	lifetime := r.info.Site.RequestLifetime
	if lifetime > 0 {
		first.Late = bootstrap.LateReleases{Until: r.quorumless.Add(lifetime), Window: r.callTimeout + lifetime}
		first.Recheck = r.checkStillOver
	}
	timely, cancel := withTimeout(ctx, cmp.Or(r.Timeout, first.Model.ProvisioningTimeout+lifetime+first.Late.Window))
	defer cancel()
	load := &payload{Restore: r, file: file}
	if err = first.Provision(timely, load); err == nil {
		progress.Done(file.Subject(first.Key), "started")
		return load.finish()
	}
	if ctx.Err() != nil && len(file.Claims) > 0 {
		progress.Done("", "interrupted; releasing what was taken (if this is cut short, the next restore-backup finishes it)")
	}
	ctx, cancel = withTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if releaseErr := first.Release(ctx); releaseErr != nil {
		return Result{}, fmt.Errorf("%w; %w; the claim is saved, so run restore-backup again", err, releaseErr)
	}
	return Result{}, stderrors.Join(err, r.revert(file, before))
}

// checkStillOver follows the wait for late releases. Until the new instance was
// marked, old controllers that came back could not know of the restore, and may have taken changes.
func (r *Restore) checkStillOver(ctx context.Context) error {
	signs, err := r.admin.Probe(ctx, r.Backup.Secrets.Trusted(), r.oldAddresses)
	if err == nil && len(signs.WithQuorum) > 0 {
		err = errors.Errorf("cluster %q has come back: the controller at %s has quorum, so nothing was restored", r.Cluster.Name, signs.WithQuorum[0])
	}
	return err
}

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, errors.Errorf("%s passed", timeout))
}
