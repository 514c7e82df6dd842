package execrelay

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	offerInterval = time.Second
	// askTimeout bounds a call to a controller that may be frozen.
	askTimeout = 2 * time.Second
	// An agent has about as long to take a request as to carry it out, within these bounds.
	// The longer lets it find another controller after losing one.
	leastPatience, mostPatience = 10 * time.Second, time.Minute
	// answerGrace allows for the same, once the request has been carried out.
	answerGrace = 30 * time.Second
)

// Unanswered is the error for a request that was given up on.
type Unanswered struct {
	// Taken means that the agent may have done some or all of it.
	Taken  bool
	Reason string
}

func (u *Unanswered) Error() string { return u.Reason }

// waiter is a request whose caller waits here. The relay's lock guards it.
type waiter struct {
	request message
	// probe means that there is nothing to do: taking the ticket is the answer.
	probe  bool
	wake   func()
	taken  time.Time
	answer *musterv1.AnswerErrandRequest
}

// Run has a machine's agent, if it is on that system, carry out a request that takes
// at most limit. It fails with [Unanswered] if the agent is down or silent.
func (r *Exchange) Run(
	ctx context.Context, machine domain.MachineKey, on System, request *musterv1.TakeErrandResponse, limit time.Duration,
) (*musterv1.AnswerErrandRequest, error) {
	body, err := proto.Marshal(request)
	if err != nil {
		return nil, err
	}
	waiting, wake := context.WithCancel(ctx)
	defer wake()
	w := &waiter{request: message{Machine: machine, System: on, Ticket: ticketID(rand.Text()), Body: body}, wake: wake}
	r.mu.Lock()
	r.waiting[w.request.Ticket] = w
	r.mu.Unlock()

	offer, began := message{Machine: machine, Ticket: w.request.Ticket}, r.config.Clock.Now()
	for {
		down := !r.offer(waiting, offer) && r.absent(waiting, machine)
		if !down {
			_ = loop.Pause(waiting, r.config.Clock, offerInterval, nil) // What ended it is seen below.
		}
		r.mu.Lock()
		answer, err := w.answer, ctx.Err()
		if err == nil {
			err = giveUp(progress{now: r.config.Clock.Now(), began: began, taken: w.taken, limit: limit, down: down})
		}
		// Under the same lock, so that a request reported as not taken can never be taken later.
		if answer != nil || err != nil {
			delete(r.waiting, offer.Ticket)
		}
		r.mu.Unlock()
		if answer != nil {
			return answer, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// progress is how an unanswered request stands.
type progress struct {
	now, began time.Time
	// taken is zero until the agent takes the request.
	taken time.Time
	limit time.Duration
	down  bool
}

// giveUp returns why to wait no longer, or nil.
func giveUp(p progress) error {
	taken, patience := !p.taken.IsZero(), min(max(p.limit, leastPatience), mostPatience)
	switch {
	case p.down && taken:
		return &Unanswered{Taken: true, Reason: "the machine went down before it answered"}
	case p.down:
		return &Unanswered{Reason: "the machine is down"}
	case taken && p.now.Sub(p.taken) > p.limit+answerGrace:
		return &Unanswered{Taken: true, Reason: fmt.Sprintf("its agent did not answer within %s", p.limit+answerGrace)}
	case !taken && p.now.Sub(p.began) > patience:
		return &Unanswered{Reason: fmt.Sprintf("its agent did not respond within %s, and may be down", patience)}
	default:
		return nil
	}
}

// offer goes to every controller, since one may hold a stream that the agent
// has given up. It reports whether any holds one.
func (r *Exchange) offer(ctx context.Context, offer message) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	membership, err := store.Read(ctx, r.config.Replica.Store(), store.Reader.Membership)
	if err != nil {
		return false
	}
	attached := false
	for answer := range peer.AskAll(ctx, membership.IDs(), offerMethod.With(r.config.Replica.Peers(), offer)) {
		if answer.Value {
			attached = true
		} else if answer.Err != nil && ctx.Err() == nil {
			r.config.Logger.DebugContext(ctx, "could not offer an exec request", "member", answer.Member, "error", answer.Err)
		}
	}
	return attached
}

// absent reports whether the machine is down, and not to be waited for.
func (r *Exchange) absent(ctx context.Context, machine domain.MachineKey) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	snapshot, err := r.config.Presence.Snapshot(ctx, machine.Model, []domain.MachineID{machine.ID})
	return err == nil && snapshot.Of(machine.ID) == presence.Absent
}
