package admission

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// contactGrace lets streams outlast an ordinary election.
	contactGrace = 3 * time.Second
	// A fleet's streams end in cohorts, over at most longestShedding. That, and the
	// agents' return, must fit in the time that a new leader waits for them.
	cohorts         = 50
	longestShedding = 10 * time.Second
)

// ErrLostContact ends a stream, and sends its caller to another controller.
var ErrLostContact = apierror.New(apierror.Unavailable, "this controller has lost contact with the leader")

// LeaderContact ends streams while this controller knows of no leader, since they
// would then show nothing of what changes. Its zero value is ready to use.
//
// Ending a fleet's streams at once would take the cores just when an election needs
// them, and the agents' return would take them again. So they end in cohorts, and
// those that have not ended by the time there is a leader stay attached.
type LeaderContact struct {
	users  notify.Value[struct{}]
	agents [cohorts]notify.Value[struct{}]
}

// LostForUser returns a channel that closes when a user's watch is to end.
func (c *LeaderContact) LostForUser() <-chan struct{} {
	_, lost := c.users.Get()
	return lost
}

// LostForAgent returns a channel that closes when an agent is to try elsewhere.
func (c *LeaderContact) LostForAgent() <-chan struct{} {
	_, lost := c.agents[rand.N(cohorts)].Get()
	return lost
}

// Run follows the leader until the context ends. leader returns it, or "", with a channel
// that closes when it changes. attached counts this controller's agents.
func (c *LeaderContact) Run(ctx context.Context, clk clock.Clock, leader func() (domain.MemberID, <-chan struct{}), attached func() int) {
	for ctx.Err() == nil {
		member, changed := leader()
		if member != "" {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			continue
		}
		stillLostAfter := func(wait time.Duration) bool {
			if wait > 0 && loop.Pause(ctx, clk, wait, changed) != nil {
				return false
			}
			select {
			case <-changed:
				return false
			default:
				return true
			}
		}
		if !stillLostAfter(contactGrace) {
			continue
		}
		c.users.Set(struct{}{})
		step := min(presence.ReturnWindow(attached()), longestShedding) / cohorts
		for i := 0; i < cohorts && stillLostAfter(step); i++ {
			c.agents[i].Set(struct{}{})
		}
	}
}
