// Package fence runs, on each controller, the guard that refuses changes once the
// cluster has been recovered or restored elsewhere.
package fence

import (
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/fence"
)

// Worker owns a fence.
type Worker struct {
	loop.Worker
	Fence *fence.Fence
}

// New starts the worker.
func New(config fence.Config) (*Worker, error) {
	guard, err := fence.New(config)
	if err != nil {
		return nil, err
	}
	w := &Worker{Fence: guard}
	return w, w.Start("fence", guard.Run)
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any {
	known, _ := w.Fence.Known()
	return map[string]any{"superseded": known.Generation > 0}
}
