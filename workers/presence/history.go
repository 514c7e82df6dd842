package presence

import (
	"context"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// historyTimeout is how long a new leader waits for the log stores.
	historyTimeout = 3 * time.Second
	historyPause   = 50 * time.Millisecond
)

// loadHistory starts the table from what the controllers' log stores hold. It opens
// the table once a majority of the voters have answered, since the last leader
// may be frozen.
func (t *term) loadHistory(ctx context.Context) error {
	open := sync.OnceFunc(func() { close(t.loaded) })
	defer open()
	controllers, err := store.Read(ctx, t.leader.Store(), store.Reader.Controllers)
	if err != nil {
		return err
	}
	running, err := store.Read(ctx, t.leader.Store(), store.Reader.Running)
	if err != nil {
		return err
	}
	t.with(func(table *presence.Table, _ time.Time) { table.Expect(running) })

	voters := controllers.Membership.Voters()
	asking, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	answered := 0
	for answer := range peer.AskAll(asking, voters, t.readStore) {
		if answer.Err != nil {
			// Only the end of the time makes readStore give up.
			return nil
		}
		t.with(func(table *presence.Table, _ time.Time) { table.Load(answer.Value) })
		// A new generation begins with one member, whose log store is empty.
		recovered, alone := controllers.Cluster.Generation > 1, len(controllers.Membership.Members) == 1
		if recovered && alone && len(answer.Value) == 0 {
			return t.beginGeneration(ctx, controllers.Cluster)
		}
		if answered++; 2*answered > len(voters) {
			open()
		}
	}
	return nil
}

// readStore keeps asking, since after a restart a log store may open later than its replica.
func (t *term) readStore(ctx context.Context, member domain.MemberID) ([]presence.Change, error) {
	for {
		latest, err := peer.Call(ctx, t.Replica.Peers(), member, logstore.LatestMethod, struct{}{})
		if err == nil || loop.Pause(ctx, t.Clock, historyPause, nil) != nil {
			return latest, err
		}
	}
}

func (t *term) beginGeneration(ctx context.Context, cluster domain.Cluster) error {
	return t.leader.Store().View(ctx, func(r store.Reader) error {
		running, err := r.Running()
		if err != nil {
			return err
		}
		var inherited, formerControllers []domain.MachineKey
		for _, key := range running {
			snapshots, err := r.StatusSnapshots(key)
			if err != nil {
				return err
			}
			before, after := around(snapshots, cluster.Regenerated)
			if before.Started() && after.Controller == nil {
				if inherited = append(inherited, key); before.Controller != nil {
					formerControllers = append(formerControllers, key)
				}
			}
		}
		t.with(func(table *presence.Table, _ time.Time) { table.BeginGeneration(inherited, formerControllers) })
		return nil
	})
}

// around returns a machine as it was just before a time, and as it is now. The
// first is zero if the machine did not exist then.
func around(snapshots []store.StatusSnapshot, at time.Time) (before, now domain.Machine) {
	for _, snapshot := range snapshots {
		// A snapshot's time is kept to the microsecond.
		if now = *snapshot.Machine; snapshot.At.Before(at.Truncate(time.Microsecond)) {
			before = now
		}
	}
	return before, now
}
