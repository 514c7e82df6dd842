// Package serviceupdater brings the agent's systemd service up to date after
// an upgrade, which replaces only the binary.
package serviceupdater

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/rootshell"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

const timeout = 5 * time.Minute

// Worker does its work once, and then waits to be stopped.
type Worker struct {
	loop.Worker
}

// New starts the worker. The agent must have its host to itself.
func New() (*Worker, error) {
	w := &Worker{}
	return w, w.Start("service-updater", func(ctx context.Context) error {
		if err := rootshell.Run(ctx, timeout, userdata.UpdateScript); err != nil {
			return errors.Annotate(err, "updating the agent's service")
		}
		<-ctx.Done()
		return nil
	})
}
