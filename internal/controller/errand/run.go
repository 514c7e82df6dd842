package errand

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
	// An agent has about as long to take an errand as to do it, within these.
	// The longer lets it find another controller after losing one.
	leastPatience, mostPatience = 10 * time.Second, time.Minute
	// answerGrace allows for the same, once the errand is done.
	answerGrace = 30 * time.Second
)

// Unanswered is the error for an errand that was given up on.
type Unanswered struct {
	// Taken means that the agent may have done some or all of it.
	Taken  bool
	Reason string
}

func (u *Unanswered) Error() string { return u.Reason }

// waiter is an errand that is held here. The exchange's lock guards it.
type waiter struct {
	errand parcel
	// probe means that there is nothing to do: taking the ticket is the answer.
	probe  bool
	wake   func()
	taken  time.Time
	answer *musterv1.AnswerErrandRequest
}

// Run has a machine's agent do an errand that takes at most limit. It fails
// with [Unanswered] if the agent is down or silent.
func (e *Exchange) Run(ctx context.Context, machine domain.MachineKey, errand *musterv1.TakeErrandResponse, limit time.Duration) (*musterv1.AnswerErrandRequest, error) {
	body, err := proto.Marshal(errand)
	if err != nil {
		return nil, err
	}
	waiting, wake := context.WithCancel(ctx)
	defer wake()
	w := &waiter{errand: parcel{Machine: machine, Ticket: ticketID(rand.Text()), Body: body}, wake: wake}
	e.mu.Lock()
	e.waiting[w.errand.Ticket] = w
	e.mu.Unlock()

	offer, began := parcel{Machine: machine, Ticket: w.errand.Ticket}, e.config.Clock.Now()
	for {
		down := !e.offer(waiting, offer) && e.absent(waiting, machine)
		if !down {
			_ = loop.Pause(waiting, e.config.Clock, offerInterval, nil) // What ended it is seen below.
		}
		e.mu.Lock()
		answer, err := w.answer, ctx.Err()
		if err == nil {
			err = giveUp(sight{now: e.config.Clock.Now(), began: began, taken: w.taken, limit: limit, down: down})
		}
		// Under the same lock, so that an errand said not to be taken never is.
		if answer != nil || err != nil {
			delete(e.waiting, offer.Ticket)
		}
		e.mu.Unlock()
		if answer != nil {
			return answer, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// sight is how an unanswered errand stands.
type sight struct {
	now, began time.Time
	// taken is zero until the agent takes the errand.
	taken time.Time
	limit time.Duration
	down  bool
}

// giveUp returns why to wait no longer, or nil.
func giveUp(s sight) error {
	taken, patience := !s.taken.IsZero(), min(max(s.limit, leastPatience), mostPatience)
	switch {
	case s.down && taken:
		return &Unanswered{Taken: true, Reason: "the machine went down before it answered"}
	case s.down:
		return &Unanswered{Reason: "the machine is down"}
	case taken && s.now.Sub(s.taken) > s.limit+answerGrace:
		return &Unanswered{Taken: true, Reason: fmt.Sprintf("its agent did not answer within %s", s.limit+answerGrace)}
	case !taken && s.now.Sub(s.began) > patience:
		return &Unanswered{Reason: fmt.Sprintf("its agent did not respond within %s, and may be down", patience)}
	default:
		return nil
	}
}

// offer goes to every controller, since one may hold a stream that the agent
// has given up. It reports whether any holds one.
func (e *Exchange) offer(ctx context.Context, offer parcel) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	membership, err := store.Read(ctx, e.config.Replica.Store(), store.Reader.Membership)
	if err != nil {
		return false
	}
	attached := false
	for answer := range peer.AskAll(ctx, membership.IDs(), offerMethod.With(e.config.Replica.Peers(), offer)) {
		if answer.Value {
			attached = true
		} else if answer.Err != nil && ctx.Err() == nil {
			e.config.Logger.DebugContext(ctx, "could not offer an errand", "member", answer.Member, "error", answer.Err)
		}
	}
	return attached
}

// absent reports whether the machine is down, and not to be waited for.
func (e *Exchange) absent(ctx context.Context, machine domain.MachineKey) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	roll, err := e.config.Presence.Roll(ctx, machine.Model, []domain.MachineID{machine.ID})
	return err == nil && roll.Of(machine.ID) == presence.Absent
}
