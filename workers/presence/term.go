package presence

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// logStoreTimeout bounds how long a log store can hold up a status.
	logStoreTimeout = time.Second
	pruneEvery      = time.Minute
)

// term is the table for one term of leading.
type term struct {
	Config
	leader *replica.Leadership
	// id tells this term's cursors from those of any other.
	id string
	// loaded closes once the table has what earlier leaders found.
	loaded chan struct{}
	// recording is held while changes are on their way to the log stores.
	recording sync.Mutex

	mu    sync.Mutex
	table *presence.Table
}

// followTerms keeps a table whenever this controller leads, until ctx ends.
func (w *Worker) followTerms(ctx context.Context) {
	for ctx.Err() == nil {
		leader, changed := w.config.Replica.Leadership()
		var keeping sync.WaitGroup
		inTerm, cancel := context.WithCancel(ctx)
		if leader != nil {
			t := &term{Config: w.config, leader: leader, id: rand.Text(), loaded: make(chan struct{}), table: presence.NewTable(w.config.Clock.Now())}
			w.term.Set(t)
			keeping.Go(func() { t.keep(inTerm) })
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		cancel()
		w.term.Set(nil)
		keeping.Wait()
	}
}

// currentTerm fails if this controller does not lead.
func (w *Worker) currentTerm(ctx context.Context) (*term, error) {
	for {
		t, changed := w.term.Get()
		switch leader, lost := w.config.Replica.Leadership(); {
		case leader == nil:
			return nil, errors.New("this controller does not lead")
		case t != nil && t.leader == leader:
			return t, nil
		default:
			select {
			case <-changed:
			case <-lost:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
}

func (t *term) with(use func(*presence.Table, time.Time)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	use(t.table, t.Clock.Now())
}

func (t *term) keep(ctx context.Context) {
	if err := t.loadHistory(ctx); err != nil && ctx.Err() == nil {
		t.Logger.WarnContext(ctx, "cannot tell which agents were down before this controller led", "error", err)
	}
	for loop.Pause(ctx, t.Clock, pruneEvery, nil) == nil {
		if running, err := store.Read(ctx, t.leader.Store(), store.Reader.Running); err == nil {
			t.with(func(table *presence.Table, now time.Time) { table.Prune(now, running...) })
		}
	}
}

func (t *term) answer(from domain.MemberID, report presence.Report) (reply presence.Reply) {
	t.with(func(table *presence.Table, now time.Time) { reply = table.Answer(from, report, now) })
	return reply
}

func (t *term) snapshot(ctx context.Context, request snapshotRequest) (snapshot presence.Snapshot, _ error) {
	select {
	case <-t.loaded:
	case <-ctx.Done():
		return snapshot, ctx.Err()
	}
	controllers, err := store.Read(ctx, t.leader.Store(), store.Reader.Controllers)
	if err != nil {
		return snapshot, err
	}
	members := t.leader.Health(controllers.Membership)
	var reachable []domain.MemberID
	for member, health := range members {
		if health.Reachable {
			reachable = append(reachable, member)
		}
	}
	t.with(func(table *presence.Table, now time.Time) {
		table.SetControllers(silence(controllers, members), now)
		snapshot = table.Snapshot(request.Model, request.IDs, now)
	})
	t.record(context.WithoutCancel(ctx), reachable)
	return snapshot, nil
}

// news records nothing: it only names agents, and the snapshot that shows them does.
func (t *term) news(ctx context.Context, after presence.Cursor) (*presence.News, error) {
	controllers, err := store.Read(ctx, t.leader.Store(), store.Reader.Controllers)
	if err != nil {
		return nil, err
	}
	news := &presence.News{Cursor: presence.Cursor{Term: t.id}, Health: t.leader.Health(controllers.Membership)}
	news.Applied, _ = t.leader.Store().Applied()
	t.with(func(table *presence.Table, now time.Time) {
		table.SetControllers(silence(controllers, news.Health), now)
		if news.Cursor.Version = table.Sweep(now); after.Term == t.id {
			news.Machines = table.ChangedAfter(after.Version)
		}
	})
	return news, nil
}

// silence says of each machine that is a member of raft whether it is to be shown as down.
func silence(controllers domain.Controllers, members map[domain.MemberID]domain.Health) map[domain.MachineKey]bool {
	silent := map[domain.MachineKey]bool{}
	for member, health := range members {
		if machine, found := controllers.ByMember(member); found {
			silent[machine.Key] = presence.Silent(health)
		}
	}
	return silent
}

// record sends the table's changes to the log stores before anyone is told of
// them, so that the next leader does not take back what this one has said. The
// presence-recorder makes up for a store that misses some.
func (t *term) record(ctx context.Context, members []domain.MemberID) {
	t.recording.Lock()
	defer t.recording.Unlock()
	var changes []presence.Change
	t.with(func(table *presence.Table, _ time.Time) { changes = table.TakeChanges() })
	if len(changes) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, logStoreTimeout)
	defer cancel()
	// The agent of a removed machine hangs up too, and that is no outage.
	_ = t.leader.Store().View(ctx, func(r store.Reader) error {
		changes = slices.DeleteFunc(changes, func(change presence.Change) bool {
			machine, err := r.Machine(change.Machine)
			return err != nil || !machine.Started() || machine.Life == domain.Dead
		})
		return nil
	})
	if len(changes) > 0 {
		_, _ = peer.AskAll(ctx, members, logstore.RecordChangesMethod.With(t.Replica.Peers(), changes)).Collect()
	}
}
