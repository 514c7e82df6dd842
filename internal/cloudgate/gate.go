// Package cloudgate stands between a leader and its clouds. It lets a change
// through only while this controller provably leads, and only while the cloud
// shows no sign of a newer generation of the cluster.
package cloudgate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/attempt"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/plugins"
)

// listingLifetime is how long a listing with no newer generation in it counts.
// The instance-poller keeps one fresh, so a change seldom waits for its own.
const listingLifetime = 30 * time.Second

// Provider is a cloud with no gate.
type Provider interface {
	attempt.Cloud
	List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error)
}

// Gate serves one term of leading.
type Gate struct {
	// Cluster needs only its UUID and Generation.
	Cluster  domain.Cluster
	Provider func(ctx context.Context, name domain.CloudName) (Provider, error)
	// Attempts, if set, returns those on record. Their instances are asked for the
	// generation when a listing is empty.
	Attempts func(ctx context.Context) ([]domain.Attempt, error)
	// Saw, if set, is shown the instances that each listing found.
	Saw func(ctx context.Context, name domain.CloudName, instances []plugins.Instance)
	// Confirm proves that the term is not over.
	Confirm func(ctx context.Context) error
	// MayRelease, if set, must also pass before a release.
	MayRelease func() error
	Clock      clock.Clock

	// checking lets the changes that find no fresh listing share one.
	checking sync.Mutex
	mu       sync.Mutex
	listedAt map[domain.CloudName]time.Time
	// blanks time the runs of empty listings that nothing could confirm.
	blanks map[domain.CloudName]*attempt.Absence
	fenced error

	keeping sync.Mutex
	kept    map[plugins.Claim]bool
}

// List returns the cluster's instances in a cloud. It fails with Fenced, and
// closes the gate for good, if any is of a newer generation.
func (g *Gate) List(ctx context.Context, name domain.CloudName) ([]plugins.Instance, error) {
	instances, _, err := g.list(ctx, name)
	return instances, err
}

// list also reports whether the listing counts as a look for a newer generation.
func (g *Gate) list(ctx context.Context, name domain.CloudName) (instances []plugins.Instance, counts bool, err error) {
	provider, err := g.Provider(ctx, name)
	if err != nil {
		return nil, false, err
	}
	began := g.Clock.Now()
	instances, err = provider.List(ctx, g.Cluster.UUID)
	if err != nil || len(instances) > 0 {
		g.endBlank(name)
	}
	evidence, counts := instances, true
	if err == nil && len(instances) == 0 {
		evidence, counts, err = g.sample(ctx, name, provider, began)
	}
	if err != nil {
		return nil, false, err
	}
	if g.Saw != nil {
		g.Saw(ctx, name, evidence)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, instance := range evidence {
		if instance.Mark.Generation > g.Cluster.Generation {
			g.fenced = plugins.Errorf(plugins.Fenced,
				"this cluster (generation %d) has been recovered or restored elsewhere (generation %d), and may change nothing in the cloud",
				g.Cluster.Generation, instance.Mark.Generation)
		}
	}
	if g.listedAt == nil {
		g.listedAt = map[domain.CloudName]time.Time{}
	}
	if counts {
		g.listedAt[name] = began
	}
	return instances, counts, g.fenced
}

// sampleSize is how many instances stand in for an empty listing.
const sampleSize = 3

// sample asks about a few instances that a listing should have shown. An empty
// listing does not prove that no newer generation has marked them. Where none can
// be asked about, the listings count only once they have stayed empty for long enough.
func (g *Gate) sample(ctx context.Context, name domain.CloudName, provider Provider, asked time.Time) (found []plugins.Instance, counts bool, err error) {
	info, err := provider.Info(ctx)
	if err != nil || g.Attempts == nil || info.Site.ExactListings {
		return nil, true, err
	}
	attempts, err := g.Attempts(ctx)
	if err != nil {
		return nil, false, err
	}
	attempts = slices.DeleteFunc(attempts, func(a domain.Attempt) bool {
		return a.Cloud != name || a.Machine.ID.IsContainer() || a.Phase != domain.Joined || a.Lost || a.Instance.ID == ""
	})
	if !info.Abilities.Inspect && len(attempts) > 0 {
		return nil, g.observeBlank(name, info.Site, asked), nil
	}
	for _, of := range attempts[:min(len(attempts), sampleSize)] {
		switch instance, err := provider.Inspect(ctx, of.Instance.ID, of.Claim); plugins.KindOf(err) {
		case "":
			found = append(found, instance)
		case plugins.NotFound:
		default:
			return nil, false, fmt.Errorf("the cloud lists none of this cluster's instances: %w", err)
		}
	}
	return found, true, nil
}

func (g *Gate) observeBlank(name domain.CloudName, site plugins.Site, asked time.Time) (proven bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.blanks == nil {
		g.blanks = map[domain.CloudName]*attempt.Absence{}
	}
	if g.blanks[name] == nil {
		g.blanks[name] = &attempt.Absence{}
	}
	return g.blanks[name].Observe(site, asked, g.Clock.Now())
}

func (g *Gate) endBlank(name domain.CloudName) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.blanks, name)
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
	if err := g.checkGeneration(ctx, name); err != nil {
		return nil, err
	}
	provider, err := g.Provider(ctx, name)
	return gated{Cloud: provider, gate: g}, err
}

func (g *Gate) checkGeneration(ctx context.Context, name domain.CloudName) error {
	if fresh, err := g.lastVerdict(name); fresh {
		return err
	}
	g.checking.Lock()
	defer g.checking.Unlock()
	if fresh, err := g.lastVerdict(name); fresh {
		return err
	}
	_, counts, err := g.list(ctx, name)
	if err == nil && !counts {
		return plugins.Errorf(plugins.Transient, "the cloud lists none of this cluster's instances; muster waits to see whether that lasts")
	}
	return err
}

func (g *Gate) lastVerdict(name domain.CloudName) (fresh bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	at, listed := g.listedAt[name]
	return g.fenced != nil || listed && g.Clock.Now().Sub(at) < listingLifetime, g.fenced
}

type gated struct {
	attempt.Cloud
	gate *Gate
}

func (c gated) lead(ctx context.Context) error {
	if err := c.gate.Confirm(ctx); err != nil {
		return fmt.Errorf("confirming leadership: %w", err)
	}
	return ctx.Err()
}

func (c gated) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	if err := c.lead(ctx); err != nil {
		return plugins.Instance{}, err
	}
	return c.Cloud.Acquire(ctx, req)
}

func (c gated) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	if mark.Keep {
		c.gate.noteKept(mark.Claim)
	}
	if err := c.lead(ctx); err != nil {
		return err
	}
	return c.Cloud.Mark(ctx, id, mark)
}

func (c gated) EraseOnRelease(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	if err := c.lead(ctx); err != nil {
		return err
	}
	return c.Cloud.EraseOnRelease(ctx, id, mark)
}

func (c gated) Start(ctx context.Context, req plugins.StartRequest) error {
	if err := c.lead(ctx); err != nil {
		return err
	}
	return c.Cloud.Start(ctx, req)
}

func (c gated) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	if err := c.lead(ctx); err != nil {
		return plugins.ReleaseProgress{}, err
	}
	if c.gate.MayRelease != nil {
		if err := c.gate.MayRelease(); err != nil {
			return plugins.ReleaseProgress{}, err
		}
	}
	return c.Cloud.Release(ctx, id, mark)
}
