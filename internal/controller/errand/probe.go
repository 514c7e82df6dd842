package errand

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
// to take. There is no errand behind it.
func (e *Exchange) Probe(ctx context.Context, member domain.MemberID, machine domain.MachineKey, run string) bool {
	ctx, wake := context.WithTimeout(ctx, probeTimeout)
	defer wake()
	offer := parcel{Machine: machine, Ticket: ticketID(rand.Text()), Run: run}
	w := &waiter{errand: offer, probe: true, wake: wake}
	e.mu.Lock()
	e.waiting[offer.Ticket] = w
	e.mu.Unlock()

	if attached, _ := peer.Call(ctx, e.config.Replica.Peers(), member, offerMethod, offer); attached {
		<-ctx.Done()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.waiting, offer.Ticket)
	return !w.taken.IsZero()
}
