// Package changefeed works out which of the API's answers may have changed for one user.
//
// The replica's journal says which records have changed, and the leader which agents and
// controllers. Where that is too coarse, a feed compares what it reads with what it read
// before. While nothing changes, it reads nothing and makes one small call to the leader for each look.
package changefeed

import (
	"context"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// askTimeout is short enough that a stream does not seem dead during an election.
	askTimeout = 1500 * time.Millisecond
	// patience is how long the leader may not answer, or the replica stay behind it,
	// before silence would wrongly tell the user that nothing has changed.
	patience = 5 * time.Second
)

var errBehind = apierror.New(apierror.Unavailable, "this controller has fallen behind the leader")

// Leader says what has changed outside the log.
type Leader interface {
	News(ctx context.Context, after presence.Cursor) (presence.News, error)
}

// Config is what a feed needs. All of it must be set.
type Config struct {
	// Store is this controller's replica.
	Store *store.Store
	// Leader is asked once for each look.
	Leader Leader
	// User returns whom the feed is for, or an error if they may no longer call.
	User func(store.Reader) (domain.User, error)
	// Notice returns the fence's notice.
	Notice func() string
	// Clock times how long the leader has been out of reach.
	Clock clock.Clock
}

// Feed follows the cluster for one user. It is not safe for concurrent use.
type Feed struct {
	config  Config
	journal *store.Journal

	cursor presence.Cursor
	// heard is when the leader last answered.
	heard time.Time
	// awaited is an entry that the leader had applied at awaitedSince.
	awaited      uint64
	awaitedSince time.Time

	// The rest is what the user was last told of.
	notice  string
	members map[domain.MemberID]standing
	shared  shared
	counts  map[domain.ModelUUID]counts
}

// Open starts a feed. The caller must close it.
func Open(config Config) *Feed { return &Feed{config: config, journal: config.Store.Journal()} }

// Close ends the feed.
func (f *Feed) Close() { f.journal.Close() }

// Next returns what has changed since it was last called, which the first time is
// everything. It does not wait for a change. After an error the feed is of no more use.
func (f *Feed) Next(ctx context.Context) (*musterv1.WatchChangesResponse, error) {
	news, err := f.askLeader(ctx)
	if err != nil {
		return nil, err
	}
	changes, notice := f.journal.Take(), f.config.Notice()
	// A new leader has a new table of agents.
	changes.Replaced = changes.Replaced || news.Cursor.Term != f.cursor.Term || notice != f.notice
	f.cursor, f.notice = news.Cursor, notice
	for _, machine := range news.Machines {
		changes.AddMachine(machine)
	}
	healthChanged := news.Health != nil && f.noteHealth(news.Health)
	if !changes.Replaced && !changes.Shared && !changes.Nodes && !changes.AuditPruned && !healthChanged && len(changes.Models) == 0 {
		return &musterv1.WatchChangesResponse{}, nil
	}
	return store.Read(ctx, f.config.Store, func(r store.Reader) (*musterv1.WatchChangesResponse, error) {
		return f.describe(r, changes, healthChanged)
	})
}

// askLeader returns no news, and no error, while the leader has only just stopped answering.
func (f *Feed) askLeader(ctx context.Context) (presence.News, error) {
	news, err := loop.Call(ctx, askTimeout, f.config.Leader.News, f.cursor)
	now := f.config.Clock.Now()
	switch {
	case ctx.Err() != nil:
		return news, ctx.Err()
	case errors.Is(err, presence.ErrNoNews):
		return news, err
	case err != nil && now.Sub(f.heard) > patience:
		return news, admission.ErrLostContact
	case err != nil:
		return presence.News{Cursor: f.cursor}, nil
	}
	f.heard = now
	if applied, _ := f.config.Store.Applied(); applied >= f.awaited {
		f.awaited, f.awaitedSince = news.Applied, now
	} else if now.Sub(f.awaitedSince) > patience {
		return news, errBehind
	}
	return news, nil
}
