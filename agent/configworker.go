package agent

import (
	"context"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/logging"
)

// ConfigWorker is the root of the graph. It offers the agent's config to the
// other workers, and keeps the log levels in step with it.
type ConfigWorker struct {
	loop.Worker
	Config *agentconfig.Live
}

// NewConfigWorker starts the worker.
func NewConfigWorker(config *agentconfig.Live, logs *logging.Root) (*ConfigWorker, error) {
	w := &ConfigWorker{Config: config}
	return w, w.Start("agent", func(ctx context.Context) error {
		for {
			current, changed := config.Watch()
			if err := logs.Configure(current.Logging); err != nil {
				logs.For("agent").WarnContext(ctx, "logging-config is not valid; keeping the present log levels", "error", err)
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return nil
			}
		}
	})
}
