package replica

import (
	"context"

	"github.com/muster-ha/muster/internal/controller/peer"
)

// MajorityAgrees puts a question to every voter, and reports whether more than
// half of them say yes before ctx ends. One that cannot answer counts as a no.
func MajorityAgrees[Question any](ctx context.Context, r *Replica, method peer.Method[Question, bool], question Question) bool {
	voters := r.members().Voters()
	agreed := 0
	for answer := range peer.AskAll(ctx, voters, method.With(r.peers, question)) {
		if answer.Err == nil && answer.Value {
			agreed++
		}
		if 2*agreed > len(voters) {
			return true
		}
	}
	return false
}
