// Package deployer runs one uniter for each unit of its machine. It tears down the units that were
// removed while the agent was away, and puts away the files of any others that the controllers no longer know.
package deployer

import (
	"context"
	stderrors "errors"
	"log/slog"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/jujuexec"
	"github.com/muster-ha/muster/internal/machine/orphan"
	"github.com/muster-ha/muster/internal/machine/unitexec"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

// tidyRetry is how soon files that could not be put away are tried again.
const tidyRetry = time.Minute

// Uniter is the worker for one unit. It stops by itself only to end the agent.
type Uniter interface {
	worker.Worker
	// Abandon is Kill for a unit that has gone: a running hook gets no time to finish.
	Abandon()
	Report() map[string]any
}

// Config is what the worker needs.
type Config struct {
	// Roster returns the machine's units, or nil while that is not known, and a channel that closes when it changes.
	Roster func() (*unitfeed.Roster, <-chan struct{})
	// Host has the units' files.
	Host *unithost.Host
	// Commands takes the commands of juju-exec to the units.
	Commands *unitexec.Router
	// StartUniter starts the worker for a unit. If it is given an orphan, that stands in for the controllers.
	StartUniter func(domain.UnitName, domain.ApplicationUUID, *orphan.Unit) (Uniter, error)
	// Clock times the retries.
	Clock clock.Clock
	// Logger records what is set aside.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Roster == nil:
		return errors.NotValidf("nil Roster")
	case c.Host == nil:
		return errors.NotValidf("nil Host")
	case c.Commands == nil:
		return errors.NotValidf("nil Commands")
	case c.StartUniter == nil:
		return errors.NotValidf("nil StartUniter")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine.
type Worker struct {
	loop.Worker
	config  Config
	waiters sync.WaitGroup
	// stream is that of the last roster that was searched for orphans.
	stream     int
	orphans    map[domain.UnitName]teardown
	orphanGone notify.Signal

	// mu guards uniters against Report. Only the loop changes them.
	mu      sync.Mutex
	uniters map[domain.UnitName]deployed
}

type deployed struct {
	Uniter
	application domain.ApplicationUUID
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config, uniters: map[domain.UnitName]deployed{}, orphans: map[domain.UnitName]teardown{}, orphanGone: notify.NewSignal()}
	return w, w.Start("deployer", w.run)
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any {
	w.mu.Lock()
	defer w.mu.Unlock()
	units := make(map[string]any, len(w.uniters))
	for name, uniter := range w.uniters {
		units[string(name)] = uniter.Report()
	}
	return map[string]any{"units": units}
}

func (w *Worker) run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	stopServing, err := jujuexec.Serve(ctx, w.config.Host, w.config.Commands)
	if err != nil {
		return err
	}
	defer stopServing()
	defer w.stopAll(fail)
	// A hook that outlived the last agent is ended now, even if the controllers are away.
	if names, _ := w.config.Host.Files.Units(); len(names) > 0 {
		if _, _, err := w.config.Host.Prepare(); err != nil {
			w.config.Logger.WarnContext(ctx, "cannot prepare the machine for hooks", "error", err)
		}
	}
	for {
		latest, changed := w.config.Roster()
		var retry <-chan time.Time
		if latest != nil {
			roster := w.withOrphans(ctx, latest)
			w.stopGone(roster)
			// This comes first, since a new unit sets aside the files of an earlier one of its name.
			unfinished := w.followDestroyOrders(ctx, roster)
			if err := w.startNew(roster, fail); err != nil {
				return err
			}
			if err := stderrors.Join(unfinished, w.tidy(ctx, roster)); err != nil {
				w.config.Logger.WarnContext(ctx, "cannot put away files that no unit uses; trying again", "in", tidyRetry, "error", err)
				retry = w.config.Clock.After(tidyRetry)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-w.orphanGone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w *Worker) stopGone(roster units) {
	for name, uniter := range w.uniters {
		if roster[name].Application != uniter.application {
			w.stop(name)
		}
	}
}

func (w *Worker) stop(name domain.UnitName) {
	w.uniters[name].Abandon()
	// Its waiter passes on any error.
	_ = w.uniters[name].Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.uniters, name)
}

func (w *Worker) startNew(roster units, fail context.CancelCauseFunc) error {
	for name, entry := range roster {
		if _, running := w.uniters[name]; running {
			continue
		}
		uniter, err := w.config.StartUniter(name, entry.Application, w.orphans[name].Unit)
		if err != nil {
			return errors.Annotatef(err, "starting %s", name)
		}
		w.mu.Lock()
		w.uniters[name] = deployed{Uniter: uniter, application: entry.Application}
		w.mu.Unlock()
		w.waiters.Go(func() {
			if err := uniter.Wait(); err != nil {
				fail(errors.Annotate(err, string(name)))
			}
		})
	}
	return nil
}

func (w *Worker) stopAll(cancel context.CancelCauseFunc) {
	cancel(nil)
	for _, uniter := range w.uniters {
		uniter.Kill()
	}
	w.waiters.Wait()
}

// tidy sets aside the folders of units that have gone without their teardown, and deletes the archives and links that no unit uses.
func (w *Worker) tidy(ctx context.Context, roster units) error {
	names, err := w.config.Host.Files.Units()
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, wanted := roster[name]; wanted {
			continue
		}
		kept, err := w.config.Host.Files.Unit(name).SetAside()
		if err != nil {
			return errors.Annotatef(err, "setting aside the files of %s", name)
		}
		if kept != "" {
			w.config.Logger.WarnContext(ctx, "a unit has gone without running its teardown hooks; its files are kept, and its workload may still be running",
				"name", name, "kept-in", kept)
		}
	}
	wanted := map[domain.Digest]bool{}
	for _, entry := range roster {
		wanted[entry.Charm] = true
	}
	return stderrors.Join(w.config.Host.PruneArchives(wanted), w.config.Host.UpdateJujuPaths())
}
