package attempt

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// censusInterval spares the cloud, since to list all its free nodes is its most expensive call.
const censusInterval = time.Hour

// Census counts a cloud's nodes, for the limit on automatic quarantine.
type Census interface {
	// NoteOffer is told of the candidates that a cloud offers.
	NoteOffer(ctx context.Context, cloud domain.CloudName, offered []plugins.Candidate, now time.Time) error
	// NearLimit reports whether the nodes that are counted so far are too few to
	// quarantine all that have failed, and some more.
	NearLimit(ctx context.Context, cloud domain.CloudName, more int, now time.Time) (bool, error)
}

// AnyNode widens a spec to every free node, in any pool.
func AnyNode(spec plugins.Spec) plugins.Spec {
	settings := maps.Clone(spec.Settings)
	delete(settings, domain.PoolSetting)
	return plugins.Spec{Base: spec.Base, Arches: spec.Arches, Settings: settings, Polling: spec.Polling}
}

// censusTimes holds when each cloud last answered a request for all its free nodes.
type censusTimes struct {
	mu   sync.Mutex
	last map[domain.CloudName]time.Time
}

// countNodes notes an offer. Offers have only the nodes that suit their machines, so once the
// limit could bind it asks for the rest. That is before a node's second try, which may quarantine it.
func (p pass) countNodes(ctx context.Context, offered plugins.Offer, spec plugins.Spec, ask func(plugins.Spec) (plugins.Offer, error)) error {
	cloud, now := p.job.Machine.Cloud, p.Clock.Now()
	if err := p.Census.NoteOffer(ctx, cloud, offered.Candidates, now); err != nil || len(offered.Candidates) == 0 {
		return err
	}
	if !p.counted.mu.TryLock() {
		// Another machine is counting.
		return nil
	}
	defer p.counted.mu.Unlock()
	if now.Sub(p.counted.last[cloud]) < censusInterval {
		return nil
	}
	if near, err := p.Census.NearLimit(ctx, cloud, 0, now); !near {
		return err
	}
	all, err := ask(AnyNode(spec))
	if err != nil {
		// The machine needs no count, and a low one only makes the limit stricter.
		p.Logger.WarnContext(ctx, "cannot count the cloud's free nodes", "cloud", cloud, "error", err)
	}
	if !all.Pending {
		if p.counted.last == nil {
			p.counted.last = map[domain.CloudName]time.Time{}
		}
		p.counted.last[cloud] = now
	}
	return p.Census.NoteOffer(ctx, cloud, all.Candidates, now)
}
