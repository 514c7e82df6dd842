package store

import (
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Integrate relates two applications, unless they are related in that way already.
type Integrate struct {
	Model     domain.ModelUUID      `json:"model"`
	Endpoints [2]domain.EndpointRef `json:"endpoints"`
}

// RelationOutcome is the result of Integrate and of RemoveRelation.
type RelationOutcome struct {
	Relation domain.Relation `json:"relation"`
	// Already means that the command changed nothing.
	Already bool `json:"already,omitempty"`
	// Units are the subordinates that go with a relation that is removed.
	Units []domain.UnitName `json:"units,omitempty"`
}

// RemoveRelation makes a relation dying.
type RemoveRelation struct {
	Model domain.ModelUUID `json:"model"`
	// ID is nil to find it by Endpoints.
	ID        *domain.RelationID    `json:"id,omitempty"`
	Endpoints [2]domain.EndpointRef `json:"endpoints,omitzero"`
	Force     bool                  `json:"force,omitempty"`
}

func (c Integrate) apply(tx *tx) (done RelationOutcome, err error) {
	var info ModelContext
	var sides [2]domain.RelationSide
	for i, endpoint := range c.Endpoints {
		var application domain.Application
		info, application, sides[i].Definition, err = tx.openApplication(domain.ApplicationKey{Model: c.Model, Name: endpoint.Application})
		if err != nil {
			return done, err
		}
		sides[i].EndpointRef, sides[i].Base = endpoint, application.Base
	}
	relation, err := domain.MatchEndpoints(sides[0], sides[1])
	if err != nil {
		return done, err
	}
	for _, side := range sides {
		relations, err := tx.RelationsOf(domain.ApplicationKey{Model: c.Model, Name: side.Application})
		if err != nil {
			return done, err
		}
		local, remote := relation.EndsFor(side.Application)
		if same, found := lists.Find(relations, func(r domain.Relation) bool { return r.IsBetween(local.EndpointRef, remote.EndpointRef) }); found {
			return RelationOutcome{Relation: same, Already: true}, tx.checkNotDying(same)
		}
		if err := domain.CheckRoomForRelation(local.EndpointRef, side.Definition, relations); err != nil {
			return done, err
		}
		if relation.ContainerScoped && local.Subordinate && !remote.Subordinate {
			if err := tx.checkFitsBeside(info, side.Definition, domain.ApplicationKey{Model: c.Model, Name: remote.Application}); err != nil {
				return done, err
			}
		}
	}
	done.Relation, err = tx.addRelation(c.Model, relation)
	return done, err
}

func (r Reader) checkNotDying(relation domain.Relation) error {
	if relation.Life == domain.Alive {
		return nil
	}
	wait, err := r.RelationWait(relation)
	if err != nil {
		return err
	}
	return domain.Conflictf("relation %s is still being removed, and can be made again once it has gone. It is %s", relation, wait)
}

func (c RemoveRelation) apply(tx *tx) (done RelationOutcome, err error) {
	before, err := c.find(tx)
	if err != nil {
		return done, err
	}
	if before.IsPeer() && before.Life == domain.Alive {
		return done, domain.NotValidf("%s is a peer relation, which lasts as long as its application's charm declares it", before)
	}
	subordinates, err := tx.subordinatesKeptBy(before)
	if err != nil {
		return done, err
	}
	for _, unit := range subordinates {
		if _, err := tx.startRemovingUnit(unit, c.Force, false); err != nil {
			return done, err
		}
	}
	after, err := tx.startRemovingRelation(before, c.Force)
	return RelationOutcome{Relation: after, Already: after.Life == before.Life && after.Forced == before.Forced, Units: unitNames(subordinates)}, err
}

// find chooses among the relations that exist, so endpoints need naming only if the applications have several.
func (c RemoveRelation) find(tx *tx) (none domain.Relation, _ error) {
	if c.ID != nil {
		return tx.Relation(domain.RelationKey{Model: c.Model, ID: *c.ID})
	}
	a, b := c.Endpoints[0], c.Endpoints[1]
	for _, endpoint := range c.Endpoints {
		if _, err := tx.Application(domain.ApplicationKey{Model: c.Model, Name: endpoint.Application}); err != nil {
			return none, err
		}
	}
	relations, err := tx.RelationsOf(domain.ApplicationKey{Model: c.Model, Name: a.Application})
	switch matches := lists.Filter(relations, func(r domain.Relation) bool { return r.IsBetween(a, b) }); {
	case err != nil:
		return none, err
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return none, domain.NotValidf("%s and %s have %d relations; name the endpoints of one:%s", a, b, len(matches), domain.ListRelations(matches))
	case len(relations) == 0:
		return none, domain.NotFoundf("relation %s %s not found; %s has no relations", a, b, a.Application)
	}
	return none, domain.NotFoundf("relation %s %s not found; %s has these:%s", a, b, a.Application, domain.ListRelations(relations))
}

// ReapRelations deletes those of the relations that are dying, without waiting for the units that are still in them.
type ReapRelations struct {
	Relations []domain.RelationKey `json:"relations"`
}

func (c ReapRelations) apply(tx *tx) (Done, error) {
	for _, key := range c.Relations {
		switch relation, err := tx.Relation(key); {
		case domain.IsNotFound(err):
		case err != nil:
			return Done{}, err
		case relation.Life != domain.Alive:
			if err := tx.deleteRelation(relation); err != nil {
				return Done{}, err
			}
		}
	}
	return Done{}, nil
}
