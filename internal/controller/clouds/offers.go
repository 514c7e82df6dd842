package clouds

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// OfferMethod asks the leader's plugin what a cloud could hand out. It changes nothing.
const OfferMethod peer.Method[OfferRequest, OfferReply] = "/muster.peer/Offer"

// reachTimeout keeps a cloud that is down from being given as long as a large one.
const reachTimeout = 30 * time.Second

// OfferRequest is the question of [OfferMethod].
type OfferRequest struct {
	Cloud domain.CloudName `json:"cloud"`
	Spec  plugins.Spec     `json:"spec"`
}

// OfferReply is its answer.
type OfferReply struct {
	Offer plugins.Offer `json:"offer"`
	// RequestLifetime is the cloud's. A leader of release 0.1.0 leaves it out.
	RequestLifetime time.Duration `json:"request-lifetime,omitempty"`
	// Failure is the cloud's. Asking through another controller would not help.
	Failure string `json:"failure,omitempty"`
}

// Offer answers [OfferMethod].
func (p *Pool) Offer(ctx context.Context, _ domain.MemberID, request OfferRequest) (reply OfferReply, _ error) {
	host, err := p.Get(ctx, request.Cloud)
	if err != nil {
		return reply, err
	}
	reaching, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	info, err := host.Info(reaching)
	if err == nil {
		reply.RequestLifetime = info.Site.RequestLifetime
		reply.Offer, err = attempt.Offer(ctx, host, info.Abilities, request.Spec)
	}
	if err != nil {
		reply.Failure = err.Error()
	}
	return reply, nil
}
