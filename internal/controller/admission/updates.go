package admission

import (
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	// updatesPerCore is the rate for each second. It allows for each agent answering with a write.
	updatesPerCore = 100
	updateBurst    = 200
)

// UpdatePacer paces the changes of assignment that a controller sends. One command
// can change a whole fleet's assignments, and agents that all acted on that at once
// would keep raft's heartbeats from the cores.
type UpdatePacer struct{ queue *rate.Limiter }

// NewUpdatePacer returns the pacer for a controller with so many cores.
func NewUpdatePacer(cores int) UpdatePacer {
	return UpdatePacer{rate.NewLimiter(rate.Limit(updatesPerCore*cores), updateBurst)}
}

// Stream returns the pacing for one agent's stream.
func (p UpdatePacer) Stream() PacedStream { return PacedStream{queue: p.queue} }

// PacedStream is one agent's place in an UpdatePacer's queue.
type PacedStream struct {
	queue *rate.Limiter
	// turn is zero while the agent is not waiting.
	turn time.Time
}

// Next says whether to send an assignment now, or else how long to wait before
// looking again. Whatever changes meanwhile goes out in the same turn.
func (p *PacedStream) Next(now time.Time, sent, assignment *musterv1.AttachResponse) (due bool, wait time.Duration) {
	changed := !proto.Equal(assignment, sent)
	// The first assignment is paced by the handshakes, and the cluster depends on its controllers.
	exempt := sent == nil || sent.GetController() != nil || assignment.GetController() != nil
	if changed && !exempt {
		wait = p.Wait(now)
		return wait == 0, wait
	}
	p.turn = time.Time{}
	return changed, 0
}

// Wait joins the queue, unless the stream is in it, and returns how long it is until
// the stream's turn. If that is 0, the turn has come and is used up.
func (p *PacedStream) Wait(now time.Time) time.Duration {
	if p.turn.IsZero() {
		p.turn = now.Add(p.queue.ReserveN(now, 1).DelayFrom(now))
	}
	if p.turn.After(now) {
		return p.turn.Sub(now)
	}
	p.turn = time.Time{}
	return 0
}
