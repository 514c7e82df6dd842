package replica

import "github.com/muster-ha/muster/internal/core/domain"

// Position returns how far this replica has come, without blocking.
func (r *Replica) Position() domain.LogPosition {
	applied, _ := r.store.Applied()
	return domain.LogPosition{Term: r.raft.CurrentTerm(), Last: r.raft.LastIndex(), Committed: r.raft.CommitIndex(), Applied: applied}
}
