package provider

import (
	"context"

	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/plugins"
)

// confirm proves that the term is not over, and that the cluster is not known to
// be superseded, of which the cloud may show nothing yet.
func (c Config) confirm(ctx context.Context) error {
	if known, _ := c.Fence.Known(); known.Generation > 0 {
		return plugins.Errorf(plugins.Fenced, "%s", known.Explain(c.Fence.Generation()))
	}
	return c.Leader.Confirm(ctx)
}

// restartWhenUnfenced restarts the worker when the restore that closed its gate has
// failed, since a gate never opens again.
func (w *Worker) restartWhenUnfenced(ctx context.Context, config Config) error {
	for {
		known, changed := config.Fence.Known()
		if known.Generation == 0 && w.Gate.Fenced() != nil {
			return dependency.ErrBounce
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
