package apiserver

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// An agent that hears of its removal erases itself. One replica's word is not enough
// for that, since its rows may be wrong and not yet have been compared with the others'.

const (
	removedMethod replica.Method[removedQuestion, bool] = "/muster.peer/Removed"

	confirmRemovalTimeout = 10 * time.Second
)

type removedQuestion struct {
	Claim      plugins.Claim `json:"claim"`
	Generation uint64        `json:"generation"`
}

// serveRemovals tells other controllers whether this one holds an agent to be removed.
func (s *server) serveRemovals() (stop func()) {
	return replica.Serve(s.Replica, removedMethod, func(ctx context.Context, _ domain.MemberID, question removedQuestion) (bool, error) {
		if err := s.Replica.Sync(ctx); err != nil {
			return false, err
		}
		return store.Read(ctx, s.store, func(r store.Reader) (bool, error) {
			return agentRemoved(r, pki.Identity{Claim: question.Claim, Generation: question.Generation})
		})
	})
}

// confirmRemoval fails unless a majority of the voters hold an agent to be removed.
func (s *server) confirmRemoval(ctx context.Context, agent pki.Identity) error {
	ctx, cancel := context.WithTimeout(ctx, confirmRemovalTimeout)
	defer cancel()
	if !replica.MajorityAgrees(ctx, s.Replica, removedMethod, removedQuestion{Claim: agent.Claim, Generation: agent.Generation}) {
		return connect.NewError(connect.CodeUnavailable, errors.New("this controller holds the machine to be removed, but a majority has not confirmed that"))
	}
	return nil
}
