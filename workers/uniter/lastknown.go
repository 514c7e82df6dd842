package uniter

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// knownVersion changes when a unit's teardown hooks would be shown something else.
type knownVersion struct {
	incarnation                   domain.Incarnation
	generation                    uint64
	charm, config, leaderSettings domain.Stamp
}

// remember keeps on disk what the unit needs to be torn down without the controllers.
func (w *Worker) remember(p pass) (err error) {
	version := knownVersion{w.record.Incarnation, p.generation, p.Goal.Charm, p.Goal.Config, p.Goal.LeaderSettings}
	if version == w.remembered || !w.record.Exists() || w.record.Application != p.Application {
		return nil
	}
	known := unitfiles.LastKnown{Generation: p.generation, Environment: p.Environment, Assignment: domain.UnitAssignment{
		Unit:        domain.Unit{Key: p.Unit.Key, Machine: p.Unit.Machine, Principal: p.Unit.Principal, Charm: p.Unit.Charm},
		Goal:        domain.UnitGoal{Charm: p.Goal.Charm, Config: p.Goal.Config, LeaderSettings: p.Goal.LeaderSettings},
		Application: p.Application, Definition: p.Definition, Config: p.Config, LeaderSettings: p.LeaderSettings,
		Bindings: p.Bindings, Networks: p.Networks,
	}}
	if w.config.Host.Records.Take(func() { err = w.files.SaveLastKnown(known) }); err == nil {
		w.remembered = version
	}
	return err
}
