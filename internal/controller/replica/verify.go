package replica

import (
	"context"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file proves a term, and brings a replica up to date, with no entry in the
// log. Release 0.1.0 answers neither call, so they are for what needs format 2.

const (
	// termMethod asks whether a member has yet to enter any term after the given one.
	termMethod peer.Method[uint64, bool] = "/muster.peer/Term"
	// verifiedIndexMethod is readIndexMethod without a barrier.
	verifiedIndexMethod peer.Method[struct{}, uint64] = "/muster.peer/VerifiedIndex"
)

func (r *Replica) serveVerification() {
	peer.Serve(r.peers, termMethod, func(_ context.Context, _ domain.MemberID, term uint64) (bool, error) {
		return r.raft.CurrentTerm() <= term, nil
	})
	peer.Serve(r.peers, verifiedIndexMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (uint64, error) {
		leadership, _ := r.Leadership()
		if leadership == nil {
			return encodeNotLeader[uint64](0, errNotLeader)
		}
		err := leadership.Verify(ctx)
		// A write is acknowledged only after its leader has applied it.
		index, _ := r.store.Applied()
		return index, err
	})
}

// Verify proves that no later leader had been elected when it was called, and writes
// nothing. Concurrent callers share one round of questions to the voters.
func (l *Leadership) Verify(ctx context.Context) error {
	_, err := l.verify(ctx)
	return err
}

// askVoters relies on this: a member saves a term before it votes in it, and any
// majority that elects the next leader has a member in any majority of this one's voters.
func (l *Leadership) askVoters() (struct{}, error) {
	ctx, cancel := context.WithTimeout(l.ctx, l.replica.config.quorumTimeout())
	defer cancel()
	agreed := MajorityAgrees(ctx, l.replica, termMethod, l.term)
	err := l.check()
	if err == nil && !agreed {
		err = errNotLeader
	}
	return struct{}{}, err
}

// CatchUp is Sync with no entry in the log, for calls that may come while the cluster is idle.
func (r *Replica) CatchUp(ctx context.Context) error {
	_, err := r.sharedCatchUp(ctx)
	return err
}

func (r *Replica) catchUpOnce() (struct{}, error) { return r.syncWith(verifiedIndexMethod) }
