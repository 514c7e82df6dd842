package replica

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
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
		if err == nil {
			l.disputed.Store(comparison.Disputes(l.Member(), r.members().Voters()))
		}
		release()
		news.await(min(max(compareSpacing*time.Duration(r.digestTime.Load()), shortestComparePause), longestComparePause))
	}
}

var errUnsettled = errors.New("the controllers' replicas may differ, and nothing is released until a majority agrees; see muster doctor")

// CheckRows fails unless this leader's rows have been compared, and are not in
// dispute. Nothing that cannot be undone may rest on them until then.
func (l *Leadership) CheckRows() error {
	select {
	case <-l.compared:
		if !l.disputed.Load() {
			return nil
		}
	default:
	}
	return errUnsettled
}

// CheckLeadersRows is CheckRows on whichever controller leads.
func (r *Replica) CheckLeadersRows(ctx context.Context) error {
	report, err := peer.CallLeader(ctx, r.peers, healthMethod, struct{}{})
	if err == nil && report.Unsettled {
		return errUnsettled
	}
	return err
}

// newRowsWatch waits for rows that have never been compared: those of a member
// that has joined or restarted, or all of them once verdicts bind.
type newRowsWatch struct {
	*Leadership
	caughtUp   map[domain.MemberID]bool
	wasBinding bool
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
	binding, _ := w.replica.verdictsBind(w.ctx)
	found = found || binding && !w.wasBinding
	w.caughtUp, w.wasBinding = caughtUp, binding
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
