package replica

import (
	"context"
	"sync"
)

// MajorityAgrees puts a question to every voter, and reports whether more than
// half of them say yes before ctx ends. One that cannot answer counts as a no.
func MajorityAgrees[Question any](ctx context.Context, r *Replica, method Method[Question, bool], question Question) bool {
	voters := r.members().Voters()
	answers := make(chan bool, len(voters))
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, voter := range voters {
		asking.Go(func() {
			yes, err := Call(ctx, r, voter, method, question)
			answers <- yes && err == nil
		})
	}
	agreed := 0
	for range voters {
		if <-answers {
			agreed++
		}
		if 2*agreed > len(voters) {
			return true
		}
	}
	return false
}
