package uniter

import (
	"context"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/charmfile"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/logging"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

const (
	// echoTimeout is how long the assignment has to show a call that was accepted, before it is made again.
	echoTimeout = 30 * time.Second
	// rebootTimeout is how long a host has to stop the agent, once it has agreed to reboot.
	rebootTimeout = 10 * time.Minute
)

func (w *Worker) takeStep(ctx context.Context, p pass) error {
	if err := w.prepare(); err != nil {
		return err
	}
	if err := w.remember(p); err != nil {
		return err
	}
	step := unitstate.Next(w.record, w.now(p))
	w.doing.Set(step.String())
	switch step.Kind {
	case unitstate.Wait:
		w.wait(ctx, p, step.Until)
		return nil
	case unitstate.SetAside:
		return w.setAside(ctx)
	case unitstate.Create:
		// A folder without a record may hold anything.
		if err := w.setAside(ctx); err != nil {
			return err
		}
		return w.save(unitstate.New(p.Application, domain.NewIncarnation()))
	case unitstate.Begin:
		return w.begin(ctx, p)
	case unitstate.Save:
		if err := w.save(step.Record); err != nil {
			return err
		}
		if !step.Routine {
			w.config.Logger.InfoContext(ctx, step.Why)
		}
		return nil
	case unitstate.Commit:
		_, err := w.commit(ctx, p)
		return err
	case unitstate.Unpack:
		return w.unpack(ctx, p)
	case unitstate.Run:
		return w.runHook(ctx, p, step.Hook)
	case unitstate.RunTask:
		return w.runTask(ctx, p, step.Task)
	case unitstate.Reboot:
		return w.reboot(ctx, p)
	case unitstate.Finish:
		return w.finish(ctx, p)
	}
	return errors.NotImplementedf("step %q", step.Kind)
}

// awaitEcho waits for the assignment to show an accepted call, so that other news does not have it sent again.
func (w *Worker) awaitEcho(ctx context.Context, p pass, shown func(domain.Unit) bool) error {
	deadline := w.config.Clock.Now().Add(echoTimeout)
	for known := true; known && !shown(p.Unit) && w.config.Clock.Now().Before(deadline); p, known = w.look() {
		if err := loop.Pause(ctx, w.config.Clock, deadline.Sub(w.config.Clock.Now()), p.changed); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) setAside(ctx context.Context) error {
	kept, err := w.files.SetAside()
	if err != nil {
		return errors.Annotate(err, "setting aside the files of an earlier unit of this name")
	}
	if kept != "" {
		w.config.Logger.WarnContext(ctx, "found the files of an earlier unit of this name, and set them aside", "kept-in", kept)
	}
	w.record = unitstate.Record{}
	return nil
}

func (w *Worker) begin(ctx context.Context, p pass) error {
	if p.Unit.Incarnation != "" && w.record.Number == 0 {
		w.config.Logger.WarnContext(ctx, "this machine has lost the unit's files; installing it afresh")
	}
	request := &musterv1.BeginUnitRequest{Unit: string(w.config.Unit), Incarnation: string(w.record.Incarnation), Replaces: string(p.Unit.Incarnation)}
	if _, err := loop.Call(ctx, callTimeout, w.config.API.BeginUnit, request); err != nil {
		return errors.Annotate(err, "taking the unit on")
	}
	return w.awaitEcho(ctx, p, func(unit domain.Unit) bool { return unit.Incarnation == w.record.Incarnation })
}

// commit sends the record's commit, and waits to see it in the assignment. If its
// changes are refused, the record gets another, and the refusal is returned.
func (w *Worker) commit(ctx context.Context, p pass) (refusal, err error) {
	encoded, err := storedjson.Marshal(w.record.Commit)
	if err != nil {
		return nil, err
	}
	// Writes to many relations can pass the size that the controllers read at all, and that failure is no refusal.
	if err = domain.CheckUnitChangeSize(encoded); err == nil {
		_, err = loop.Call(ctx, callTimeout, w.config.API.CommitHook, &musterv1.CommitHookRequest{Commit: encoded})
	}
	if isRefusal(err) && w.record.CanBeRefused() {
		w.config.Logger.ErrorContext(ctx, "the controllers refused the changes", "error", messageOf(err))
		return err, w.save(w.record.Refused(w.now(p), messageOf(err)))
	}
	if err != nil {
		return nil, errors.Annotate(err, "committing what the last hook did")
	}
	return nil, w.awaitEcho(ctx, p, func(unit domain.Unit) bool { return unit.LastHook >= w.record.Committed })
}

func (w *Worker) unpack(ctx context.Context, p pass) error {
	archive, err := w.download(ctx, p)
	if err != nil || p.outdated() {
		return errors.Annotatef(err, "downloading %s", p.Unit.Charm)
	}
	if err := w.takeFolderTurn(ctx); err != nil {
		return err
	}
	defer w.config.Host.Folders.Release()
	if p.outdated() {
		return nil
	}
	if w.record.Files.Stamp != "" {
		if err := w.save(w.record.Unpacking()); err != nil {
			return err
		}
	}
	if err = unitfiles.MakeOpenDir(w.files.Charm()); err == nil {
		err = charmfile.Unpack(archive, w.files.Charm(), w.files.Manifest())
	}
	if err != nil {
		w.config.Host.DropDamagedArchive(p.Unit.Charm.SHA256)
		return errors.Annotatef(err, "unpacking %s", p.Unit.Charm)
	}
	w.config.Logger.InfoContext(ctx, "unpacked the charm", "charm", p.Unit.Charm.String())
	return w.save(w.record.Unpacked(w.now(p)))
}

func (w *Worker) takeFolderTurn(ctx context.Context) error {
	doing, _ := w.doing.Get()
	w.doing.Set(doing + ": waiting for other units' files to be written")
	defer w.doing.Set(doing)
	select {
	case w.config.Host.Folders <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// download gives up if the unit is given another charm or begins to be removed, so that neither waits for it.
func (w *Worker) download(ctx context.Context, p pass) (archive string, err error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		for latest, known := p, true; !known || latest.Goal.Charm == p.Goal.Charm && latest.Goal.Dying == p.Goal.Dying; latest, known = w.look() {
			select {
			case <-latest.changed:
			case <-ctx.Done():
				return
			}
		}
	})
	return w.config.Host.Archive(ctx, p.Unit.Charm.SHA256)
}

// reboot keeps the machine lock, so that the reboot cuts no hook short.
func (w *Worker) reboot(ctx context.Context, p pass) error {
	if !w.lockMachine(ctx, p) {
		return nil
	}
	if w.config.Host.OwnsHost {
		w.config.Logger.InfoContext(ctx, "rebooting, as the charm asked")
	} else {
		w.config.Logger.InfoContext(ctx, "the charm asked for a reboot; restarting the agent instead, as it shares its host")
	}
	err := w.config.Host.Reboot(ctx)
	if err == nil && loop.Pause(ctx, w.config.Clock, rebootTimeout, nil) == nil {
		err = errors.Errorf("the machine has not rebooted within %s of the request", rebootTimeout)
	}
	if !errors.Is(err, agentconfig.ErrRestart) {
		w.config.Host.Lock.Release()
	}
	return err
}

func (w *Worker) finish(ctx context.Context, p pass) error {
	if !w.record.Exists() {
		if err := w.setAside(ctx); err != nil {
			return err
		}
	}
	if p.Unit.DestroyStorage {
		if err := w.files.DestroyStorage(ctx, w.record, w.config.Logger); err != nil {
			return errors.Annotate(err, "deleting the unit's storage")
		}
	} else {
		for id, folder := range w.record.Storage {
			w.config.Logger.InfoContext(ctx, "kept the unit's storage", "storage", id, "folder", folder.Path)
		}
	}
	if err := w.deleteFiles(ctx); err != nil {
		return errors.Annotate(err, "deleting the unit's files")
	}
	w.record = unitstate.Record{}
	// The machine may be released as soon as the unit has gone.
	logging.Flush(ctx, w.config.Logger)
	_, err := loop.Call(ctx, callTimeout, w.config.API.FinishUnit, &musterv1.FinishUnitRequest{Unit: string(w.config.Unit)})
	if err != nil && !errors.Is(err, errors.NotFound) {
		return errors.Annotate(err, "telling the controllers that the unit has gone")
	}
	return w.awaitEcho(ctx, p, func(domain.Unit) bool { return false })
}

// deleteFiles sets the unit's folder aside instead if a filesystem is mounted in it, so that the removal still ends.
func (w *Worker) deleteFiles(ctx context.Context) error {
	if err := w.takeFolderTurn(ctx); err != nil {
		return err
	}
	defer w.config.Host.Folders.Release()
	refusal := w.files.Delete()
	if !errors.Is(refusal, unitfiles.ErrMounted) {
		return refusal
	}
	kept, err := w.files.SetAside()
	if err == nil {
		w.config.Logger.WarnContext(ctx, "kept the unit's files", "kept-in", kept, "reason", refusal)
	}
	return err
}
