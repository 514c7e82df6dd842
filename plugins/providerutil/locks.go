package providerutil

import (
	"context"
	"sync"
)

// Locks lets one call at a time work on each key. The zero value is ready to use.
type Locks struct {
	taken sync.Map // of string to chan struct{}
}

// Lock waits until the key is free or the context ends.
func (l *Locks) Lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := l.taken.LoadOrStore(key, mine)
		if !taken {
			return func() {
				l.taken.Delete(key)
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
