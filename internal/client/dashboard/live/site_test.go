package live

import (
	"context"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// follow gives the site a stream that does each of these in turn, and the last from then on.
func (r *rig) follow(streams ...source) {
	r.site.setLink(Link{State: Connecting})
	r.site.running.Go(func() {
		r.site.follow(func(ctx context.Context, hear func(*musterv1.WatchChangesResponse)) error {
			stream := streams[0]
			streams = streams[min(1, len(streams)-1):]
			return stream(ctx, hear)
		})
	})
}

// speaks is a stream that is healthy for a time, and then hangs.
func speaks(seconds int) source {
	return func(ctx context.Context, hear func(*musterv1.WatchChangesResponse)) error {
		for n := 0; n < seconds && ctx.Err() == nil; n++ {
			hear(&musterv1.WatchChangesResponse{Everything: n == 0})
			command.Pause(ctx, time.Second)
		}
		<-ctx.Done()
		return ctx.Err()
	}
}

func failsAfter(delay time.Duration, err error) source {
	return func(ctx context.Context, _ func(*musterv1.WatchChangesResponse)) error {
		command.Pause(ctx, delay)
		return err
	}
}

// stays wants the link in a state now, and unchanged in that for a time.
func (r *rig) stays(state LinkState, length time.Duration) {
	r.Helper()
	for range length / (100 * time.Millisecond) {
		if link, _ := r.site.Link(); link.State != state {
			r.Fatalf("the link is %+v, want %s", link, state)
		}
		r.pass(100 * time.Millisecond)
	}
}

func TestAStreamThatHangsIsReportedAndReplaced(t *testing.T) {
	inBubble(t, byNews, func(r *rig) {
		r.follow(speaks(60), speaks(0), speaks(600))
		r.pass(0)
		r.stays(Live, 59*time.Second+longestSilence)
		r.stays(Connecting, longestSilence)
		r.stays(Lost, longestOpening-longestSilence)
		r.stays(Live, time.Minute)
		r.wantReads(3, 4)
	})
}

func TestASlowRefusalForLackOfQuorumIsHeard(t *testing.T) {
	noQuorum := connect.NewError(connect.CodeUnavailable, errors.New("no quorum"))
	noQuorum.Meta().Set(api.HeaderNoQuorum, "true")
	inBubble(t, byNews, func(r *rig) {
		r.follow(failsAfter(2*longestSilence, noQuorum))
		r.pass(2 * longestSilence)
		r.stays(NoQuorum, time.Minute)
	})
}

func TestARefusedStreamIsSeldomAskedFor(t *testing.T) {
	inBubble(t, byNews, func(r *rig) {
		r.follow(failsAfter(0, apierror.New(errors.NotImplemented, "an older release")))
		r.pass(0)
		r.stays(Refused, 10*refusalPause)
		r.wantReads(11, 12)
	})
}
