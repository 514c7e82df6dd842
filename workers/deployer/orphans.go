package deployer

import (
	"context"
	"maps"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/orphan"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
)

// orphanGrace is how long an orphan's hooks have. They hold the machine lock, and no operator can see or force them.
const orphanGrace = 5 * time.Minute

// units is what the machine is to run now.
type units map[domain.UnitName]unitfeed.Entry

// teardown is an orphan whose hooks are being run.
type teardown struct {
	*orphan.Unit
	// over ends when the orphan has gone, or has run out of time.
	over context.Context
}

// withOrphans returns the roster's units, and the orphans that are still being torn down. A new unit of an orphan's name waits for it.
func (w *Worker) withOrphans(ctx context.Context, roster *unitfeed.Roster) units {
	// A unit that goes while the agent is attached has had its chance to run its hooks.
	if roster.Stream != w.stream {
		w.stream = roster.Stream
		if err := w.findOrphans(ctx, roster); err != nil {
			w.config.Logger.WarnContext(ctx, "cannot look for units that were removed while the agent was away", "error", err)
		}
	}
	all := units{}
	maps.Copy(all, roster.Units)
	for name, t := range w.orphans {
		// If it is the worker that is ending, the next one goes on with the teardown.
		if t.over.Err() != nil && ctx.Err() == nil {
			delete(w.orphans, name)
			continue
		}
		all[name] = t.Entry
	}
	return all
}

func (w *Worker) findOrphans(ctx context.Context, roster *unitfeed.Roster) error {
	files := w.config.Host.Files
	names, err := files.Units()
	if err != nil {
		return err
	}
	orders, err := files.DestroyOrders()
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, found := w.orphans[name]; found {
			continue
		}
		if running, found := w.uniters[name]; found && running.application != roster.Units[name].Application {
			// Its record must not change once it has been read.
			w.stop(name)
		}
		over, end := context.WithCancel(ctx)
		unit, err := orphan.Load(files.Unit(name), roster, orders[name], end)
		if err != nil {
			w.config.Logger.WarnContext(ctx, "cannot tell whether a unit was removed while the agent was away", "name", name, "error", err)
		}
		if unit == nil || err != nil {
			end()
			continue
		}
		w.config.Logger.InfoContext(ctx, "a unit was removed while the agent was away; running its teardown hooks", "name", name)
		w.orphans[name] = teardown{Unit: unit, over: over}
		w.waiters.Go(func() {
			_ = loop.Pause(over, w.config.Clock, orphanGrace, nil)
			end()
			w.orphanGone.Notify()
		})
	}
	return nil
}
