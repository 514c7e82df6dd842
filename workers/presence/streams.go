package presence

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

// stream is an agent's stream on this controller, from its request until it ends.
type stream struct {
	request presence.Claim
	// admitted is zero until the leader has let it in.
	admitted time.Time
	// verdict gets one value.
	verdict    chan presence.Verdict
	decided    bool
	superseded chan struct{}
}

// streams are all of this controller's. An agent's overlap when it reconnects.
type streams struct {
	clock clock.Clock
	// changed rings when there is something to report.
	changed notify.Signal

	mu      sync.Mutex
	byAgent map[domain.MachineKey][]*stream
	// unsent are the agents whose streams have changed since the last report.
	unsent map[domain.MachineKey]struct{}
}

func newStreams(clk clock.Clock) *streams {
	return &streams{clock: clk, changed: notify.NewSignal(), byAgent: map[domain.MachineKey][]*stream{}, unsent: map[domain.MachineKey]struct{}{}}
}

func (s *streams) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byAgent)
}

// open sends a request with the next report, and waits for the verdict.
func (s *streams) open(ctx context.Context, request presence.Claim) (presence.Admission, error) {
	if err := ctx.Err(); err != nil {
		return presence.Admission{}, err
	}
	superseded := make(chan struct{})
	own := &stream{request: request, verdict: make(chan presence.Verdict, 1), superseded: superseded}
	s.edit(request.Machine, func(open []*stream) []*stream { return append(open, own) })
	detach := func() {
		s.edit(request.Machine, func(open []*stream) []*stream {
			return slices.DeleteFunc(open, func(other *stream) bool { return other == own })
		})
	}
	select {
	case verdict := <-own.verdict:
		if verdict.Decision == presence.Admit {
			return presence.Admission{Verdict: verdict, Superseded: superseded, Detach: detach}, nil
		}
		detach()
		return presence.Admission{Verdict: verdict}, nil
	case <-ctx.Done():
		detach()
		return presence.Admission{}, ctx.Err()
	}
}

func (s *streams) edit(agent domain.MachineKey, change func([]*stream) []*stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAgent[agent] = change(s.byAgent[agent]); len(s.byAgent[agent]) == 0 {
		delete(s.byAgent, agent)
	}
	s.unsent[agent] = struct{}{}
	s.changed.Notify()
}

// gather fills a report in, and returns the stream of each of its requests.
func (s *streams) gather(report presence.Report) (_ presence.Report, requesters []*stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, agents := s.clock.Now(), maps.Keys(s.unsent)
	if report.Whole {
		agents = maps.Keys(s.byAgent)
	}
	for agent := range agents {
		if len(s.byAgent[agent]) == 0 {
			report.Down = append(report.Down, agent)
			continue
		}
		report.Up = append(report.Up, agent)
		for _, open := range s.byAgent[agent] {
			switch {
			case !open.decided:
				report.Requests, requesters = append(report.Requests, open.request), append(requesters, open)
			case !open.admitted.IsZero():
				told := open.request.Stream()
				told.Age = now.Sub(open.admitted)
				report.Streams = append(report.Streams, told)
			}
		}
	}
	s.unsent = map[domain.MachineKey]struct{}{}
	return report, requesters
}

// settle carries out the leader's reply, which is zero if there was none.
func (s *streams) settle(requesters []*stream, reply presence.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ended := range reply.Superseded {
		for _, open := range s.byAgent[ended.Machine] {
			if open.request.Process.Run == ended.Run && !open.admitted.IsZero() && open.superseded != nil {
				close(open.superseded)
				open.superseded = nil
			}
		}
	}
	for i, requester := range requesters {
		verdict := verdictOn(requester.request, i, reply)
		if requester.decided = true; verdict.Decision == presence.Admit {
			requester.admitted = s.clock.Now()
		}
		requester.verdict <- verdict
	}
}

// verdictOn lets an agent in if the leader has not judged its request, unless it
// is a known duplicate. A later leader settles between any two that got in.
func verdictOn(request presence.Claim, index int, reply presence.Reply) presence.Verdict {
	switch {
	case index < len(reply.Verdicts):
		return reply.Verdicts[index]
	case request.Process.Refused:
		return presence.Verdict{Decision: presence.Refuse}
	default:
		return presence.Verdict{Decision: presence.Admit}
	}
}
