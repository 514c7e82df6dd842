package deployer

import "github.com/muster-ha/muster/internal/machine/unithost"

// Host returns what the units share, for a worker that must wait for their hooks.
func (w *Worker) Host() *unithost.Host { return w.config.Host }
