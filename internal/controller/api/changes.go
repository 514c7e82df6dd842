package api

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/clock"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/changefeed"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// changePace is the pause between two looks, and so the least between two messages.
	changePace = 200 * time.Millisecond
	// changeHeartbeat is the silence after which an empty message shows that the stream is alive.
	changeHeartbeat = time.Second
)

// ChangeService tells clients what to read again.
type ChangeService struct {
	Store   *store.Store
	Leader  changefeed.Leader
	Fence   *fence.Fence
	Contact *admission.LeaderContact
	Clock   clock.Clock
}

func (s *ChangeService) WatchChanges(ctx context.Context, _ *musterv1.WatchChangesRequest, stream *connect.ServerStream[musterv1.WatchChangesResponse]) error {
	lostContact := s.Contact.LostForUser()
	feed := changefeed.Open(changefeed.Config{
		Store: s.Store, Leader: s.Leader, Notice: s.Fence.Notice, Clock: s.Clock,
		User: func(r store.Reader) (domain.User, error) { return CheckUserIn(r, CallerOf(ctx).Identity) },
	})
	defer feed.Close()
	var sent time.Time
	for {
		message, err := feed.Next(ctx)
		if err != nil {
			return err
		}
		if proto.Size(message) > 0 || s.Clock.Now().Sub(sent) >= changeHeartbeat {
			if err := stream.Send(message); err != nil {
				return err
			}
			sent = s.Clock.Now()
		}
		if err := loop.Pause(ctx, s.Clock, changePace, lostContact); err != nil {
			return err
		}
		select {
		case <-lostContact:
			return admission.ErrLostContact
		default:
		}
	}
}
