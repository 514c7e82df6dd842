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
	markCompared := sync.OnceFunc(func() { close(l.compared) })
	for l.ctx.Err() == nil {
		newRows := l.watchForNewRows()
		comparison, err := r.comparer.compare(l.ctx, markCompared)
		if groups := comparison.Groups(); len(groups) > 1 {
			r.config.Logger.Error("the replicas hold different rows", "index", comparison.Index, "groups", fmt.Sprint(groups))
		} else if err != nil && l.ctx.Err() == nil {
			r.config.Logger.Warn("could not compare the replicas", "error", err)
		}
		if err == nil {
			l.disputed.Store(comparison.Disputes(l.Member(), latestMembership(r.raft).Voters()))
		}
		markCompared()
		newRows.await(min(max(compareSpacing*time.Duration(r.comparer.digestTime.Load()), shortestComparePause), longestComparePause))
	}
}

var errRowsInDispute = errors.New("the controllers' replicas may differ, and nothing is released until a majority agrees; see muster doctor")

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
	return errRowsInDispute
}

// CheckLeadersRows is CheckRows on whichever controller leads.
func (r *Replica) CheckLeadersRows(ctx context.Context) error {
	report, err := peer.CallLeader(ctx, r.peers, healthMethod, struct{}{})
	if err == nil && report.RowsInDispute {
		return errRowsInDispute
	}
	return err
}

// newRowsWatch waits for rows that have never been compared: those of a member
// that has joined or restarted, or all of them once the format is one in
// which an outvoted replica stops.
type newRowsWatch struct {
	*Leadership
	caughtUp     map[domain.MemberID]bool
	haltedBefore bool
}

func (l *Leadership) watchForNewRows() *newRowsWatch {
	w := &newRowsWatch{Leadership: l}
	w.refresh()
	return w
}

// refresh reports whether there are new rows since it was last called.
func (w *newRowsWatch) refresh() (found bool) {
	caughtUp := map[domain.MemberID]bool{}
	for member, health := range w.Health(latestMembership(w.replica.raft)) {
		caughtUp[member] = health.CaughtUp
		found = found || health.CaughtUp && !w.caughtUp[member]
	}
	halts, _ := w.replica.comparer.haltsOutvoted(w.ctx)
	found = found || halts && !w.haltedBefore
	w.caughtUp, w.haltedBefore = caughtUp, halts
	return found
}

func (w *newRowsWatch) await(limit time.Duration) {
	settings := w.Store().Watch(store.Settings())
	defer settings.Close()
	timer := w.replica.config.Clock.NewTimer(limit)
	defer timer.Stop()
	for changed := w.HealthChanged(); !w.refresh(); changed = w.HealthChanged() {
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
