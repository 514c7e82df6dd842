// Package replica runs raft and its store as one worker, since the engine
// stops a worker's dependents only after it has exited.
package replica

import (
	"context"
	stderrors "errors"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// Worker owns a replica. A storage error ends it, and the engine's restart
// then rebuilds the state from the log.
type Worker struct {
	loop.Worker
	Replica *replica.Replica
}

// New opens the replica, and sets config.Repaired itself. Once the files have been
// found damaged it leaves them alone, for the identity worker to set aside.
func New(agent *agentconfig.Live, config replica.Config) (*Worker, error) {
	config.Repaired = func(reason string) {
		config.Logger.Warn("repaired the replica from its snapshot", "damage", reason)
		if _, err := agent.Dir().NoteDamage(domain.Damage{Reason: reason, At: config.Clock.Now().UTC(), Outcome: domain.DamageRepaired}); err != nil {
			config.Logger.Error("could not record the damage", "error", err)
		}
	}
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	if damage, _ := agent.Damaged(config.Member); damage != nil {
		return nil, &replica.DamageError{Reason: damage.Reason}
	}
	opened, err := replica.Open(config)
	if damage, damaged := stderrors.AsType[*replica.DamageError](err); damaged {
		agent.SetDamaged(config.Member, damage.Reason, config.Clock.Now())
	}
	if err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{Replica: opened}
	return w, w.Start("replica", func(ctx context.Context) error {
		return stderrors.Join(opened.Wait(ctx), opened.Close())
	})
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any { return w.Replica.Report() }
