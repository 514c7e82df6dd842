package replica

import (
	"context"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Method is [peer.Method], until its last users have moved there.
type Method[Request, Response any] = peer.Method[Request, Response]

// Serve is [peer.Serve].
func Serve[Request, Response any](r *Replica, method Method[Request, Response], answer func(context.Context, domain.MemberID, Request) (Response, error)) func() {
	return peer.Serve(r.peers, method, answer)
}

// Call is [peer.Call].
func Call[Request, Response any](ctx context.Context, r *Replica, to domain.MemberID, method Method[Request, Response], request Request) (Response, error) {
	return peer.Call(ctx, r.peers, to, method, request)
}
