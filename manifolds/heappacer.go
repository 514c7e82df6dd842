package manifolds

import (
	"context"
	"os"

	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/workers/heappacer"
)

func startHeapPacer(_ context.Context, in inputs) (worker.Worker, error) {
	if os.Getenv("GOGC") != "" {
		// The operator has chosen.
		return nil, dependency.ErrUninstall
	}
	return heappacer.New(heappacer.Config{Clock: in.clock})
}
