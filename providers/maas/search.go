package maas

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

const (
	// briefWait is how long into a listing a caller that will come back is kept.
	briefWait = time.Second
	// collectWithin is how long a listing's answer is kept for such a caller.
	collectWithin = 5 * time.Second
)

// errListing means that MAAS has yet to answer a listing, which goes on.
var errListing = errors.New("MAAS is still listing its ready nodes")

// search brings the cache up to date for one spec, as cheaply as it can. It asks
// afresh wherever the cache is short of matches, and elsewhere reads only the best
// again. So the cache's age can cost a machine the very cheapest node, but does not
// hide a zone's last nodes, or cause a VM or a wait.
type search struct {
	*site
	spec plugins.Spec
	// thorough has near misses read again, however many there are.
	thorough bool
}

// searchResult is what a search learns besides what it puts in the cache.
type searchResult struct {
	// near are the free nodes that MAAS lists for the spec, and that do not suit it.
	near []api.Node
	// stale says that those were not read this time.
	stale   bool
	noImage bool
}

func (s search) run(ctx context.Context) (searchResult, error) {
	q, key := queryFor(s.spec), s.key()
	l, err := s.firstListing(ctx, q, key)
	switch {
	case err != nil:
		return searchResult{}, err
	case l != nil && !l.large():
		return s.found(q, l), nil
	case l != nil:
		// Only the best may have gone while MAAS was listing.
		s.spec.Count, s.thorough = 1, false
	}

	began, wellSupplied := time.Now(), s.listings.cache.snapshot().zonesWithEnough(s.spec)
	if err := s.confirm(ctx, began, func(zone string) bool { return slices.Contains(wellSupplied, zone) }); err != nil {
		return searchResult{}, err
	}
	seen := s.listings.cache.snapshot()
	q = q.outside(slices.DeleteFunc(seen.zonesWithEnough(s.spec), func(zone string) bool { return !slices.Contains(wellSupplied, zone) }))
	near, read := seen.nearMisses(q, s.spec, s.listings.last(q))
	if !s.thorough && time.Since(read) < rereadInterval(len(near)) {
		// There are too many to read again so soon, so this asks only for the others.
		var fits bool
		q, fits = q.skipping(near, s.spec)
		if err := s.confirm(ctx, began, q.permits); err != nil || !fits {
			return searchResult{near: near, stale: true}, err
		}
	}
	l = s.listings.start(ctx, q)
	if err := s.await(ctx, l, key); err != nil {
		return searchResult{}, err
	}
	return s.found(q, l), nil
}

func (s search) found(q query, l *listing) searchResult {
	q.skip = nil
	near, _ := s.listings.cache.snapshot().nearMisses(q, s.spec, slices.Concat(l.ids, s.listings.last(q)))
	return searchResult{near: near, stale: l.query.skip != nil, noImage: l.noImage}
}

// firstListing returns the listing that an earlier call for this search left running,
// or the query's first. It returns nil once the cache can answer the query.
func (s search) firstListing(ctx context.Context, q query, key searchKey) (*listing, error) {
	if l := s.listings.left(key); l != nil {
		return l, s.await(ctx, l, key)
	}
	for {
		l := s.listings.first(ctx, q)
		if l == nil {
			return nil, nil
		}
		if l.query.key() == q.key() {
			return l, s.await(ctx, l, key)
		}
		if err := s.wait(ctx, l); err != nil {
			return nil, err
		}
	}
}

// confirm reads the best matches of some zones, and the next best for any that have gone.
func (s search) confirm(ctx context.Context, since time.Time, zones func(string) bool) error {
	for spares := 0; ; spares = min(4*spares+3, smallListingSize) {
		ids := s.listings.cache.snapshot().unconfirmed(s.spec, zones, since, spares)
		if len(ids) == 0 {
			return nil
		}
		for some := range slices.Chunk(ids, idsPerRequest) {
			asked, filter := time.Now(), url.Values{"status": {"ready"}}
			for _, id := range some {
				filter.Add("id", string(id))
			}
			nodes, err := s.reader.listWithZones(ctx, filter)
			if errors.Is(err, api.ErrNotMAAS) {
				// One that has become unreadable must not stop every search.
				s.listings.cache.forget(some)
			}
			if err != nil {
				return err
			}
			s.listings.cache.update(asked, func(n api.Node) bool { return slices.Contains(some, n.ID) }, nodes)
		}
	}
}

// await is wait for a listing that the search will take up again if it must leave it.
func (s search) await(ctx context.Context, l *listing, key searchKey) error {
	err := s.wait(ctx, l)
	if errors.Is(err, errListing) {
		s.listings.leave(key, l)
	}
	return err
}

func (s search) wait(ctx context.Context, l *listing) error {
	if s.spec.Polling {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, l.began.Add(briefWait))
		defer cancel()
	}
	return l.wait(ctx)
}

func (l *listing) wait(ctx context.Context) error {
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	if !l.over() {
		return errListing
	}
	return l.err
}

func (l *listing) over() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

type searchKey struct {
	query    queryKey
	count    int
	thorough bool
}

func (s search) key() searchKey { return searchKey{queryFor(s.spec).key(), s.spec.Count, s.thorough} }

// leave keeps a listing that a search could not wait for.
func (ls *listings) leave(key searchKey, l *listing) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.unfinished[key] = l
}

// left returns the listing that an earlier call for a search left, or nil.
func (ls *listings) left(key searchKey) *listing {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	maps.DeleteFunc(ls.unfinished, func(_ searchKey, l *listing) bool { return l.over() && time.Since(l.ended) > collectWithin })
	return ls.unfinished[key]
}
