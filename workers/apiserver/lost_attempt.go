package apiserver

import (
	"context"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// recordLostAttempt lets in the agent of a held machine whose attempt is newer
// than the state that the cluster was recovered or restored from. For any other
// agent it does nothing. The replica must be up to date.
func (s *server) recordLostAttempt(ctx context.Context, agent pki.Identity) error {
	awaited, err := store.Read(ctx, s.store, func(r store.Reader) (bool, error) {
		cluster, err := r.Cluster()
		if err != nil || agent.Generation >= cluster.Generation {
			return false, err
		}
		return r.AwaitsLostAttempt(agent.Machine, agent.Claim)
	})
	if !awaited || err != nil {
		return err
	}
	_, err = store.Do(ctx, s.Replica, store.RecordLostAttempt{Machine: agent.Machine, Claim: agent.Claim})
	if domain.IsRefusal(err) {
		// Another of the agent's calls came first, or an operator did, or an
		// upgrade has yet to end. The records say whether the agent is admitted.
		return nil
	}
	return err
}
