// Package live keeps the answers that the dashboard's open pages show up to date.
//
// Every read of the cluster writes a barrier to its log, so nothing is polled. One stream says
// what has changed, and only the answers that this touches are read again. All pages share each
// answer, and one that no page shows is soon dropped.
package live

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const (
	// longestSilence is how long the stream may say nothing. It speaks every second.
	longestSilence = 4 * time.Second
	// longestOpening is how long its first message may take. While other controllers
	// hang, one takes more than longestSilence to find that it has no quorum.
	longestOpening = 20 * time.Second
	// retryPause separates the tries while there is no stream.
	retryPause = time.Second
	// refusalPause separates them while it is refused. Each has every answer read again.
	refusalPause = 10 * time.Second
)

var errSilent = apierror.New(errors.Timeout, "no controller has answered for %s", longestSilence)

// LinkState says whether the dashboard hears of changes.
type LinkState string

// The states of a Link.
const (
	// Connecting follows the start, and the end of a stream, until a controller has answered or none can.
	Connecting LinkState = "connecting"
	Live       LinkState = "live"
	// NoQuorum means that answers come from one controller's replica.
	NoQuorum LinkState = "no-quorum"
	Lost     LinkState = "lost"
	// Refused means that the controllers will not give this client a stream.
	Refused LinkState = "refused"
)

// Link is the state of the stream.
type Link struct {
	State LinkState
	// Reason is empty while it is Connecting or Live.
	Reason string
	// Heard is when the last stream last spoke. It is zero while there is a stream, or if there has been none.
	Heard time.Time
}

// Site is one cluster, as one user sees it.
type Site struct {
	conn  *command.Conn
	clock clock.Clock
	link  notify.Value[Link]

	// lifetime ends with Close.
	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	// mu guards changes to link, the entries, and all that is in them and in the viewers.
	mu      sync.Mutex
	entries map[string]*entry
}

// Open begins to follow a cluster. The caller must close the site.
func Open(ctx context.Context, conn *command.Conn, clk clock.Clock) *Site {
	s := &Site{conn: conn, clock: clk, entries: map[string]*entry{}}
	s.lifetime, s.stop = context.WithCancel(ctx)
	s.link.Set(Link{State: Connecting})
	s.running.Go(func() { s.follow(s.receive) })
	return s
}

// Close returns once every call has ended.
func (s *Site) Close() {
	// With the lock, no entry is started after this.
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
}

// Link returns the stream's state, and a channel that closes when it changes.
func (s *Site) Link() (Link, <-chan struct{}) { return s.link.Get() }

// source holds one stream until it ends, and passes on each message.
type source func(ctx context.Context, hear func(*musterv1.WatchChangesResponse)) error

func (s *Site) follow(stream source) {
	var heard time.Time
	for s.lifetime.Err() == nil {
		began, pause := s.clock.Now(), retryPause
		last, err := s.watch(stream)
		if !last.IsZero() {
			heard = last
			s.setLink(Link{State: Connecting, Heard: heard})
		} else {
			s.setLink(Link{State: stateAfter(err), Reason: command.Message(err), Heard: heard})
			// Reads may still be answered, if only from one replica, and nothing else would prompt them.
			s.announce(&musterv1.WatchChangesResponse{Everything: true})
			if stateAfter(err) == Refused {
				pause = refusalPause
			}
		}
		_ = loop.Pause(s.lifetime, s.clock, pause-s.clock.Now().Sub(began), nil)
	}
}

func stateAfter(failure error) LinkState {
	switch {
	case api.IsNoQuorum(failure):
		return NoQuorum
	case lasting(failure):
		return Refused
	default:
		return Lost
	}
}

// watch holds one stream until it ends or falls silent, and returns when that last spoke.
func (s *Site) watch(stream source) (heard time.Time, _ error) {
	ctx, end := context.WithCancelCause(s.lifetime)
	defer end(nil)
	silence := s.clock.AfterFunc(longestOpening, func() { end(errSilent) })
	defer silence.Stop()
	slowOpening := s.clock.AfterFunc(longestSilence, s.reportSlowOpening)
	defer slowOpening.Stop()
	err := stream(ctx, func(news *musterv1.WatchChangesResponse) {
		if heard.IsZero() {
			slowOpening.Stop()
			s.setLink(Link{State: Live})
		}
		s.announce(news)
		heard = s.clock.Now()
		silence.Reset(longestSilence)
	})
	if ctx.Err() != nil {
		return heard, context.Cause(ctx)
	}
	return heard, err
}

// receive is the controllers' source.
func (s *Site) receive(ctx context.Context, hear func(*musterv1.WatchChangesResponse)) error {
	stream, err := s.conn.Changes().WatchChanges(ctx, &musterv1.WatchChangesRequest{})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for stream.Receive() {
		hear(stream.Msg())
		// A rotation of the CA must not wait all day for this client. If this fails, the next message tries again.
		_ = s.conn.ConfirmAuthority(ctx)
	}
	return cmp.Or(stream.Err(), apierror.New(apierror.Unavailable, "the controller ended the stream of changes"))
}

func (s *Site) setLink(link Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link.Set(link)
}

// reportSlowOpening has the pages say that they are stale, unless they already give a reason.
func (s *Site) reportSlowOpening() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if link, _ := s.link.Get(); link.State == Connecting {
		s.link.Set(Link{State: Lost, Reason: command.Message(errSilent), Heard: link.Heard})
	}
}

func (s *Site) announce(news *musterv1.WatchChangesResponse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		e.hear(news)
	}
}
