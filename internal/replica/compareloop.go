package replica

import (
	"fmt"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/store"
)

// The leader spaces its comparisons by what they cost, so that they take a
// thousandth of a core in a large fleet.
const (
	compareSpacing       = 1000
	shortestComparePause = 15 * time.Second
	longestComparePause  = 10 * time.Minute
)

// keepComparing compares the replicas for as long as the term lasts.
func (l *Leadership) keepComparing() {
	r := l.replica
	release := sync.OnceFunc(func() { close(l.compared) })
	for l.ctx.Err() == nil {
		news := l.watchForNewRows()
		comparison, err := r.compare(l.ctx, release)
		if groups := comparison.Groups(); len(groups) > 1 {
			r.config.Logger.Error("the replicas hold different rows", "index", comparison.Index, "groups", fmt.Sprint(groups))
		} else if err != nil && l.ctx.Err() == nil {
			r.config.Logger.Warn("could not compare the replicas", "error", err)
		}
		release()
		news.await(min(max(compareSpacing*time.Duration(r.digestTime.Load()), shortestComparePause), longestComparePause))
	}
}

// newRowsWatch waits for rows that have never been compared: those of a member
// that has joined or restarted, or all of them once the format has been raised.
type newRowsWatch struct {
	*Leadership
	caughtUp     map[domain.MemberID]bool
	wasComparing bool
}

func (l *Leadership) watchForNewRows() *newRowsWatch {
	w := &newRowsWatch{Leadership: l}
	w.look()
	return w
}

// look reports whether there are new rows since the last look.
func (w *newRowsWatch) look() (found bool) {
	caughtUp := map[domain.MemberID]bool{}
	for member, health := range w.Health(w.replica.members()) {
		caughtUp[member] = health.CaughtUp
		found = found || health.CaughtUp && !w.caughtUp[member]
	}
	comparing, _ := w.replica.comparesRows(w.ctx)
	found = found || comparing && !w.wasComparing
	w.caughtUp, w.wasComparing = caughtUp, comparing
	return found
}

func (w *newRowsWatch) await(limit time.Duration) {
	settings := w.Store().Watch(store.Settings())
	defer settings.Close()
	timer := w.replica.config.Clock.NewTimer(limit)
	defer timer.Stop()
	for changed := w.HealthChanged(); !w.look(); changed = w.HealthChanged() {
		select {
		case <-changed:
		case <-settings.Changed():
		case <-timer.Chan():
			return
		case <-w.ctx.Done():
			return
		}
	}
}
