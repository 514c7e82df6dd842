package live

import (
	"cmp"
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const (
	// linger is how often an entry looks whether any page still shows it.
	linger = 30 * time.Second
	// longestBackoff is the longest time between the tries of a read that keeps failing.
	longestBackoff = 8 * time.Second
	// After a read, an entry rests for restFactor times what that took, up to longestRest.
	// So a large fleet that keeps changing does not keep a controller busy.
	restFactor, longestRest = 3, 700 * time.Millisecond
)

// News is the messages that have concerned a query since it was last read.
type News []*musterv1.WatchChangesResponse

// Query is something that a page shows, and how to keep it current.
type Query[T any] struct {
	// key is the same for queries that have the same answer.
	key string
	// read must leave the previous answer as it is, since pages may be showing it.
	read func(ctx context.Context, conn *command.Conn, previous T, news News) (T, error)
	schedule
}

// schedule says when a query is read again.
type schedule struct {
	// concerns is asked about each message that does not say "everything". Nil means that none concerns it.
	concerns func(*musterv1.WatchChangesResponse) bool
	// every, if set, is the longest time between reads, for an answer that changes unannounced.
	every time.Duration
	// rest is the shortest time between reads, unless the user asks.
	rest time.Duration
	// slow means that a page is drawn without waiting for the first answer.
	slow bool
}

// Answer is the latest that is known of a query.
type Answer[T any] struct {
	// Value is kept through a failure, and dropped at a refusal.
	Value T
	// At is when Value was read, and zero if there is none.
	At time.Time
	// Err is why the last read failed.
	Err error
	// Reading means that the first read, or one that the user asked for, is under way.
	Reading bool
}

// Known reports whether there is a value.
func (a Answer[T]) Known() bool { return !a.At.IsZero() }

// behind says why the value may be out of date, if there is one and it may.
func (a Answer[T]) behind() error {
	if !a.Known() {
		return nil
	}
	if value, says := any(a.Value).(interface{ GetStale() *musterv1.Staleness }); says && a.Err == nil && value.GetStale() != nil {
		return apierror.New(apierror.Unavailable, "%s", cmp.Or(value.GetStale().GetReason(), "no quorum"))
	}
	return a.Err
}

// lasting reports whether a failure would recur until the cluster changes, which the stream would say.
func lasting(err error) bool {
	return apierror.IsAny(err, errors.NotFound, errors.NotValid, errors.Forbidden, errors.Unauthorized, errors.NotImplemented)
}

// entry is a query that is being kept current.
type entry struct {
	schedule
	// answer holds an Answer of the query's type.
	answer  any
	news    News
	viewers map[*Viewer]struct{}
	// changed says that there is news, and asked that the user wants a read now.
	changed, asked notify.Signal
}

func (e *entry) hear(news *musterv1.WatchChangesResponse) {
	if !news.GetEverything() && (e.concerns == nil || !e.concerns(news)) {
		return
	}
	if len(e.news) == 0 || !e.news[0].GetEverything() {
		e.news = append(e.news, news)
	}
	if news.GetEverything() {
		e.news = News{news}
	}
	e.changed.Notify()
}

func (e *entry) publish(answer any) {
	e.answer = answer
	for viewer := range e.viewers {
		viewer.changed.Notify()
	}
}

// start adds an entry for a query. The caller holds the site's lock.
func start[T any](s *Site, query Query[T]) *entry {
	e := &entry{
		schedule: query.schedule, answer: Answer[T]{Reading: true}, news: News{{Everything: true}},
		viewers: map[*Viewer]struct{}{}, changed: notify.NewSignal(), asked: notify.NewSignal(),
	}
	s.entries[query.key] = e
	if s.lifetime.Err() == nil {
		s.running.Go(func() { keep(s, query, e) })
	}
	return e
}

// keep reads a query whenever it is due, until no page shows it.
func keep[T any](s *Site, query Query[T], e *entry) {
	var answer Answer[T]
	// backoff doubles with each read in a row that brings no current answer.
	var backoff time.Duration
	for due := true; due; {
		s.mu.Lock()
		news := e.news
		e.news = nil
		s.mu.Unlock()

		began := s.clock.Now()
		value, err := query.read(s.lifetime, s.conn, answer.Value, news)
		rest, every := max(e.rest, min(restFactor*s.clock.Now().Sub(began), longestRest)), e.every
		answer = answer.after(value, err, began)
		failure := cmp.Or(err, answer.behind())
		if failure == nil {
			backoff = 0
		} else {
			backoff = min(max(2*backoff, retryPause), max(longestBackoff, e.rest))
			// News cuts the backoff short, but not for a query that is too costly to follow the news.
			rest = max(retryPause, min(e.rest, backoff))
			if every > 0 || !lasting(failure) {
				every = backoff
			}
		}

		s.mu.Lock()
		if failure != nil {
			// What the news named is still unread.
			e.news = News{{Everything: true}}
		}
		e.publish(answer)
		s.mu.Unlock()
		due = s.awaitTurn(query.key, e, rest, every)
	}
}

// after returns the answer that follows a read.
func (a Answer[T]) after(value T, err error, at time.Time) Answer[T] {
	switch {
	case err == nil:
		return Answer[T]{Value: value, At: at}
	case !lasting(err):
		return Answer[T]{Value: a.Value, At: a.At, Err: err}
	default:
		return Answer[T]{Err: err}
	}
}

// awaitTurn returns true when an entry is to be read again, and false once it has been dropped.
// rest and every are as in a schedule.
func (s *Site) awaitTurn(key string, e *entry, rest, every time.Duration) bool {
	timer := s.clock.NewTimer(cmp.Or(every, linger))
	defer timer.Stop()
	rested := s.clock.Now().Add(rest)
	for due := false; !due; {
		select {
		case <-e.asked:
			return true
		case <-e.changed:
			s.mu.Lock()
			due = len(e.news) > 0
			s.mu.Unlock()
		case <-timer.Chan():
			if s.dropIfUnseen(key, e) {
				return false
			}
			due = every > 0
			timer.Reset(linger)
		case <-s.lifetime.Done():
			return false
		}
	}
	return loop.Pause(s.lifetime, s.clock, rested.Sub(s.clock.Now()), e.asked) == nil && !s.dropIfUnseen(key, e)
}

func (s *Site) dropIfUnseen(key string, e *entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(e.viewers) == 0 {
		delete(s.entries, key)
	}
	return len(e.viewers) == 0
}
