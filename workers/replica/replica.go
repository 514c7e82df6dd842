// Package replica runs raft and its store as one worker, since the engine
// stops a worker's dependents only after it has exited.
package replica

import (
	"context"
	"errors"

	"github.com/muster-ha/muster/internal/loop"
	"github.com/muster-ha/muster/internal/replica"
)

// Worker owns a replica. A storage error ends it, and the engine's restart
// then rebuilds the state from the log.
type Worker struct {
	loop.Worker
	Replica *replica.Replica
}

// New opens the replica.
func New(config replica.Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	opened, err := replica.Open(config)
	if err != nil {
		return nil, err
	}
	w := &Worker{Replica: opened}
	return w, w.Start("replica", func(ctx context.Context) error {
		return errors.Join(opened.Wait(ctx), opened.Close())
	})
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any { return w.Replica.Report() }
