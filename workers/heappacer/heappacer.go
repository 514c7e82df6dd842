// Package heappacer sets how much garbage a controller's heap may gather.
//
// Go lets a heap double between collections. Nearly all of a large controller's
// is the buffers and stacks of idle connections, which make no garbage, so that
// would double its memory for nothing. A small one would collect all the time.
package heappacer

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
)

const (
	interval = time.Second
	// Garbage may fill whatever the live heap leaves of the budget, and never has less
	// room than leastHeadroom. The budget is what 5,000 agents need in any case.
	budget, leastHeadroom = 300 << 20, 64 << 20
	// GOGC stays within these bounds, whatever that room comes to.
	leastPercent, mostPercent = 15, 200
)

// Config is what the worker needs.
type Config struct {
	// Clock times the readings of the heap.
	Clock clock.Clock
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	if c.Clock == nil {
		return errors.NotValidf("nil Clock")
	}
	return nil
}

// Worker runs on every controller.
type Worker struct {
	loop.Worker
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{}
	return w, w.Start("heap-pacer", func(ctx context.Context) error { return run(ctx, config.Clock) })
}

// percentFor returns GOGC for the bytes of heap and stack that are in use.
func percentFor(live uint64) int {
	headroom := max(budget-min(live, budget), leastHeadroom)
	return int(min(max(100*headroom/max(live, 1), leastPercent), mostPercent))
}

func run(ctx context.Context, clk clock.Clock) error {
	percent := mostPercent
	defer debug.SetGCPercent(debug.SetGCPercent(percent))
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for {
		if err := loop.Pause(ctx, clk, interval, nil); err != nil {
			return err
		}
		metrics.Read(inUse)
		if wanted := percentFor(inUse[0].Value.Uint64() + inUse[1].Value.Uint64()); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
