package upgrader

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

const (
	// settle is how long an agent must stay healthy, so that every worker has had its start.
	settle    = time.Second
	lookPause = 100 * time.Millisecond
)

// prove ends when the agent has been healthy for a while. The old release
// decides how long that may take.
func (w *Worker) prove(ctx context.Context) error {
	var healthySince time.Time
	for told := ""; ; {
		err, now := w.checkHealth(ctx), w.config.Clock.Now()
		switch {
		case err == nil && healthySince.IsZero():
			healthySince = now
		case err == nil && now.Sub(healthySince) >= settle:
			return agentconfig.ErrProven
		case err != nil:
			healthySince = time.Time{}
			if note := strings.ReplaceAll(err.Error(), "\n", "; "); note != told {
				told = note
				// The note only explains a failure.
				_, _ = fmt.Fprintln(w.config.Agent.TrialNotes(), note)
			}
		}
		if err := loop.Pause(ctx, w.config.Clock, lookPause, nil); err != nil {
			return err
		}
	}
}

// checkHealth asks of a controller that its own API answers, from a replica that has caught up.
func (w *Worker) checkHealth(ctx context.Context) error {
	if assignment, _ := w.config.Assignment(); assignment == nil {
		return errors.New("it has not attached to a controller")
	}
	agent := w.config.Agent.Get()
	if agent.Controller == nil {
		return nil
	}
	var own []string
	for _, address := range agent.Controller.ListenAddresses {
		own = append(own, address.String())
	}
	client, err := api.New(api.Config{Addresses: own, CACert: agent.CACert, Certificate: w.config.Agent.Certificate, Logger: w.config.Logger})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := client.Upgrades().CheckCaughtUp(ctx, &musterv1.CheckCaughtUpRequest{})
	switch {
	case err != nil:
		return errors.Annotate(err, "its replica has not caught up")
	case answer.GetMember() != string(agent.Controller.Member):
		return errors.New("its own API does not answer")
	}
	return nil
}
