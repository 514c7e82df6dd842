package replica

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/peer"
)

const (
	// throttleInterval is the least time between two throttled syncs.
	throttleInterval = 50 * time.Millisecond
	// stallLimit is how long a replica that is behind may make no progress, as
	// while it installs a snapshot, before its callers are sent to another.
	stallLimit = 2 * time.Second
)

// Sync returns once the store shows every write acknowledged before the call.
func (r *Replica) Sync(ctx context.Context) error {
	_, err := r.sharedSync(ctx)
	return err
}

// SyncInCrowd is Sync for callers who come by the hundred each second, and can
// wait a moment to share a barrier. Each barrier is a write to every log.
func (r *Replica) SyncInCrowd(ctx context.Context) error {
	_, err := r.throttledSync(ctx)
	return err
}

func (r *Replica) syncOnce() (struct{}, error) { return r.syncWith(readIndexMethod) }

// syncWith asks the leader how far the log has come, and waits for the store to get there.
func (r *Replica) syncWith(method peer.Method[struct{}, uint64]) (struct{}, error) {
	ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
	defer cancel()
	index, err := peer.CallLeader(ctx, r.peers, method, struct{}{})
	if err != nil {
		return struct{}{}, err
	}
	for {
		applied, changed := r.store.Applied()
		if applied >= index {
			return struct{}{}, nil
		}
		err := loop.Pause(ctx, r.config.Clock, stallLimit, changed)
		if now, _ := r.store.Applied(); err != nil || now == applied {
			return struct{}{}, ErrNotReady
		}
	}
}

func (r *Replica) syncAfterThrottle() (struct{}, error) {
	if err := loop.Pause(r.ctx, r.config.Clock, throttleInterval-r.config.Clock.Now().Sub(r.lastThrottled), nil); err != nil {
		return struct{}{}, ErrNotReady
	}
	r.lastThrottled = r.config.Clock.Now()
	return r.sharedSync(r.ctx)
}
