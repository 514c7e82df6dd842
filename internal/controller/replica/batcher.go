package replica

import (
	"context"
	"sync"
)

// batcher lets many callers share one run of an operation. A caller never
// gets the result of a run that began before it asked.
type batcher[T any] struct {
	mu      sync.Mutex
	next    *batch[T]
	running bool
}

type batch[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// do waits for a run of the operation, which must end by itself, and at the
// latest when the replica stops.
func (b *batcher[T]) do(ctx context.Context, operation func() (T, error)) (T, error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch[T]{done: make(chan struct{})}
	}
	mine := b.next
	if !b.running {
		b.running = true
		go b.run(operation)
	}
	b.mu.Unlock()
	select {
	case <-mine.done:
		return mine.value, mine.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

func (b *batcher[T]) run(operation func() (T, error)) {
	for {
		b.mu.Lock()
		current := b.next
		b.next, b.running = nil, current != nil
		b.mu.Unlock()
		if current == nil {
			return
		}
		current.value, current.err = operation()
		close(current.done)
	}
}
