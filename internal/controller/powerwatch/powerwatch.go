// Package powerwatch gathers what package autopower judges, for the power-cycler and for doctor.
package powerwatch

import (
	"context"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/autopower"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Report is how the machines of the models that have opted in stand.
type Report struct {
	// Waits has the power-cycle-after of each such model.
	Waits    []time.Duration
	Verdicts []autopower.Verdict
}

// Judge reads no machine unless a model has opted in.
func Judge(ctx context.Context, state *store.Store, agents presence.Reader, now time.Time) (report Report, err error) {
	fleet := autopower.Fleet{Now: now}
	err = state.View(ctx, func(r store.Reader) (err error) {
		if fleet.Cluster, err = r.Cluster(); err != nil {
			return err
		}
		models, err := r.Models()
		for _, model := range models {
			if after := policyOf(fleet.Cluster, model).After; after > 0 {
				report.Waits = append(report.Waits, after)
			}
		}
		if err != nil || len(report.Waits) == 0 {
			return err
		}
		for _, model := range models {
			machines, err := readMachines(r, fleet.Cluster, model)
			if err != nil {
				return err
			}
			fleet.Machines = slices.Concat(fleet.Machines, machines)
		}
		return nil
	})
	if err != nil {
		return Report{}, errors.Annotate(err, "reading the machines")
	}
	if err := addPresence(ctx, agents, fleet.Machines); err != nil {
		return Report{}, errors.Annotate(err, "asking which agents are down")
	}
	report.Verdicts = autopower.Judge(fleet)
	return report, nil
}

func policyOf(cluster domain.Cluster, model domain.Model) config.PowerCycling {
	return config.ModelOf(model.EffectiveConfig(cluster)).PowerCycling
}

func readMachines(r store.Reader, cluster domain.Cluster, model domain.Model) (machines []autopower.Machine, _ error) {
	engaged, err := r.Engagements(model.UUID)
	if err != nil {
		return nil, err
	}
	found, err := r.Provisionings(model.UUID)
	policy := policyOf(cluster, model)
	for _, p := range found {
		if p.Machine == nil || p.Machine.Life != domain.Alive || !p.Machine.Started() {
			continue
		}
		attempt, _ := p.Current()
		rollout, behind := cluster.Behind(model, *p.Machine)
		machines = append(machines, autopower.Machine{
			Machine: *p.Machine, Attempt: attempt, Policy: policy, Operation: engaged[p.Key.ID], Upgrading: behind && p.Machine.FailureOf(rollout) == "",
		})
	}
	return machines, err
}

func addPresence(ctx context.Context, agents presence.Reader, machines []autopower.Machine) (err error) {
	snapshots := map[domain.ModelUUID]presence.Snapshot{}
	for i := range machines {
		m := &machines[i]
		snapshot, taken := snapshots[m.Key.Model]
		if !taken {
			if snapshot, err = agents.Snapshot(ctx, m.Key.Model, nil); err != nil {
				return err
			}
			snapshots[m.Key.Model] = snapshot
		}
		state := snapshot.Of(m.Key.ID)
		m.Attached, m.Down, m.DownSince = state == presence.Attached, state.Down(), snapshot.Since[m.Key.ID]
	}
	return nil
}
