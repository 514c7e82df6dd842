package maas

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

const (
	// smallListingSize is how many nodes MAAS lists in about a second, at 35 ms each.
	smallListingSize = 32
	// cheapListingSize is how many nodes are cheap enough to read at each look for a machine.
	cheapListingSize = 8
	// intervalPerNode keeps a listing that is repeated for ever to 3.5% of a MAAS worker.
	intervalPerNode = time.Second
	// listingLifetime is how long a listing goes on suggesting nodes.
	listingLifetime = 6 * time.Hour
	// listingTimeout is that of MAAS's own nginx.
	listingTimeout = 15 * time.Minute
	// smallListingTimeout is for a query that last returned few nodes.
	smallListingTimeout = time.Minute
	// slowListing is longer than any listing of few nodes should take.
	slowListing = 5 * time.Second
	// mostListings leaves one of a region's four workers to everything else.
	mostListings = 3
)

// listing is a query that has been sent to MAAS. MAAS finishes a listing whether or
// not anyone waits for it, so one runs to its end here too, or to the plugin's.
type listing struct {
	query query
	began time.Time
	// done closes once the rest is set.
	done    chan struct{}
	ended   time.Time
	ids     []api.SystemID
	noImage bool
	err     error
}

func (l *listing) large() bool { return len(l.ids) > smallListingSize }

// listings fills the cache, and never has MAAS work on one query twice at once.
type listings struct {
	ask   func(context.Context, query) (answer, error)
	cache cache
	slots chan struct{}

	mu                sync.Mutex
	running, answered map[queryKey]*listing
	// lost has, by family, a listing that failed and that MAAS may still be working on.
	lost map[queryKey]lostListing
	// unfinished has the listings that searches could not wait for. Without it, a search
	// of a slow MAAS would begin again at each call, and never end.
	unfinished map[searchKey]*listing
	// largeSite says that to list every Ready node is known to be slow.
	largeSite bool
}

type lostListing struct {
	*listing
	pause time.Duration
}

func newListings(ask func(context.Context, query) (answer, error)) *listings {
	return &listings{
		ask: ask, cache: cache{nodes: map[api.SystemID]cachedNode{}}, slots: make(chan struct{}, mostListings),
		running: map[queryKey]*listing{}, answered: map[queryKey]*listing{}, lost: map[queryKey]lostListing{},
		unfinished: map[searchKey]*listing{},
	}
}

// start returns the listing of a query that is under way, or else a new one.
func (ls *listings) start(ctx context.Context, q query) *listing {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.join(ctx, q)
}

// first returns a listing to wait for before the cache can answer a query, or nil.
// One family's first listings go one at a time, and once one of them has proved
// large the rest share one, so that ten kinds of machine do not cost ten listings.
func (ls *listings) first(ctx context.Context, q query) *listing {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	maps.DeleteFunc(ls.answered, func(_ queryKey, l *listing) bool { return time.Since(l.began) > listingLifetime })
	if slices.ContainsFunc(q.supersets(), func(wider query) bool { return ls.answered[wider.key()] != nil }) {
		return nil
	}
	family := q.family()
	for _, l := range ls.running {
		if l.query.family().key() == family.key() {
			return l
		}
	}
	for _, l := range ls.answered {
		if l.query.family().key() == family.key() && l.large() {
			return ls.join(ctx, family)
		}
	}
	return ls.join(ctx, q)
}

// listAllReady returns a recent listing of every Ready node, or one under way, unless that is
// known to be slow. With onlyIfSmall it must be known not to be.
func (ls *listings) listAllReady(ctx context.Context, onlyIfSmall bool) *listing {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	last := ls.answered[everyReadyNode.key()]
	switch {
	case ls.largeSite, last == nil && onlyIfSmall:
		return nil
	case last != nil && time.Since(last.began) < rereadInterval(len(last.ids)):
		return last
	default:
		return ls.join(ctx, everyReadyNode)
	}
}

// rereadInterval is how long to leave this many nodes before they are read again.
func rereadInterval(nodes int) time.Duration {
	if nodes <= cheapListingSize {
		return 0
	}
	return time.Duration(nodes) * intervalPerNode
}

// last returns what MAAS last listed for a query.
func (ls *listings) last(q query) []api.SystemID {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.answered[q.key()]; l != nil {
		return l.ids
	}
	return nil
}

// join returns the listing of a query that is running, or a recently lost one of its
// family, or else starts one. The caller holds the lock.
func (ls *listings) join(ctx context.Context, q query) *listing {
	if l := ls.running[q.key()]; l != nil {
		return l
	}
	if lost, found := ls.lost[q.family().key()]; found && time.Since(lost.ended) < lost.pause {
		return lost.listing
	}
	last := ls.answered[q.key()]
	small, timeout := last != nil && !last.large(), listingTimeout
	if small {
		timeout = smallListingTimeout
	}
	l := &listing{query: q, began: time.Now(), done: make(chan struct{})}
	ls.running[q.key()] = l
	go func() {
		ls.slots <- struct{}{}
		defer func() { <-ls.slots }()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		answer, err := ls.ask(ctx, q)
		ls.finish(l, small, answer, err)
	}()
	return l
}

func (ls *listings) finish(l *listing, wasSmall bool, answer answer, err error) {
	if err == nil {
		selects, before := l.query.selects(), ls.last(l.query)
		askedAbout := func(n api.Node) bool { return l.query.skip == nil && (selects(n) || slices.Contains(before, n.ID)) }
		ls.cache.update(l.began, askedAbout, answer.nodes)
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	defer close(l.done)
	key, family := l.query.key(), l.query.family().key()
	l.ended, l.ids, l.noImage, l.err = time.Now(), idsOf(answer.nodes), answer.noImage, err
	delete(ls.running, key)
	took := l.ended.Sub(l.began)
	slow := took > slowListing
	switch {
	case err == nil:
		ls.answered[key] = l
		delete(ls.lost, family)
		ls.largeSite = l.large() || ls.largeSite && key != everyReadyNode.key()
	case slow, api.MayStillLand(err) && !wasSmall:
		pause := pauseAfterLoss(took, ls.lost[family].pause)
		l.err = plugins.Errorf(plugins.KindOf(err), "%w; MAAS may still be working on that listing, so muster will not ask again for %s", err, pause)
		ls.lost[family] = lostListing{l, pause}
		ls.largeSite = ls.largeSite || slow
		delete(ls.answered, key)
	}
}

// pauseAfterLoss is how long MAAS is given to finish a listing whose answer never came.
// Quick losses cost a minute at most, since a proxy gives those while MAAS is merely down.
func pauseAfterLoss(took, lastPause time.Duration) time.Duration {
	const factor, longest = 4, 5 * time.Minute
	return min(max(factor*took, min(factor*lastPause, time.Minute), time.Second), longest).Round(time.Second)
}
