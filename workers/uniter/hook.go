package uniter

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/hookrun"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// stopGrace is how long a hook may go on once the worker is to stop. It is then killed, and later run again.
const stopGrace = 10 * time.Second

// lockMachine takes the machine lock. It returns false if the view has changed, or a command has come first.
func (w *Worker) lockMachine(ctx context.Context, p pass) bool {
	doing, _ := w.doing.Get()
	w.doing.Set(doing + ": waiting for the machine lock")
	select {
	case w.config.Host.Lock <- struct{}{}:
		if p.outdated() || ctx.Err() != nil {
			w.config.Host.Lock.Release()
			return false
		}
		w.doing.Set(doing)
		return true
	case request := <-w.acceptedCommands(p):
		w.runCommand(ctx, request)
	case <-p.changed:
	case <-ctx.Done():
	}
	return false
}

func (w *Worker) runHook(ctx context.Context, p pass, hook domain.Hook) error {
	if w.lacks(hook) {
		return w.passOver(ctx, p, hook)
	}
	if err := w.makeStorage(p, hook); err != nil {
		return err
	}
	if !w.lockMachine(ctx, p) {
		return nil
	}
	defer w.config.Host.Lock.Release()
	if hook.Kind == domain.LeaderElected {
		if leads, err := w.lead.confirm(ctx, p.Goal.LeaderEpoch); err != nil || !leads {
			return cmp.Or(errors.Annotate(err, "confirming the lead"), errLeadUnconfirmed)
		}
	}
	if err := w.save(w.record.BeginHook(w.now(p), hook)); err != nil {
		return err
	}
	for locked := w.config.Clock.Now(); ; {
		ended := w.runBegunHook(ctx, p, hook)
		var more bool
		if p, hook, more = w.following(ctx, ended, locked); !more || w.save(ended.BeginHook(w.now(p), hook)) != nil {
			return w.saveOutcome(ended)
		}
		w.doing.Set("run " + hook.Name())
	}
}

// runBegunHook runs the hook that the record has begun, and returns the record of its end.
func (w *Worker) runBegunHook(ctx context.Context, p pass, hook domain.Hook) unitstate.Record {
	hookCtx, release := w.outlasting(ctx)
	defer release()
	result, outcome, err := w.execute(hookCtx, p, hookrun.Request{Hook: hook})
	if outcome.Ending == unitstate.Failed && ctx.Err() != nil {
		// Whatever stops the agent, such as the host's shutdown, may be what failed the hook.
		outcome.Ending = unitstate.Interrupted
	}
	switch logger := w.config.Logger.With(describe(hook)...); {
	case outcome.Ending == unitstate.Interrupted:
		logger.InfoContext(ctx, "interrupted a hook")
	case err != nil:
		logger.ErrorContext(ctx, "hook failed", "error", err)
	case outcome.Ending == unitstate.Failed:
		logger.ErrorContext(ctx, "hook failed", "exit-code", result.ExitCode)
	case result.Missing || hook.Kind == domain.UpdateStatus:
		logger.DebugContext(ctx, "ran a hook", "missing", result.Missing)
	default:
		logger.InfoContext(ctx, "ran a hook")
	}
	return w.record.End(w.now(p), outcome)
}

// outlasting returns a context that ends stopGrace after the worker's, or as soon as the unit is abandoned.
func (w *Worker) outlasting(ctx context.Context) (_ context.Context, release func()) {
	longer, cancel := context.WithCancel(w.present)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()
		select {
		case <-ctx.Done():
			_ = loop.Pause(longer, w.config.Clock, stopGrace, nil)
		case <-longer.Done():
		}
	})
	return longer, func() {
		cancel()
		watcher.Wait()
	}
}

// execute runs the hook or command that the record has just begun. The caller holds the machine lock.
func (w *Worker) execute(ctx context.Context, p pass, request hookrun.Request) (hookrun.Result, unitstate.Outcome, error) {
	if err := w.config.Host.UpdateJujuPaths(); err != nil {
		// Most charms do without them.
		w.config.Logger.WarnContext(ctx, "cannot provide the paths that some charms expect of Juju", "error", err)
	}
	reports := w.startReporter(ctx, p)
	request.CharmDir, request.Logger = w.files.Charm(), w.config.Logger
	request.Assignment, request.Environment, request.APIAddresses = p.UnitAssignment, p.Environment, w.config.APIAddresses()
	request.OtherPorts, request.Relations = w.config.Feed.OtherPorts(w.config.Unit), w.record.HookRelations(p.View, request.Hook)
	tools := &hookContext{worker: w, view: p.View, record: w.record, reports: reports}
	tools.epoch.Store(w.record.Leads(p.View))
	request.Unit = tools

	result, err := w.runner.Run(ctx, request)
	outcome := unitstate.Outcome{Ending: unitstate.Succeeded, Output: result.Output, Changes: result.Changes}
	reports.stop(&outcome)
	switch {
	case result.Reboot == hookrun.RebootNow:
		outcome.Ending, outcome.Reboot, err = unitstate.Interrupted, true, nil
	case err != nil:
		outcome.Ending, outcome.Reason = unitstate.Failed, err.Error()
	case result.ExitCode != 0:
		outcome.Ending, outcome.ExitCode = unitstate.Failed, result.ExitCode
	default:
		outcome.Reboot = result.Reboot == hookrun.RebootAfter
	}
	return result, outcome, err
}

// makeStorage makes the folder of a storage-attached hook. It is recorded first, so that no crash leaves in doubt who made it.
func (w *Worker) makeStorage(p pass, hook domain.Hook) error {
	if hook.Kind != domain.StorageAttached {
		return nil
	}
	folder := w.storageFolder(w.record, p.View, hook.Storage)
	if _, recorded := w.record.Storage[hook.Storage]; !recorded {
		if err := w.save(w.record.WithStorage(hook.Storage, folder)); err != nil {
			return err
		}
	}
	return errors.Annotatef(unitfiles.MakeOpenDir(folder.Path), "making the folder of storage %s", hook.Storage)
}

// storageFolder returns where an instance of storage is or will be. It stays there, whatever a later charm asks.
func (w *Worker) storageFolder(record unitstate.Record, view unitstate.View, id domain.StorageID) unitstate.StorageFolder {
	if folder, recorded := record.Storage[id]; recorded {
		return folder
	}
	return w.files.PlanStorage(id, view.Definition.Storage[id.Name()], w.config.Host.OwnsHost)
}
