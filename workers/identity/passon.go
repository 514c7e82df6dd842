package identity

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// passOnPatience outlasts a round of calls to controllers that do not answer.
const passOnPatience = 5 * time.Second

// warnOtherControllers has a controller tell the others of a newer generation while
// it is still one of them. Without it they may keep a majority, and take changes.
func (w *Worker) warnOtherControllers(ctx context.Context, own, newer uint64) {
	if err := w.config.Agent.NoteSuperseded(domain.Supersession{Generation: newer}); err != nil {
		w.config.Logger.ErrorContext(ctx, "could not save the news of a newer generation", "error", err)
	}
	giveUp := w.config.Clock.After(passOnPatience)
	for w.config.Agent.Get().Controller != nil {
		known, changed := w.config.Agent.Superseded(own)
		if known.PassedOn {
			return
		}
		select {
		case <-changed:
		case <-giveUp:
			return
		case <-ctx.Done():
			return
		}
	}
}
