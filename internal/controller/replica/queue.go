package replica

import (
	"slices"
	"sync"
)

// batchBytes is where a batch stops growing, well short of maxCallSize.
const batchBytes = 1 << 20

// queue has one batch on its way at a time, and makes the next of what arrives
// meanwhile. A call or an append costs much the same whatever it holds.
type queue[T interface{ size() int }] struct {
	mu      sync.Mutex
	waiting []T
	busy    bool
}

// add queues an item for send, which must end by itself, and at the latest when
// the replica stops.
func (q *queue[T]) add(item T, send func([]T)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, item)
	if q.busy {
		return
	}
	q.busy = true
	go func() {
		for batch := q.take(); len(batch) > 0; batch = q.take() {
			send(batch)
		}
	}()
}

func (q *queue[T]) take() (batch []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for size := 0; count < len(q.waiting) && size < batchBytes; count++ {
		size += q.waiting[count].size()
	}
	q.busy = count > 0
	batch = slices.Clone(q.waiting[:count])
	q.waiting = slices.Delete(q.waiting, 0, count)
	return batch
}
