package lxd

import (
	"context"
	"sync"
)

// turns lets one call at a time work on each key. LXD fails, rather than
// queues, a second change to an instance.
type turns struct {
	taken sync.Map // of string to chan struct{}
}

// take waits for the key's turn, and returns the function that ends it.
func (t *turns) take(ctx context.Context, key string) (func(), error) {
	mine := make(chan struct{})
	for {
		other, taken := t.taken.LoadOrStore(key, mine)
		if !taken {
			return func() {
				t.taken.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
