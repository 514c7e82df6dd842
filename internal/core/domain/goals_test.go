package domain

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/plugins"
)

// If the two disagreed, status would show every unit owing a hook for ever.
func TestGoalsAgreesWithGoal(t *testing.T) {
	web := Application{
		Key: ApplicationKey{Name: "web"}, Config: charm.Config{"greeting": "<hi>"}, ConfigVersion: 3, Trusted: true,
		Bindings: Bindings{"": "public"}, Leader: "web/1", LeaderEpoch: 2, LeaderSettings: map[string]string{"k": "v"},
	}
	charms := map[Digest]charm.Options{"old": nil, "new": {"greeting": {Type: charm.String}, "port": {Type: charm.Int, Default: new("80")}}}
	var contexts []UnitContext
	for _, application := range []Application{web, {Key: ApplicationKey{Name: "db"}}} {
		for number, digest := range []Digest{"new", "new", "old", "new"} {
			c := UnitContext{
				Application: application, Charm: Charm{SHA256: digest, Definition: charm.Definition{Options: charms[digest]}},
				Unit: Unit{Key: UnitKey{Name: application.Key.Name.Unit(number)}, Life: Dying, Charm: CharmRevision{SHA256: digest}},
			}
			if number > 0 {
				c.Unit.Life, c.Unit.Storage = Alive, []StorageID{"data/0"}
				c.Instance.Interfaces = []plugins.Interface{{Addresses: []netip.Addr{netip.AddrFrom4([4]byte{10, 0, 0, byte(number)})}}}
			}
			contexts = append(contexts, c)
		}
	}
	for i, goal := range Goals(contexts) {
		if want := contexts[i].Goal(); !reflect.DeepEqual(goal, want) {
			t.Errorf("the goal of %s is %+v; want %+v", contexts[i].Unit.Key.Name, goal, want)
		}
	}
}
