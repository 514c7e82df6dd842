package uniter

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/hookrun"
)

// A relation of n units brings each of them n hooks for every round of writes. This file keeps those cheap.

// lockTurn is how long a unit may go on starting relation hooks without giving up the machine lock. Each turn
// costs one more write of the record. It is kept short enough to hold up other units no more than one ordinary hook does.
const lockTurn = 200 * time.Millisecond

// lacks reports whether a hook is a relation's, and the charm has no program for it.
func (w *Worker) lacks(hook domain.Hook) bool {
	return hook.Relation.Endpoint != "" && hookrun.Lacks(w.files.Charm(), hook)
}

// passOver counts a hook that the charm lacks as done. Unless that brings a commit
// it is not saved, since passing over the hook again after a crash does no harm.
func (w *Worker) passOver(ctx context.Context, p pass, hook domain.Hook) error {
	view := w.now(p)
	done := w.record.BeginHook(view, hook).End(view, unitstate.Outcome{Ending: unitstate.Succeeded})
	w.config.Logger.DebugContext(ctx, "ran a hook", append(describe(hook), slog.Bool("missing", true))...)
	if done.Commit != nil {
		return w.save(done)
	}
	w.record = done
	return nil
}

// following returns the relation hook, if there is one, that can begin as soon as another hook has ended.
// One write of the record then serves as the end of the one and the beginning of the other.
func (w *Worker) following(ctx context.Context, ended unitstate.Record, locked time.Time) (pass, domain.Hook, bool) {
	if held := w.config.Clock.Now().Sub(locked); ended.Commit != nil || held < 0 || held >= lockTurn || ctx.Err() != nil {
		return pass{}, domain.Hook{}, false
	}
	p, known := w.look()
	if !known {
		return pass{}, domain.Hook{}, false
	}
	step := unitstate.Next(ended, w.now(p))
	return p, step.Hook, step.Kind == unitstate.Run && step.Hook.Relation.Endpoint != "" && !w.lacks(step.Hook)
}

// describe names a hook in the log.
func describe(hook domain.Hook) []any {
	attributes := []any{slog.String("hook", hook.Name())}
	if event := hook.Relation; event.Endpoint != "" {
		attributes = append(attributes, slog.Int("relation", int(event.ID)), slog.String("remote", cmp.Or(string(event.RemoteUnit), string(event.RemoteApplication))))
	}
	return attributes
}
