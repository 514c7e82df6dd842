package store

import "github.com/muster-ha/muster/internal/core/domain"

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

// Expose records that an application is exposed, or is not, and reports whether that is a change.
type Expose struct {
	Application domain.ApplicationKey `json:"application"`
	Unexpose    bool                  `json:"unexpose,omitempty"`
	// Endpoints is empty for all.
	Endpoints []string         `json:"endpoints,omitempty"`
	To        domain.ExposedTo `json:"to,omitzero"`
}

var errUnbuilt = domain.Conflictf("relations cannot be changed yet")

func (Integrate) apply(*tx) (RelationOutcome, error)      { return RelationOutcome{}, errUnbuilt }
func (RemoveRelation) apply(*tx) (RelationOutcome, error) { return RelationOutcome{}, errUnbuilt }
func (Expose) apply(*tx) (bool, error)                    { return false, errUnbuilt }
