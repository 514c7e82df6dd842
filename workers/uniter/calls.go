package uniter

import (
	"context"
	stderrors "errors"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	callTimeout = 30 * time.Second
	// confirmationLife is how long a yes may be used, from when it was asked. The
	// controllers promise 35 seconds from then, and a charm is promised 30.
	confirmationLife = 4 * time.Second
)

var (
	callBackoff = backoff.Policy{First: 100 * time.Millisecond, Limit: 5 * time.Second}

	errLeadUnconfirmed = errors.New("the controllers have not confirmed that the unit leads")
)

// isRefusal reports whether the controllers have answered no, so that asking again is of no use.
func isRefusal(err error) bool {
	return apierror.IsAny(err, errors.NotValid, errors.NotFound, errors.Forbidden, apierror.Conflict)
}

// messageOf returns what a controller said, without the code.
func messageOf(err error) string {
	if answer, ok := stderrors.AsType[*connect.Error](err); ok {
		return answer.Message()
	}
	return err.Error()
}

// untilAnswered repeats a call until it succeeds or is refused, or the context ends.
func (w *Worker) untilAnswered(ctx context.Context, call func() error) error {
	pauses := callBackoff.Start(w.config.Clock)
	for logged := false; ; logged = true {
		err := call()
		if err == nil || isRefusal(err) || ctx.Err() != nil {
			return err
		}
		if !logged {
			w.config.Logger.WarnContext(ctx, "a hook's call got no answer; trying again", "error", err)
		}
		if loop.Pause(ctx, w.config.Clock, backoff.Jitter(pauses.Next()), nil) != nil {
			return err
		}
	}
}

// ask is untilAnswered for one method of the API. A refusal keeps its kind, and has only the controller's words.
func ask[Request, Reply any](ctx context.Context, w *Worker, method func(context.Context, Request) (Reply, error), request Request) (reply Reply, err error) {
	err = w.untilAnswered(ctx, func() (err error) {
		reply, err = loop.Call(ctx, callTimeout, method, request)
		return err
	})
	return reply, plain(err)
}

func plain(err error) error {
	if answer, ok := stderrors.AsType[*connect.Error](err); ok && isRefusal(err) {
		return answer.Unwrap()
	}
	return err
}

// lead remembers the last yes to whether the unit leads, since most charms ask in every hook.
type lead struct {
	api   musterv1connect.UnitServiceClient
	unit  domain.UnitName
	clock clock.Clock

	mu    sync.Mutex
	epoch uint64
	asked time.Time
}

// confirm reports whether the unit leads in an epoch for the next 30 seconds. It asks at most once.
func (l *lead) confirm(ctx context.Context, epoch uint64) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fresh := func(asked time.Time) bool { return l.clock.Now().Sub(asked) < confirmationLife }
	if l.epoch == epoch && fresh(l.asked) {
		return true, nil
	}
	asked := l.clock.Now()
	reply, err := loop.Call(ctx, confirmationLife, l.api.ConfirmLeader, &musterv1.ConfirmLeaderRequest{Unit: string(l.unit), Epoch: epoch})
	if err != nil || !reply.GetLeader() {
		return false, err
	}
	if !fresh(asked) {
		return false, errors.Timeoutf("confirming the lead")
	}
	l.epoch, l.asked = epoch, asked
	return true, nil
}
