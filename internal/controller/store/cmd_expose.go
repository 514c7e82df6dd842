package store

import (
	"reflect"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Expose records that an application is exposed, or is not, and reports whether that is a change.
type Expose struct {
	Application domain.ApplicationKey `json:"application"`
	Unexpose    bool                  `json:"unexpose,omitempty"`
	// Endpoints is empty for all.
	Endpoints []string         `json:"endpoints,omitempty"`
	To        domain.ExposedTo `json:"to,omitzero"`
}

func (c Expose) apply(tx *tx) (bool, error) {
	info, application, definition, err := tx.openApplication(c.Application)
	if err != nil {
		return false, err
	}
	before := application.Exposed
	if c.Unexpose {
		application.Exposed, err = before.Without(c.Endpoints, definition)
	} else {
		application.Exposed, err = before.With(c.Endpoints, c.To, definition, info.Cloud)
	}
	if err != nil || reflect.DeepEqual(before, application.Exposed) {
		return false, err
	}
	return true, tx.putApplication(application)
}
