// Package execrelay carries an exec request to one machine's agent, and the answer back,
// through whichever controllers the caller and the agent are connected to. A request
// is a command to run, or a report on the agent.
//
// The controller where the caller waits (the holder) keeps the request in memory. It has
// every controller offer the request's ticket on the agent's stream, again and again,
// until it is answered. The agent fetches the request with the ticket, so an agent
// that was frozen meanwhile does nothing that nobody waits for any more.
//
// The .proto files and the paths below call an exec request an "errand". Released
// agents and controllers know it by that name.
package execrelay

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
	"github.com/muster-ha/muster/plugins"
)

const (
	offerMethod  peer.Method[message, bool]    = "/muster.peer/OfferErrand"
	takeMethod   peer.Method[message, message] = "/muster.peer/TakeErrand"
	answerMethod peer.Method[message, bool]    = "/muster.peer/AnswerErrand"

	relayTimeout = 10 * time.Second
	// inboxSize need not be large: an offer that does not fit is made again.
	inboxSize = 4
)

type ticketID string

// message is what controllers send each other about a request.
type message struct {
	Machine domain.MachineKey `json:"machine"`
	Ticket  ticketID          `json:"ticket"`
	// System is the one that a request is for, or that an agent is taking it on.
	System System `json:"system,omitzero"`
	// Run, if set, keeps an offer to the streams of one agent process.
	Run string `json:"run,omitempty"`
	// Body is the request or its answer, in protobuf.
	Body []byte `json:"body,omitempty"`
}

// System is one installation of a machine, in one boot. An empty field matches any, since release 0.1.0 sends neither.
type System struct {
	Claim plugins.Claim `json:"claim,omitempty"`
	Boot  domain.BootID `json:"boot,omitempty"`
}

// Matches reports whether a request for one may be taken on the other.
func (s System) Matches(other System) bool {
	return (s.Claim == "" || other.Claim == "" || s.Claim == other.Claim) && (s.Boot == "" || other.Boot == "" || s.Boot == other.Boot)
}

// Config is what a relay needs.
type Config struct {
	// Replica lists the controllers, and carries the calls to them.
	Replica *replica.Replica
	// Presence says when an agent is down, and not worth waiting for.
	Presence presence.Reader
	// Clock times the offers.
	Clock clock.Clock
	// Logger records the offers that fail.
	Logger *slog.Logger
}

// Exchange is one controller's part in relaying requests.
type Exchange struct {
	config Config

	mu      sync.Mutex
	inboxes map[domain.MachineKey][]inbox
	waiting map[ticketID]*waiter
}

// NewExchange returns a relay, which works only once Serve has been called.
func NewExchange(config Config) *Exchange {
	return &Exchange{config: config, inboxes: map[domain.MachineKey][]inbox{}, waiting: map[ticketID]*waiter{}}
}

// Serve answers the other controllers, until stop is called.
func (r *Exchange) Serve() (stop func()) {
	peers := r.config.Replica.Peers()
	return peer.Together(peer.Serve(peers, offerMethod, r.onOffer), peer.Serve(peers, takeMethod, r.onTake), peer.Serve(peers, answerMethod, r.onAnswer))
}

// inbox belongs to one stream. A machine may have several for a while, of which
// any may be one that its agent has given up.
type inbox struct {
	run     string
	tickets chan *musterv1.Ticket
}

// Inbox yields the tickets to send on a stream, until leave is called. run names
// the agent process that opened the stream.
func (r *Exchange) Inbox(agent domain.MachineKey, run string) (tickets <-chan *musterv1.Ticket, leave func()) {
	own := inbox{run: run, tickets: make(chan *musterv1.Ticket, inboxSize)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inboxes[agent] = append(r.inboxes[agent], own)
	return own.tickets, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.inboxes[agent] = slices.DeleteFunc(r.inboxes[agent], func(other inbox) bool { return other == own })
		if len(r.inboxes[agent]) == 0 {
			delete(r.inboxes, agent)
		}
	}
}

func (r *Exchange) onOffer(_ context.Context, holder domain.MemberID, offer message) (attached bool, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, inbox := range r.inboxes[offer.Machine] {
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

// onTake returns an empty message if no such request waits for the machine.
func (r *Exchange) onTake(_ context.Context, _ domain.MemberID, asked message) (message, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.waiting[asked.Ticket]
	if w == nil || w.request.Machine != asked.Machine || !w.request.System.Matches(asked.System) {
		return message{}, nil
	}
	if w.taken.IsZero() {
		w.taken = r.config.Clock.Now()
	}
	if w.probe {
		w.wake()
		return message{}, nil
	}
	return w.request, nil
}

func (r *Exchange) onAnswer(_ context.Context, _ domain.MemberID, reply message) (wanted bool, _ error) {
	answer := &musterv1.AnswerErrandRequest{}
	if err := proto.Unmarshal(reply.Body, answer); err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.waiting[reply.Ticket]
	if w == nil || w.request.Machine != reply.Machine {
		return false, nil
	}
	w.answer = answer
	w.wake()
	return true, nil
}

// Take fetches for an agent the request that a ticket names.
func (r *Exchange) Take(ctx context.Context, agent domain.MachineKey, on System, ticket *musterv1.Ticket) (*musterv1.TakeErrandResponse, error) {
	found, err := callHolder(ctx, r, takeMethod, ticket, message{Machine: agent, System: on})
	if err != nil {
		return nil, err
	}
	if found.Ticket == "" {
		return nil, errNobodyWaits
	}
	request := &musterv1.TakeErrandResponse{}
	return request, proto.Unmarshal(found.Body, request)
}

// Answer brings an agent's answer to the caller who waits for it.
func (r *Exchange) Answer(ctx context.Context, agent domain.MachineKey, answer *musterv1.AnswerErrandRequest) error {
	body, err := proto.Marshal(answer)
	if err != nil {
		return err
	}
	wanted, err := callHolder(ctx, r, answerMethod, answer.GetTicket(), message{Machine: agent, Body: body})
	if err == nil && !wanted {
		return errNobodyWaits
	}
	return err
}

var errNobodyWaits = domain.Conflictf("nobody is waiting for that exec request on this machine")

// callHolder calls a ticket's holder. A failure is a refusal, so that the agent does
// not go round the controllers: a holder that lives will offer the ticket again.
func callHolder[Response any](ctx context.Context, r *Exchange, method peer.Method[message, Response],
	ticket *musterv1.Ticket, sent message,
) (response Response, _ error) {
	holder, err := domain.ParseMemberID(ticket.GetHolder())
	if err != nil {
		return response, err
	}
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	sent.Ticket = ticketID(ticket.GetId())
	response, err = peer.Call(ctx, r.config.Replica.Peers(), holder, method, sent)
	if err != nil {
		return response, domain.Conflictf("the controller that holds the exec request did not answer: %v", err)
	}
	return response, nil
}
