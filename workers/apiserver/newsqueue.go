package apiserver

import (
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	// newsPerCore is a second's worth. It allows for each agent answering with a write.
	newsPerCore = 100
	newsBurst   = 200
)

// newNewsQueue paces the changes of assignment that a controller sends. One
// command can change a whole fleet's, and agents that all acted on that at once
// would keep raft's heartbeats from the cores.
func newNewsQueue(cores int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(newsPerCore*cores), newsBurst)
}

// place is one agent's place in the queue.
type place struct {
	queue *rate.Limiter
	// turn is zero while the agent is not waiting.
	turn time.Time
}

// next says whether to send an assignment now, or else how long to wait before
// looking again. Whatever changes meanwhile goes out in the same turn.
func (p *place) next(now time.Time, sent, assignment *musterv1.AttachResponse) (due bool, wait time.Duration) {
	changed := !proto.Equal(assignment, sent)
	// The first word is paced by the handshakes, and the cluster depends on its controllers.
	if changed && sent != nil && sent.GetController() == nil && assignment.GetController() == nil {
		if p.turn.IsZero() {
			p.turn = now.Add(p.queue.ReserveN(now, 1).DelayFrom(now))
		}
		if p.turn.After(now) {
			return false, p.turn.Sub(now)
		}
	}
	p.turn = time.Time{}
	return changed, 0
}
