package containerprovisioner

import (
	"context"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

const (
	pollTimeout = 2 * time.Minute
	// pollRest keeps a burst of changes from costing a listing each.
	pollRest = 500 * time.Millisecond
	// statesPerCall stays well under what the API accepts.
	statesPerCall = 20
)

func (h *hosting) keepPolling(ctx context.Context) {
	interval := attempt.IdlePollInterval
	var missing attempt.Missing
	for loop.Pause(ctx, h.Clock, interval-pollRest, h.changed) == nil {
		var err error
		if interval, err = h.poll(ctx, &missing); err != nil && ctx.Err() == nil {
			h.Logger.WarnContext(ctx, "could not poll the containers", "error", err)
		}
		_ = loop.Pause(ctx, h.Clock, pollRest, nil)
	}
}

// poll records what LXD shows, and returns how soon to poll again.
func (h *hosting) poll(ctx context.Context, missing *attempt.Missing) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	interval := attempt.IdlePollInterval
	attempts, err := h.ledger.attempts(ctx)
	if err != nil || !slices.ContainsFunc(attempts, func(a domain.Attempt) bool { return a.Phase.Watched() }) {
		return interval, err
	}
	for _, each := range attempts {
		interval = min(interval, attempt.PollInterval(each))
	}
	lxd, err := h.plugin.open()
	if err != nil {
		return interval, err
	}
	listed, err := lxd.List(ctx, h.Cluster)
	if err != nil {
		missing.ListingFailed()
		return interval, err
	}
	changes, _ := attempt.Compare(attempts, listed)
	changes, unanswered := missing.Confirm(ctx, func() (attempt.Cloud, error) { return lxd, nil }, h.Clock, attempts, changes)
	for batch := range slices.Chunk(changes, statesPerCall) {
		if err := h.ledger.recordStates(ctx, batch); err != nil {
			return interval, err
		}
	}
	return interval, unanswered
}
