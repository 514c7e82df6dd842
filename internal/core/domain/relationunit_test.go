package domain

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
)

// A refresh in batches would wait for ever for such a hook.
func TestAUnitOwesNoHookForAPeerEndpointThatItsCharmHasDropped(t *testing.T) {
	ring := Relation{Life: Alive, Ends: []RelationEnd{{EndpointRef: EndpointRef{Application: "web", Name: "ring"}, Role: charm.Peers}}}
	c := UnitContext{
		Unit:      Unit{Key: UnitKey{Name: "web/0"}, Life: Alive, Progress: UnitProgress{Relations: map[RelationID]RelationProgress{0: {}}}},
		Relations: []UnitRelation{{Relation: ring, Latest: 2}},
	}
	if hook, owed := c.owedInRelations(); owed {
		t.Errorf("without the endpoint, it owes %s", hook.Name())
	}
	c.Charm.Definition.Endpoints = map[string]charm.Endpoint{"ring": {Role: charm.Peers}}
	if hook, _ := c.owedInRelations(); hook.Kind != RelationChanged {
		t.Errorf("with the endpoint, it owes %q", hook.Name())
	}
}
