package logstore

import (
	"context"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
)

// The methods of a controller's store, which its log-keeper serves.
const (
	AppendMethod        peer.Method[Batch, struct{}]             = "/muster.peer/AppendLogs"
	PageMethod          peer.Method[PageQuery, Answer]           = "/muster.peer/PageLogs"
	TailMethod          peer.Method[TailQuery, Answer]           = "/muster.peer/TailLogs"
	RecordChangesMethod peer.Method[[]Change, struct{}]          = "/muster.peer/NotePresence"
	ChangesMethod       peer.Method[domain.MachineKey, []Change] = "/muster.peer/PresenceChanges"
	LatestMethod        peer.Method[struct{}, []Change]          = "/muster.peer/LatestPresence"
)

// AskAll calls a method on several controllers at once, and returns the answers
// that come in time.
func AskAll[Request, Response any](ctx context.Context, r *replica.Replica, members []domain.Member, timeout time.Duration,
	method peer.Method[Request, Response], request func(domain.MemberID) Request,
) map[domain.MemberID]Response {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers := map[domain.MemberID]Response{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, member := range members {
		asking.Go(func() {
			if answer, err := replica.Call(ctx, r, member.ID, method, request(member.ID)); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[member.ID] = answer
			}
		})
	}
	asking.Wait()
	return answers
}
