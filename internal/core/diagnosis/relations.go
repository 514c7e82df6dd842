package diagnosis

import (
	"fmt"

	"github.com/muster-ha/muster/internal/core/domain"
)

// DyingRelation is a relation that is being removed.
type DyingRelation struct {
	domain.Relation
	// Waiting is what status says of it, which includes what to type.
	Waiting string
}

// stuckRelations reports a relation under its first application only. One that waits for a failed hook is reported with that unit sooner.
func (e Evidence) stuckRelations(a Application) (findings []Finding) {
	for _, relation := range a.DyingRelations {
		if age := e.Now.Sub(relation.Since); age > slowRemoval && relation.Ends[0].Application == a.Key.Name {
			findings = append(findings, Finding{
				Applications, Problem, fmt.Sprintf("relation %s of model %s", relation.Relation, a.Model),
				"still not removed after " + roughly(age), relation.Waiting,
			})
		}
	}
	return findings
}
