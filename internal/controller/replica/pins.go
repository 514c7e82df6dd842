package replica

import (
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/muster-ha/muster/internal/controller/store"
)

// pinner applies entries, and pauses between two of them to pin the state for
// whoever is waiting for it at that index.
type pinner struct {
	store *store.Store

	// mu is held while entries are applied, so no entry lands between reading the
	// applied index and pinning the state.
	mu sync.Mutex
	// waiting is in order of index. After a snapshot is installed, a request that it
	// has overtaken waits for the next entry or the next pin.
	waiting []*pinRequest
}

type pinRequest struct {
	ctx   context.Context
	index uint64
	// done closes once the rest is set.
	done   chan struct{}
	pinned *store.Snapshot
	err    error
}

// pin returns the state once it has every entry up to an index. It has later ones
// too only if the store was past the index already, or jumped it with a snapshot.
func (p *pinner) pin(ctx context.Context, index uint64) (*store.Snapshot, error) {
	request := &pinRequest{ctx: ctx, index: index, done: make(chan struct{})}
	p.mu.Lock()
	at := sort.Search(len(p.waiting), func(i int) bool { return p.waiting[i].index > index })
	p.waiting = slices.Insert(p.waiting, at, request)
	applied, _ := p.store.Applied()
	p.serveThrough(applied)
	p.mu.Unlock()

	select {
	case <-request.done:
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		if at := slices.Index(p.waiting, request); at >= 0 {
			p.waiting = slices.Delete(p.waiting, at, at+1)
			return nil, ctx.Err()
		}
	}
	return request.pinned, request.err
}

func (p *pinner) serveThrough(index uint64) {
	for len(p.waiting) > 0 && p.waiting[0].index <= index {
		request := p.waiting[0]
		p.waiting = slices.Delete(p.waiting, 0, 1)
		request.pinned, request.err = p.store.Snapshot(request.ctx)
		close(request.done)
	}
}

func (p *pinner) apply(entries []store.Entry) (outcomes []store.Outcome, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(entries) > 0 {
		// The index may be that of a barrier, which the store never sees.
		p.serveThrough(entries[0].Index - 1)
		count := len(entries)
		for len(p.waiting) > 0 && entries[count-1].Index > p.waiting[0].index {
			count--
		}
		applied, err := p.store.Apply(entries[:count])
		if err != nil {
			return nil, err
		}
		p.serveThrough(entries[count-1].Index)
		outcomes, entries = append(outcomes, applied...), entries[count:]
	}
	return outcomes, nil
}
