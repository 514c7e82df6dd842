package uniter

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// hookContext answers the tools of one hook or command. It implements hookrun.Unit.
type hookContext struct {
	worker *Worker
	// view and record are as they were when the hook began.
	view    unitstate.View
	record  unitstate.Record
	reports *reporter
	// epoch is 0 once the unit is known not to lead, and stays so for the hook.
	epoch atomic.Uint64
	// fetching keeps two calls from downloading one resource together.
	fetching sync.Mutex
}

func (c *hookContext) name() string { return string(c.worker.config.Unit) }

func (c *hookContext) Lead(ctx context.Context) (uint64, error) {
	epoch := c.epoch.Load()
	if epoch == 0 {
		return 0, nil
	}
	err := c.worker.untilAnswered(ctx, func() error {
		leads, err := c.worker.lead.confirm(ctx, epoch)
		if err == nil && !leads {
			c.epoch.Store(0)
		}
		return err
	})
	if err != nil {
		return 0, plain(err)
	}
	return c.epoch.Load(), nil
}

func (c *hookContext) SetWorkload(status *domain.WorkloadStatus, version *string) {
	c.reports.setWorkload(status, version)
}

func (c *hookContext) ChangeAsLeader(ctx context.Context, changes domain.UnitChanges) error {
	if changes.LeaderEpoch = c.epoch.Load(); changes.LeaderEpoch == 0 {
		return apierror.New(errors.Forbidden, "this unit is not the leader")
	}
	err := c.worker.untilAnswered(ctx, func() error { return c.reports.send(ctx, changes) })
	if errors.Is(err, errors.Forbidden) {
		c.epoch.Store(0)
	}
	return plain(err)
}

func (c *hookContext) State(ctx context.Context) (map[string]string, error) {
	reply, err := ask(ctx, c.worker, c.worker.config.API.GetUnitState, &musterv1.GetUnitStateRequest{Unit: c.name(), AfterHook: uint64(c.record.Committed)})
	return reply.GetState(), err
}

func (c *hookContext) Application(ctx context.Context, withRelated bool) (*musterv1.GetUnitApplicationResponse, error) {
	return ask(ctx, c.worker, c.worker.config.API.GetUnitApplication, &musterv1.GetUnitApplicationRequest{Unit: c.name(), WithRelated: withRelated})
}

func (c *hookContext) Credential(ctx context.Context) (*musterv1.GetCloudCredentialResponse, error) {
	return ask(ctx, c.worker, c.worker.config.API.GetCloudCredential, &musterv1.GetCloudCredentialRequest{Unit: c.name()})
}

func (c *hookContext) Resource(ctx context.Context, name string) (string, error) {
	spec, declared := c.view.Definition.Resources[name]
	resource, supplied := c.view.Unit.Charm.Resources[name]
	switch {
	case !declared:
		return "", apierror.New(errors.NotFound, "resource %q not found: the charm does not declare it", name)
	case !supplied:
		return "", apierror.New(errors.NotFound, "resource %q not found; to supply it: muster attach-resource -m %s %s %s=FILE",
			name, c.view.Environment.ModelName, c.worker.config.Unit.Application(), name)
	case !filepath.IsLocal(name) || !filepath.IsLocal(spec.Filename):
		return "", apierror.New(errors.NotValid, "resource %q has a path that leaves the unit's folder", name)
	}
	c.fetching.Lock()
	defer c.fetching.Unlock()
	path := filepath.Join(c.worker.files.Resource(name), spec.Filename)
	// The charm may have changed or moved the file, and a refresh may have brought another.
	if sum, _, err := blobs.Sum(path); err == nil && sum == resource.SHA256 {
		return path, nil
	}
	return path, errors.Annotatef(c.fetch(ctx, resource.SHA256, path), "fetching resource %q", name)
}

// fetch waits for controllers that are away. Any other failure, such as a full disk, is the hook's to handle.
func (c *hookContext) fetch(ctx context.Context, digest domain.Digest, path string) error {
	folder := blobs.Dir(filepath.Dir(path))
	err := unitfiles.MakeOpenDir(string(folder))
	if err != nil {
		return err
	}
	_ = c.worker.untilAnswered(ctx, func() error {
		if err = c.worker.config.Host.Fetch(ctx, folder, digest); isLocalFailure(err) {
			return nil
		}
		return err
	})
	if err == nil {
		err = os.Chmod(folder.Path(digest), 0o644)
	}
	if err != nil {
		return err
	}
	return os.Rename(folder.Path(digest), path)
}

func isLocalFailure(err error) bool {
	var onDisk *os.PathError
	return errors.As(err, &onDisk)
}

func (c *hookContext) StorageLocation(id domain.StorageID) string {
	return c.worker.storageFolder(c.record, c.view, id).Path
}
