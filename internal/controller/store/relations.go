package store

import (
	"database/sql"
	"encoding/json"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Relation finds a relation.
func (r Reader) Relation(key domain.RelationKey) (domain.Relation, error) {
	return workloadRecord[domain.Relation](r, domain.NotFoundf("relation %d not found", key.ID),
		`SELECT record FROM relation WHERE model = ? AND id = ?`, key.Model, key.ID)
}

// Relations returns a model's relations, by id.
func (r Reader) Relations(model domain.ModelUUID) ([]domain.Relation, error) {
	return workloadRecords[domain.Relation](r, `SELECT record FROM relation WHERE model = ? ORDER BY id`, model)
}

// RelationsOf returns an application's relations, by id.
func (r Reader) RelationsOf(application domain.ApplicationKey) ([]domain.Relation, error) {
	return workloadRecords[domain.Relation](r, `SELECT record FROM relation WHERE model = ?1 AND id IN (
		SELECT id FROM relation INDEXED BY relation_by_provider WHERE model = ?1 AND provider = ?2
		UNION ALL SELECT id FROM relation INDEXED BY relation_by_requirer WHERE model = ?1 AND requirer = ?2) ORDER BY id`,
		application.Model, application.Name)
}

// DyingRelations returns the dying relations of every model, in order.
func (r Reader) DyingRelations() ([]domain.Relation, error) {
	return workloadRecords[domain.Relation](r, `SELECT record FROM relation INDEXED BY relation_dying WHERE life = 'dying' ORDER BY model, id`)
}

// RelationData returns, in order, the records of one end that have changed after a sequence: its units' and its application's.
// It cannot show those that were dropped, so a caller reads from 0 again when Relation.Pruned has changed.
func (r Reader) RelationData(key domain.RelationKey, application domain.ApplicationName, after domain.RelationSequence) ([]domain.RelationData, error) {
	return workloadRecords[domain.RelationData](r, `SELECT record FROM relation_data INDEXED BY relation_data_by_sequence
		WHERE model = ? AND relation = ? AND application = ? AND sequence > ? ORDER BY sequence`, key.Model, key.ID, application, after)
}

// RelationDataBeside is RelationData for a container-scoped relation. Of the units' records it has only those with the given Principal.
func (r Reader) RelationDataBeside(key domain.RelationKey, application domain.ApplicationName, principal domain.UnitName, after domain.RelationSequence) ([]domain.RelationData, error) {
	return workloadRecords[domain.RelationData](r, `SELECT record FROM relation_data INDEXED BY relation_data_by_principal
		WHERE model = ? AND relation = ? AND application = ? AND principal IN ('', ?) AND sequence > ? ORDER BY sequence`,
		key.Model, key.ID, application, principal, after)
}

// RelationDataOf returns the record of one unit or application, or false if it has none.
func (r Reader) RelationDataOf(key domain.RelationKey, owner domain.DataOwner) (_ domain.RelationData, found bool, _ error) {
	data, err := workloadRecord[domain.RelationData](r, nil, `SELECT record FROM relation_data WHERE model = ? AND relation = ? AND owner = ?`, key.Model, key.ID, owner)
	return data, data.Owner != "", err
}

// UnitsIn returns the units that have entered a relation and have not left it, by name.
func (r Reader) UnitsIn(key domain.RelationKey) ([]domain.Unit, error) {
	return workloadRecords[domain.Unit](r, `SELECT u.record`+unitsIn+` ORDER BY u.application, u.number`, key.Model, key.ID, inRelation)
}

// MachinesIn returns the machines of UnitsIn.
func (r Reader) MachinesIn(key domain.RelationKey) ([]domain.MachineKey, error) {
	return r.keys(`SELECT DISTINCT u.model, u.machine`+unitsIn, key.Model, key.ID, inRelation)
}

const unitsIn = ` FROM relation_data d INDEXED BY relation_data_by_standing
	CROSS JOIN unit u ON u.model = d.model AND u.application = d.application AND u.number = CAST(substr(d.owner, length(d.application) + 2) AS INTEGER)
	WHERE d.model = ? AND d.relation = ? AND d.standing = ?`

// RelationWait says what a dying relation waits for, and how to end the wait.
func (r Reader) RelationWait(relation domain.Relation) (string, error) {
	model, err := r.Model(relation.Key.Model)
	if err != nil {
		return "", err
	}
	units, err := r.UnitsIn(relation.Key)
	return domain.ExplainRelationWait(model.Name, relation, units), err
}

// latestSequence returns that of the last change at one end of a relation, or 0.
func (r Reader) latestSequence(key domain.RelationKey, application domain.ApplicationName) (latest domain.RelationSequence, err error) {
	err = r.each(into(&latest), `SELECT coalesce(max(sequence), 0) FROM relation_data INDEXED BY relation_data_by_sequence
		WHERE model = ? AND relation = ? AND application = ?`, key.Model, key.ID, application)
	return latest, err
}

// latestBeside is latestSequence for each of some principals in a container-scoped relation. The application's own is under "".
func (r Reader) latestBeside(key domain.RelationKey, application domain.ApplicationName, principals []domain.UnitName) (map[domain.UnitName]domain.RelationSequence, error) {
	wanted, err := json.Marshal(append(principals, ""))
	if err != nil {
		return nil, err
	}
	latest := map[domain.UnitName]domain.RelationSequence{}
	return latest, r.each(func(rows *sql.Rows) error {
		var principal domain.UnitName
		var sequence domain.RelationSequence
		err := rows.Scan(&principal, &sequence)
		latest[principal] = sequence
		return err
	}, `SELECT principal, max(sequence) FROM relation_data INDEXED BY relation_data_by_principal
		WHERE model = ? AND relation = ? AND application = ? AND principal IN (SELECT value FROM json_each(?)) GROUP BY principal`,
		key.Model, key.ID, application, string(wanted))
}

// AddRelations fills in the contexts' Relations, with one query for each application and one for each of its relations.
func (r Reader) AddRelations(contexts []domain.UnitContext) error {
	byApplication := map[domain.ApplicationKey][]*domain.UnitContext{}
	for i := range contexts {
		key := contexts[i].Application.Key
		byApplication[key] = append(byApplication[key], &contexts[i])
	}
	for key, units := range byApplication {
		relations, err := r.RelationsOf(key)
		if err != nil {
			return err
		}
		for _, relation := range relations {
			if err := r.addRelation(relation, key.Name, units); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Reader) addRelation(relation domain.Relation, application domain.ApplicationName, units []*domain.UnitContext) (err error) {
	units = lists.Filter(units, func(c *domain.UnitContext) bool { return relation.Includes(c.Unit, c.Charm.Definition) })
	if len(units) == 0 {
		return nil
	}
	_, remote := relation.EndsFor(application)
	latest := map[domain.UnitName]domain.RelationSequence{}
	if relation.ContainerScoped {
		latest, err = r.latestBeside(relation.Key, remote.Application, lists.Map(units, func(c *domain.UnitContext) domain.UnitName { return c.Unit.Scope() }))
	} else {
		latest[""], err = r.latestSequence(relation.Key, remote.Application)
	}
	for _, c := range units {
		c.Relations = append(c.Relations, domain.UnitRelation{Relation: relation, Latest: max(latest[""], latest[c.Unit.Scope()])})
	}
	return err
}
