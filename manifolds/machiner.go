package manifolds

import (
	"context"
	"os"

	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/workers/machiner"
)

func startMachiner(_ context.Context, in inputs) (worker.Worker, error) {
	if in.agent().OnTrial() {
		// The version that it reports counts as one that will not be rolled back.
		return nil, dependency.ErrMissing
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, errors.Annotate(err, "reading the hostname")
	}
	// A machine without the file starts all the same.
	osRelease, _ := os.ReadFile("/etc/os-release")
	return machiner.New(machiner.Config{
		API:        in.apiCaller().Client().Agent(),
		Assignment: in.apiCaller().Assignment,
		Version:    version.Number,
		Hostname:   hostname,
		Base:       machiner.BaseOf(string(osRelease)),
		Logger:     in.logger,
	})
}
