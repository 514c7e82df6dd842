package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/refresher"
	"github.com/muster-ha/muster/workers/unitreaper"
)

// This file starts the leader's workers that remove and refresh units.

func startUnitReaper(_ context.Context, in inputs) (worker.Worker, error) {
	return unitreaper.New(unitreaper.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

func startRefresher(_ context.Context, in inputs) (worker.Worker, error) {
	return refresher.New(refresher.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}
