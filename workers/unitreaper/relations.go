package unitreaper

import (
	"context"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// DyingRelation is all that is known of one dying relation.
type DyingRelation struct {
	Relation domain.Relation
	// Machines are those of the units that are still in it.
	Machines []domain.MachineKey
	// AllAbsent means that the agent of each of them is known to be down.
	AllAbsent bool
	// ForcedFor is how long this leader has seen the removal forced.
	ForcedFor time.Duration
}

// RelationReason says why a relation is to be deleted with units still in it, or is "" if they are awaited.
// Such a unit runs its last hooks in the relation when it can, from its own record.
func RelationReason(d DyingRelation) string {
	switch {
	case d.AllAbsent:
		return "the machines of the units that are left in it are down"
	case d.Relation.Forced && d.ForcedFor >= ForcedGrace:
		return "its removal is forced, and its hooks have not ended"
	default:
		return ""
	}
}

func (s *Sweeper) sweepRelations(ctx context.Context) error {
	dying, err := store.Read(ctx, s.Leader.Store(), readDyingRelations)
	if err != nil {
		return errors.Annotate(err, "reading the dying relations")
	}
	var machines []domain.MachineKey
	var forced []domain.RelationKey
	for _, d := range dying {
		machines = append(machines, d.Machines...)
		if d.Relation.Forced {
			forced = append(forced, d.Relation.Key)
		}
	}
	forcedFor := s.forcedRelations.observe(s.Clock.Now(), forced)
	// Without an answer, those that are forced still go.
	absent, presenceErr := presence.AbsentAmong(ctx, s.Presence, machines)
	for _, d := range dying {
		key := d.Relation.Key
		d.ForcedFor, d.AllAbsent = forcedFor[key], !slices.ContainsFunc(d.Machines, func(m domain.MachineKey) bool { return !absent[m] })
		reason := RelationReason(d)
		if reason == "" {
			continue
		}
		// Each takes all its data with it, so one is enough for a command.
		if _, err := store.Do(ctx, s.Leader, store.ReapRelations{Relations: []domain.RelationKey{key}}); err != nil {
			return err
		}
		s.Logger.InfoContext(ctx, "removed a relation before all its units had left", "model", key.Model, "relation", key.ID,
			"endpoints", d.Relation.String(), "reason", reason)
	}
	return presenceErr
}

func readDyingRelations(r store.Reader) ([]DyingRelation, error) {
	relations, err := r.DyingRelations()
	if err != nil {
		return nil, err
	}
	dying := make([]DyingRelation, len(relations))
	for i, relation := range relations {
		dying[i].Relation = relation
		if dying[i].Machines, err = r.MachinesIn(relation.Key); err != nil {
			return nil, err
		}
	}
	return dying, nil
}
