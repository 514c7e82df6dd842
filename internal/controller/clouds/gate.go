package clouds

import (
	"context"
	"sync"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// Provider is a cloud with no gate.
type Provider interface {
	attempt.Cloud
	plugins.PartialLister
	plugins.PowerSwitcher
	List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error)
}

// Gate serves one term of leading.
type Gate struct {
	// Cluster needs only its UUID, Generation and ControllerModel.
	Cluster  domain.Cluster
	Provider func(ctx context.Context, name domain.CloudName) (Provider, error)
	Records  func(ctx context.Context) (Records, error)
	// Saw, if set, is shown the instances that each listing found.
	Saw func(ctx context.Context, name domain.CloudName, instances []plugins.Instance)
	// Confirm proves that the term is not over.
	Confirm func(ctx context.Context) error
	// MayRelease, if set, must also pass before a release.
	MayRelease func() error
	Clock      clock.Clock

	// checking lets the changes that find no fresh look share one.
	checking sync.Mutex
	mu       sync.Mutex
	clouds   map[domain.CloudName]*cloudState
	fenced   error

	// announced holds the claims whose instances have a note that names this term's leader.
	announced sync.Map

	// keeping guards what this term has said of claims, which a remark must not undo.
	keeping sync.Mutex
	kept    map[plugins.Claim]bool
	locks   map[plugins.Claim]bool
}

// Fenced returns why the gate has closed, or nil.
func (g *Gate) Fenced() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fenced
}

// Open returns a cloud whose every change confirms the term first. The caller
// sets its deadline before that, so a process that is paused in between finds
// the deadline gone.
func (g *Gate) Open(ctx context.Context, name domain.CloudName) (attempt.Cloud, error) {
	provider, err := g.current(ctx, name)
	return gated{Cloud: provider, gate: g}, err
}

// current returns a cloud's provider, unless the cloud may show a newer generation.
func (g *Gate) current(ctx context.Context, name domain.CloudName) (Provider, error) {
	if err := g.checkGeneration(ctx, name); err != nil {
		return nil, err
	}
	return g.Provider(ctx, name)
}

// confirm must pass right before each change.
func (g *Gate) confirm(ctx context.Context) error {
	if err := g.Confirm(ctx); err != nil {
		return errors.Annotate(err, "confirming leadership")
	}
	return ctx.Err()
}

type gated struct {
	attempt.Cloud
	gate *Gate
}

func (c gated) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	if err := c.gate.confirm(ctx); err != nil {
		return plugins.Instance{}, err
	}
	return c.Cloud.Acquire(ctx, req)
}

func (c gated) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	if mark.Keep {
		c.gate.noteKept(mark.Claim)
	}
	if err := c.gate.confirm(ctx); err != nil {
		return err
	}
	return c.Cloud.Mark(ctx, id, mark)
}

func (c gated) EraseOnRelease(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	if err := c.gate.confirm(ctx); err != nil {
		return err
	}
	return c.Cloud.EraseOnRelease(ctx, id, mark)
}

func (c gated) Start(ctx context.Context, req plugins.StartRequest) error {
	if err := c.gate.confirm(ctx); err != nil {
		return err
	}
	return c.Cloud.Start(ctx, req)
}

func (c gated) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	if err := c.gate.confirm(ctx); err != nil {
		return plugins.ReleaseProgress{}, err
	}
	if c.gate.MayRelease != nil {
		if err := c.gate.MayRelease(); err != nil {
			return plugins.ReleaseProgress{}, err
		}
	}
	return c.Cloud.Release(ctx, id, mark)
}
