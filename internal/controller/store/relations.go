package store

import "github.com/muster-ha/muster/internal/core/domain"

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
	return workloadRecords[domain.Relation](r, `SELECT record FROM relation WHERE model = ?1 AND (provider = ?2 OR requirer = ?2) ORDER BY id`,
		application.Model, application.Name)
}
