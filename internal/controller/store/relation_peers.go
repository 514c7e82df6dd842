package store

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file keeps an application's peer relations in step with its charm.

// relationSide returns an application as a party to relations.
func (r Reader) relationSide(key domain.ApplicationKey) (domain.Application, domain.RelationSide, error) {
	application, err := r.Application(key)
	if err != nil {
		return application, domain.RelationSide{}, err
	}
	archive, err := r.Charm(application.Charm.SHA256)
	return application, domain.RelationSide{EndpointRef: domain.EndpointRef{Application: key.Name}, Definition: archive.Definition, Base: application.Base}, err
}

// addPeerRelations gives an alive application those that it lacks. A charm expects one relation
// on a peer endpoint, so none is added while the last is dying.
func (tx *tx) addPeerRelations(key domain.ApplicationKey) error {
	application, side, err := tx.relationSide(key)
	if err != nil || application.Life != domain.Alive {
		return err
	}
	relations, err := tx.RelationsOf(key)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(side.Definition.Endpoints)) {
		endpoint := side.Definition.Endpoints[name]
		if endpoint.Role != charm.Peers {
			continue
		}
		switch present, found := lists.Find(relations, func(r domain.Relation) bool { return r.IsPeer() && r.Ends[0].Name == name }); {
		case !found:
			_, err = tx.addRelation(key.Model, domain.Relation{
				Ends: []domain.RelationEnd{side.End(name)}, Interface: endpoint.Interface, ContainerScoped: endpoint.ContainerScoped,
			})
		case present.Interface != endpoint.Interface:
			present.Interface = endpoint.Interface
			err = tx.putRelation(present)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refreshPeerRelations follows a change to an application's charm, or the end of its refresh in
// batches. Until that end, the units that have the old charm keep the relations that the new one drops.
func (tx *tx) refreshPeerRelations(application domain.Application, definition charm.Definition) error {
	if err := tx.addPeerRelations(application.Key); err != nil || application.Refresh != nil {
		return err
	}
	relations, err := tx.RelationsOf(application.Key)
	if err != nil {
		return err
	}
	for _, relation := range relations {
		if relation.IsPeer() && definition.Endpoints[relation.Ends[0].Name].Role != charm.Peers {
			if _, err := tx.startRemovingRelation(relation, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRelationsKept refuses a charm that does not fit an application's relations.
func (tx *tx) checkRelationsKept(info ModelContext, application domain.Application, definition charm.Definition) error {
	name := application.Key.Name
	if definition.Subordinate != application.Subordinate {
		return domain.Conflictf("cannot refresh %s: only one of the two charms is a subordinate; deploy this one under another name", name)
	}
	relations, err := tx.RelationsOf(application.Key)
	if err != nil {
		return err
	}
	if err := domain.CheckRelationsKept(name, definition, relations); err != nil {
		return err
	}
	for _, relation := range relations {
		if principal, subordinate, makes := subordinateEnds(relation); makes && subordinate == application.Key {
			if err := tx.checkFitsBeside(info, definition, principal); err != nil {
				return err
			}
		}
	}
	return nil
}
