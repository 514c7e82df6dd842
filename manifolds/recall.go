package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/recall"
)

func startRecall(_ context.Context, in inputs) (worker.Worker, error) {
	return recall.New(recall.Config{
		Store: in.leader().Store(), Presence: in.presence(), CACert: in.agent().Get().CACert, Certificate: in.agent().Certificate,
		Clock: in.clock, Logger: in.logger,
	})
}
