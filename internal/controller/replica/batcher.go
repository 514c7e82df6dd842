package replica

import (
	"context"
	"slices"
	"sync"
)

// batchBytes is where a batch stops growing, well short of the limit on a call
// between controllers.
const batchBytes = 1 << 20

// batcher runs one batch of requests at a time, and makes the next of those that
// arrive meanwhile. A call to the leader, or an append, costs much the same whatever
// it holds. A request never joins a batch that began before it was made.
type batcher[In, Out any] struct {
	// run must finish each request whose context has not ended. It must return by
	// itself, and at the latest when the replica stops. Its calls never overlap.
	run func([]*request[In, Out])

	mu      sync.Mutex
	waiting []*request[In, Out]
	// busy is true while a goroutine is running batches. If it is false, waiting is empty.
	busy bool
}

// request is one caller's part of a batch.
type request[In, Out any] struct {
	ctx   context.Context
	in    In
	bytes int
	// done closes once out and err are set.
	done chan struct{}
	out  Out
	err  error
}

func (r *request[In, Out]) abandoned() bool { return r.ctx.Err() != nil }

func (r *request[In, Out]) finish(out Out, err error) {
	r.out, r.err = out, err
	close(r.done)
}

// do queues a request of so many bytes, and waits for its result.
func (b *batcher[In, Out]) do(ctx context.Context, in In, bytes int) (Out, error) {
	mine := &request[In, Out]{ctx: ctx, in: in, bytes: bytes, done: make(chan struct{})}
	b.mu.Lock()
	b.waiting = append(b.waiting, mine)
	if !b.busy {
		b.busy = true
		go func() {
			for batch := b.take(); len(batch) > 0; batch = b.take() {
				b.run(batch)
			}
		}()
	}
	b.mu.Unlock()
	select {
	case <-mine.done:
		return mine.out, mine.err
	case <-ctx.Done():
		return *new(Out), ctx.Err()
	}
}

func (b *batcher[In, Out]) take() []*request[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := 0
	for size := 0; count < len(b.waiting) && size < batchBytes; count++ {
		size += b.waiting[count].bytes
	}
	b.busy = count > 0
	batch := slices.Clone(b.waiting[:count])
	b.waiting = slices.Delete(b.waiting, 0, count)
	return batch
}

// shared returns a function whose concurrent callers share one run of an operation.
// Unlike with singleflight, nobody gets the result of a run that began before they asked.
func shared[Out any](operation func() (Out, error)) func(context.Context) (Out, error) {
	b := &batcher[struct{}, Out]{run: func(batch []*request[struct{}, Out]) {
		out, err := operation()
		for _, caller := range batch {
			caller.finish(out, err)
		}
	}}
	return func(ctx context.Context) (Out, error) { return b.do(ctx, struct{}{}, 0) }
}
