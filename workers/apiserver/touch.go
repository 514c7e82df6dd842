package apiserver

import (
	"context"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// touchGrace lets watches outlast an ordinary election.
	touchGrace = 3 * time.Second
	// A fleet's streams end in cohorts, over at most longestShedding. With their
	// return, that must fit in the time that the leader gives them to regroup.
	cohorts         = 50
	longestShedding = 10 * time.Second
)

// touch ends watches while the replica is out of touch with the leader, since
// they would then show nothing of what changes.
//
// To end a fleet's at once would take the cores just when an election needs them,
// and the agents' return would take them again. Those whose turn has not come by
// the time there is a leader stay attached.
type touch struct {
	users  notify.Value[struct{}]
	agents [cohorts]notify.Value[struct{}]
}

// lostForUser returns a channel that closes when a user's watch is to end.
func (t *touch) lostForUser() <-chan struct{} {
	_, lost := t.users.Get()
	return lost
}

// lostForAgent returns a channel that closes when an agent is to try elsewhere.
func (t *touch) lostForAgent() <-chan struct{} {
	_, lost := t.agents[rand.N(cohorts)].Get()
	return lost
}

func (t *touch) keep(ctx context.Context, clk clock.Clock, leader func() (domain.MemberID, <-chan struct{}), attached func() int) {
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
		if !stillLostAfter(touchGrace) {
			continue
		}
		t.users.Set(struct{}{})
		step := min(presence.ReturnWindow(attached()), longestShedding) / cohorts
		for i := 0; i < cohorts && stillLostAfter(step); i++ {
			t.agents[i].Set(struct{}{})
		}
	}
}

func errLostTouch() error {
	return connect.NewError(connect.CodeUnavailable, errors.New("this controller is out of touch with the leader"))
}
