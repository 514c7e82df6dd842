package attempt

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// prepareInterval is how often a driver's Prepare is asked again. It calls no cloud.
const prepareInterval = 3 * time.Second

// prepareAndClaim makes a claim once the driver's Prepare allows it.
func (p pass) prepareAndClaim(ctx context.Context) error {
	var err error
	if p.Prepare != nil {
		err = p.Prepare(ctx, p.job)
	}
	switch plugins.KindOf(err) {
	case "":
		return p.makeClaim(ctx)
	case plugins.Invalid:
		return p.halt(ctx, err)
	default:
		p.memory.look.next = p.Clock.Now().Add(prepareInterval)
		return p.block(ctx, &domain.Failure{Kind: domain.PreparingHost, Message: err.Error()})
	}
}
