package maassim

import (
	"context"
	"sync"
)

// Hold is a request kept waiting while a test does something else.
type Hold struct {
	reached chan Request
	resumed chan struct{}
	once    sync.Once
}

// Hold stops the next matching request after it has acted and before its reply.
func (f *Faults) Hold(match Match) *Hold {
	h := newHold()
	f.Inject(Fault{Match: match, After: h.wait})
	return h
}

// HoldBefore stops the next matching request before it acts.
func (f *Faults) HoldBefore(match Match) *Hold {
	h := newHold()
	f.Inject(Fault{Match: match, Before: h.wait})
	return h
}

// Abandon drops the next matching request's connection at once, and lets the
// request act only when it is resumed.
func (f *Faults) Abandon(match Match) *Hold {
	h := newHold()
	f.Inject(Fault{Match: match, Abandon: true, Before: h.wait})
	return h
}

func newHold() *Hold { return &Hold{reached: make(chan Request, 1), resumed: make(chan struct{})} }

func (h *Hold) wait(ctx context.Context, r Request) {
	h.reached <- r
	select {
	case <-h.resumed:
	case <-ctx.Done():
	}
}

// Reached delivers the request, once, when it is being held.
func (h *Hold) Reached() <-chan Request { return h.reached }

// Resume lets the request go on. It may be called early, or again.
func (h *Hold) Resume() { h.once.Do(func() { close(h.resumed) }) }
