package execrelay

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/core/domain"
)

// probeTimeout is how long an agent has to show that it is alive.
const probeTimeout = 5 * time.Second

// Probe reports whether an agent process still reads its stream on a controller.
// It offers a ticket on that stream alone, which an agent of any release tries
// to take. There is no request behind it.
func (r *Exchange) Probe(ctx context.Context, member domain.MemberID, machine domain.MachineKey, run string) bool {
	ctx, wake := context.WithTimeout(ctx, probeTimeout)
	defer wake()
	offer := message{Machine: machine, Ticket: ticketID(rand.Text()), Run: run}
	w := &waiter{request: offer, probe: true, wake: wake}
	r.mu.Lock()
	r.waiting[offer.Ticket] = w
	r.mu.Unlock()

	if attached, _ := peer.Call(ctx, r.config.Replica.Peers(), member, offerMethod, offer); attached {
		<-ctx.Done()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.waiting, offer.Ticket)
	return !w.taken.IsZero()
}
