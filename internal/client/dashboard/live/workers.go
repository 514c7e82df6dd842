package live

import (
	"context"
	"encoding/json"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// workersInterval is how often an agent is asked while its workers are shown, since it announces no change to them.
const workersInterval = 800 * time.Millisecond

// WorkerState is "starting", "started", "stopping" or "stopped".
type WorkerState string

// Worker is one entry of an agent's engine report.
type Worker struct {
	State  WorkerState `json:"state"`
	Inputs []string    `json:"inputs"`
	Starts int         `json:"start-count"`
	// Error is why it is not running.
	Error     string `json:"error"`
	Failures  int    `json:"failure-count"`
	LastError string `json:"last-error"`
	// LastFailed is in UTC.
	LastFailed string `json:"last-failed"`
	// Report is what the worker says of itself.
	Report json.RawMessage `json:"report"`
}

// Workers is the engine report of a machine's agent, by the workers' names.
func Workers(model string, id domain.MachineID) Query[map[string]Worker] {
	query := whole(nil, func(ctx context.Context, conn *command.Conn) (map[string]Worker, error) {
		found, err := command.Call(ctx, conn.Remote().Inspect, &musterv1.InspectRequest{Model: model, Machine: string(id)})
		if err != nil {
			return nil, err
		}
		var report struct {
			Manifolds map[string]Worker `json:"manifolds"`
		}
		err = json.Unmarshal(found.GetContent(), &report)
		return report.Manifolds, errors.Annotatef(err, "machine %s sent a malformed report", id)
	}, "workers", model, id)
	query.every = workersInterval
	return query
}
