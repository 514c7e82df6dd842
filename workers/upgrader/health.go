package upgrader

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

const (
	// healthyFor is how long an agent must stay healthy, so that every worker has started.
	healthyFor    = time.Second
	checkInterval = 100 * time.Millisecond
)

// awaitHealthy ends when the agent has been healthy for a while. The old release
// decides how long that may take.
func (w *Worker) awaitHealthy(ctx context.Context) error {
	var healthySince time.Time
	for lastNote := ""; ; {
		err, now := w.checkHealth(ctx), w.config.Clock.Now()
		switch {
		case err == nil && healthySince.IsZero():
			healthySince = now
		case err == nil && now.Sub(healthySince) >= healthyFor:
			return agentconfig.ErrTrialPassed
		case err != nil:
			healthySince = time.Time{}
			if note := strings.ReplaceAll(err.Error(), "\n", "; "); note != lastNote {
				lastNote = note
				// The note only explains a failure.
				_, _ = fmt.Fprintln(w.config.Agent.TrialNotes(), note)
			}
		}
		if err := loop.Pause(ctx, w.config.Clock, checkInterval, nil); err != nil {
			return err
		}
	}
}

// checkHealth requires that the agent is attached. A controller's own API must also
// answer, from a replica that has caught up.
func (w *Worker) checkHealth(ctx context.Context) error {
	if assignment, _ := w.config.Assignment(); assignment == nil {
		return errors.New("it has not attached to a controller")
	}
	agent := w.config.Agent.Get()
	if agent.Controller == nil {
		return nil
	}
	own := lists.Map(agent.Controller.ListenAddresses, netip.AddrPort.String)
	client, err := api.New(api.Config{Addresses: own, CACert: agent.CACert, Certificate: w.config.Agent.Certificate, Logger: w.config.Logger})
	if err != nil {
		return err
	}
	defer client.Close()
	answer, err := loop.Call(ctx, callTimeout, client.Upgrades().CheckCaughtUp, &musterv1.CheckCaughtUpRequest{})
	switch {
	case err != nil:
		return errors.Annotate(err, "its replica has not caught up")
	case answer.GetMember() != string(agent.Controller.Member):
		return errors.New("its own API does not answer")
	}
	return nil
}
