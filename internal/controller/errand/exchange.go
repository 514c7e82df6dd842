// Package errand carries an operator's request to one machine's agent, and
// the answer back, through whichever controllers the two are connected to.
//
// The controller where the caller waits holds the errand, in memory. It has
// every controller offer the errand's ticket on the agent's stream, again and
// again, until it is answered. The agent takes the errand with the ticket, so
// one that was frozen meanwhile does nothing that nobody waits for any more.
package errand

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	offerMethod  peer.Method[parcel, bool]   = "/muster.peer/OfferErrand"
	takeMethod   peer.Method[parcel, parcel] = "/muster.peer/TakeErrand"
	answerMethod peer.Method[parcel, bool]   = "/muster.peer/AnswerErrand"

	relayTimeout = 10 * time.Second
	// inboxSize need not be large: an offer that does not fit is made again.
	inboxSize = 4
)

type ticketID string

// parcel is what controllers tell each other of an errand.
type parcel struct {
	Machine domain.MachineKey `json:"machine"`
	Ticket  ticketID          `json:"ticket"`
	// Run, if set, keeps an offer to the streams of one agent process.
	Run string `json:"run,omitempty"`
	// Body is the errand or its answer, in protobuf.
	Body []byte `json:"body,omitempty"`
}

// Presence says which agents are attached to some controller.
type Presence interface {
	Roll(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Roll, error)
}

// Config is what an Exchange needs.
type Config struct {
	Replica  *replica.Replica
	Presence Presence
	Clock    clock.Clock
	Logger   *slog.Logger
}

// Exchange is one controller's part.
type Exchange struct {
	config Config

	mu      sync.Mutex
	inboxes map[domain.MachineKey][]inbox
	waiting map[ticketID]*waiter
}

// NewExchange returns an exchange that is of use once it serves.
func NewExchange(config Config) *Exchange {
	return &Exchange{config: config, inboxes: map[domain.MachineKey][]inbox{}, waiting: map[ticketID]*waiter{}}
}

// Serve answers the other controllers, until stop is called.
func (e *Exchange) Serve() (stop func()) {
	stopOffers := peer.Serve(e.config.Replica.Peers(), offerMethod, e.onOffer)
	stopTakes := peer.Serve(e.config.Replica.Peers(), takeMethod, e.onTake)
	stopAnswers := peer.Serve(e.config.Replica.Peers(), answerMethod, e.onAnswer)
	return func() {
		stopOffers()
		stopTakes()
		stopAnswers()
	}
}

// inbox belongs to one stream. A machine may have several for a while, of which
// any may be one that its agent has given up.
type inbox struct {
	run     string
	tickets chan *musterv1.Ticket
}

// Inbox yields the tickets to send on a stream, until leave is called. run names
// the agent process that opened the stream.
func (e *Exchange) Inbox(agent domain.MachineKey, run string) (tickets <-chan *musterv1.Ticket, leave func()) {
	own := inbox{run: run, tickets: make(chan *musterv1.Ticket, inboxSize)}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inboxes[agent] = append(e.inboxes[agent], own)
	return own.tickets, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.inboxes[agent] = slices.DeleteFunc(e.inboxes[agent], func(other inbox) bool { return other == own })
		if len(e.inboxes[agent]) == 0 {
			delete(e.inboxes, agent)
		}
	}
}

func (e *Exchange) onOffer(_ context.Context, holder domain.MemberID, offer parcel) (attached bool, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, inbox := range e.inboxes[offer.Machine] {
		if offer.Run != "" && offer.Run != inbox.run {
			continue
		}
		attached = true
		select {
		case inbox.tickets <- &musterv1.Ticket{Holder: string(holder), Id: string(offer.Ticket)}:
		default:
		}
	}
	return attached, nil
}

// onTake returns an empty parcel if no such errand waits for the machine.
func (e *Exchange) onTake(_ context.Context, _ domain.MemberID, request parcel) (parcel, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.waiting[request.Ticket]
	if w == nil || w.errand.Machine != request.Machine {
		return parcel{}, nil
	}
	if w.probe {
		w.taken = e.config.Clock.Now()
		w.wake()
		return parcel{}, nil
	}
	if w.taken.IsZero() {
		w.taken = e.config.Clock.Now()
	}
	return w.errand, nil
}

func (e *Exchange) onAnswer(_ context.Context, _ domain.MemberID, reply parcel) (wanted bool, _ error) {
	answer := &musterv1.AnswerErrandRequest{}
	if err := proto.Unmarshal(reply.Body, answer); err != nil {
		return false, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.waiting[reply.Ticket]
	if w == nil || w.errand.Machine != reply.Machine {
		return false, nil
	}
	w.answer = answer
	w.wake()
	return true, nil
}

// Take fetches for an agent the errand that a ticket names.
func (e *Exchange) Take(ctx context.Context, agent domain.MachineKey, ticket *musterv1.Ticket) (*musterv1.TakeErrandResponse, error) {
	held, err := relay(ctx, e, takeMethod, agent, ticket, nil)
	if err != nil {
		return nil, err
	}
	if held.Ticket == "" {
		return nil, errNobodyWaits()
	}
	errand := &musterv1.TakeErrandResponse{}
	return errand, proto.Unmarshal(held.Body, errand)
}

// Answer brings an agent's answer to the caller who waits for it.
func (e *Exchange) Answer(ctx context.Context, agent domain.MachineKey, answer *musterv1.AnswerErrandRequest) error {
	body, err := proto.Marshal(answer)
	if err != nil {
		return err
	}
	wanted, err := relay(ctx, e, answerMethod, agent, answer.GetTicket(), body)
	if err == nil && !wanted {
		return errNobodyWaits()
	}
	return err
}

func errNobodyWaits() error {
	return domain.Conflictf("nobody waits on such an errand for this machine")
}

// relay calls a ticket's holder. A failure is a refusal, so that the agent does
// not go round the controllers: a holder that lives will offer the ticket again.
func relay[Response any](ctx context.Context, e *Exchange, method peer.Method[parcel, Response],
	agent domain.MachineKey, ticket *musterv1.Ticket, body []byte,
) (response Response, _ error) {
	holder, err := domain.ParseMemberID(ticket.GetHolder())
	if err != nil {
		return response, err
	}
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	response, err = peer.Call(ctx, e.config.Replica.Peers(), holder, method, parcel{Machine: agent, Ticket: ticketID(ticket.GetId()), Body: body})
	if err != nil {
		return response, domain.Conflictf("the controller that holds the errand did not answer: %v", err)
	}
	return response, nil
}
