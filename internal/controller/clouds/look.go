package clouds

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// lookLifetime is how long a look that found no newer generation counts.
// The instance-poller keeps one fresh, so a change seldom waits for its own.
const lookLifetime = 30 * time.Second

// look is one search of a cloud for a newer generation.
type look struct {
	began  time.Time
	listed []plugins.Instance
	// evidence is what was listed, or else the sentinels that stood in for it.
	evidence []plugins.Instance
	// counts is false while an empty listing may hide a newer generation.
	counts bool
}

// List returns all of the cluster's instances in a cloud. It fails with Fenced, and
// closes the gate for good, if any is of a newer generation.
func (g *Gate) List(ctx context.Context, name domain.CloudName) ([]plugins.Instance, error) {
	seen, err := g.lookAtAll(ctx, name)
	return seen.listed, err
}

// ListOnly is List for some instances and the sentinels. It may return more.
func (g *Gate) ListOnly(ctx context.Context, name domain.CloudName, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	seen, err := g.lookAt(ctx, name, ids)
	return seen.listed, err
}

// ListsPartly reports whether ListOnly costs a cloud less than List.
func (g *Gate) ListsPartly(ctx context.Context, name domain.CloudName) (bool, error) {
	provider, err := g.Provider(ctx, name)
	if err != nil {
		return false, err
	}
	info, err := provider.Info(ctx)
	return info.Abilities.ListOnly, err
}

func (g *Gate) lookAt(ctx context.Context, name domain.CloudName, ids []plugins.InstanceID) (look, error) {
	if partly, err := g.ListsPartly(ctx, name); err != nil {
		return look{}, err
	} else if !partly {
		return g.lookAtAll(ctx, name)
	}
	provider, err := g.Provider(ctx, name)
	if err != nil {
		return look{}, err
	}
	records, err := g.Records(ctx)
	if err != nil {
		return look{}, err
	}
	sentinels, seen := InstanceIDs(records.Sentinels(name)), look{began: g.Clock.Now(), counts: true}
	if seen.listed, err = provider.ListOnly(ctx, g.Cluster.UUID, slices.Concat(sentinels, ids)); err != nil {
		return look{}, err
	}
	seen.evidence = seen.listed
	if !slices.ContainsFunc(seen.listed, func(i plugins.Instance) bool { return slices.Contains(sentinels, i.ID) }) {
		found, err := inspect(ctx, provider, records.Sentinels(name))
		if err != nil {
			return look{}, err
		}
		if len(found) == 0 {
			// They are gone, so a newer generation has had nowhere to leave a mark or a note.
			return g.lookAtAll(ctx, name)
		}
		seen.evidence = slices.Concat(seen.listed, found)
	}
	return seen, g.judge(ctx, name, seen)
}

func (g *Gate) lookAtAll(ctx context.Context, name domain.CloudName) (look, error) {
	provider, err := g.Provider(ctx, name)
	if err != nil {
		return look{}, err
	}
	seen := look{began: g.Clock.Now(), counts: true}
	seen.listed, err = provider.List(ctx, g.Cluster.UUID)
	if seen.evidence = seen.listed; err != nil || len(seen.listed) > 0 {
		g.resetEmptyListings(name)
	} else {
		seen.evidence, seen.counts, err = g.sample(ctx, name, provider, seen.began)
	}
	if err != nil {
		return look{}, err
	}
	return seen, g.judge(ctx, name, seen)
}

// judge closes the gate if a look shows a newer generation, and returns why it is closed.
func (g *Gate) judge(ctx context.Context, name domain.CloudName, seen look) error {
	if g.Saw != nil {
		g.Saw(ctx, name, seen.evidence)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, instance := range seen.evidence {
		if instance.Mark.Generation > g.Cluster.Generation {
			g.fenced = plugins.Errorf(plugins.Fenced,
				"this cluster (generation %d) has been recovered or restored elsewhere (generation %d), and may change nothing in the cloud",
				g.Cluster.Generation, instance.Mark.Generation)
		}
	}
	// A long listing may end after a short one that began later.
	if state := g.stateOf(name); seen.counts && seen.began.After(state.lookedAt) {
		state.lookedAt, state.backoff = seen.began, ListingBackoff{}
	}
	return g.fenced
}

// sample asks about a few instances that a listing should have shown. An empty
// listing does not prove that no newer generation has marked them. Where none can
// be asked about, the listings count only once they have stayed empty for long enough.
func (g *Gate) sample(ctx context.Context, name domain.CloudName, provider Provider, asked time.Time) (found []plugins.Instance, counts bool, err error) {
	info, err := provider.Info(ctx)
	if err != nil || info.Site.ExactListings {
		return nil, true, err
	}
	records, err := g.Records(ctx)
	if err != nil {
		return nil, false, err
	}
	sentinels := records.Sentinels(name)
	if !info.Abilities.Inspect && len(sentinels) > 0 {
		g.mu.Lock()
		defer g.mu.Unlock()
		return nil, g.stateOf(name).emptyListings.Observe(info.Site, asked, g.Clock.Now()), nil
	}
	found, err = inspect(ctx, provider, sentinels)
	return found, err == nil, err
}

// inspect returns the first few of the sentinels that are still held.
func inspect(ctx context.Context, provider Provider, sentinels []domain.Attempt) (found []plugins.Instance, err error) {
	for _, of := range sentinels[:min(len(sentinels), fewestSentinels)] {
		switch instance, err := provider.Inspect(ctx, of.Instance.ID, of.Claim); plugins.KindOf(err) {
		case "":
			found = append(found, instance)
		case plugins.NotFound:
		default:
			return nil, fmt.Errorf("the cloud lists none of this cluster's instances: %w", err)
		}
	}
	return found, nil
}

func (g *Gate) resetEmptyListings(name domain.CloudName) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stateOf(name).emptyListings = attempt.Absence{}
}

// checkGeneration fails unless a recent look has found no newer generation.
func (g *Gate) checkGeneration(ctx context.Context, name domain.CloudName) error {
	if known, err := g.lastVerdict(name); known {
		return err
	}
	g.checking.Lock()
	defer g.checking.Unlock()
	if known, err := g.lastVerdict(name); known {
		return err
	}
	if err := ctx.Err(); err != nil {
		return errors.Annotate(err, "waiting for the cloud to show that the cluster has not been restored elsewhere")
	}
	began := g.Clock.Now()
	seen, err := g.lookAt(ctx, name, nil)
	if !errors.Is(ctx.Err(), context.Canceled) {
		g.mu.Lock()
		g.stateOf(name).backoff.Observe(err, began, g.Clock.Now())
		g.mu.Unlock()
	}
	if err == nil && !seen.counts {
		return plugins.Errorf(plugins.Transient, "the cloud lists none of this cluster's instances; muster waits to see whether that lasts")
	}
	return err
}

// lastVerdict returns what is known without another look, if anything is.
func (g *Gate) lastVerdict(name domain.CloudName) (known bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	state, now := g.stateOf(name), g.Clock.Now()
	if g.fenced != nil || now.Sub(state.lookedAt) < lookLifetime {
		return true, g.fenced
	}
	err = state.backoff.Err(now)
	return err != nil, err
}

// cloudState is what the looks at one cloud have shown.
type cloudState struct {
	// lookedAt is when the latest that counts began.
	lookedAt time.Time
	// emptyListings times a run of empty listings that nothing could confirm.
	emptyListings attempt.Absence
	// backoff paces the looks that changes make for themselves.
	backoff ListingBackoff
}

// stateOf needs the gate's lock.
func (g *Gate) stateOf(name domain.CloudName) *cloudState {
	if g.clouds == nil {
		g.clouds = map[domain.CloudName]*cloudState{}
	}
	if g.clouds[name] == nil {
		g.clouds[name] = &cloudState{}
	}
	return g.clouds[name]
}
