package constraints_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

var node = plugins.Instance{
	ID: "4y3hbp", Name: "node1.maas",
	Hardware:   plugins.Hardware{Arch: "amd64", Cores: 4, MemMiB: 8192, RootDiskMiB: 1024, Tags: []string{"a", "b"}, Zone: "az1"},
	Interfaces: []plugins.Interface{{Space: "db", Addresses: []netip.Addr{netip.MustParseAddr("2001:db8::1")}}},
}

func wantFault(t *testing.T, request any, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%+v: got %v, want %q", request, err, want)
	}
}

func TestCheckHoldsAnInstanceToHonouredConstraintsOnly(t *testing.T) {
	for text, want := range map[string]string{
		"arch=amd64 cores=4 mem=8G root-disk=1G tags=a,^c spaces=db,^dmz zones=az1,az2": "",
		"arch=arm64":     "it is amd64, not arm64",
		"cores=5 mem=9G": "it has cores=4, less than 5; it has mem=8192M, less than 9216M",
		"root-disk=1025": "root-disk=1024M",
		"tags=c,^b":      "it lacks tag c; it has excluded tag b",
		"spaces=ha,^db":  "it is not in space ha; it is in excluded space db",
		"zones=az2":      "zone az1",
		"zones=^az1":     "zone az1",
	} {
		value := parse(t, text)
		spec := plugins.Spec{Constraints: value.Plugin()}
		wantFault(t, text, constraints.Check(spec, value.Keys(), node), want)
		wantFault(t, text, constraints.Check(spec, nil, node), "")
	}
}

func TestCheckAlwaysHoldsAnInstanceToItsPlacementAndArch(t *testing.T) {
	for placement, want := range map[plugins.Placement]string{
		{Zone: "az1"}: "", {Zone: "az2"}: "in zone az1, not az2",
		{Instance: "4y3hbp"}: "", {Instance: "other"}: "its id is 4y3hbp",
		{Host: "node1"}: "", {Host: "NODE1.maas"}: "", {Host: "az1"}: "",
		{Host: "me@node1:2222"}: "", {Host: "me@[2001:db8::1]:22"}: "", {Host: "2001:db8::1"}: "",
		{Host: "node1.other"}: "not host", {Host: "node10"}: "not host", {Host: "2001:db8::2"}: "not host",
	} {
		wantFault(t, placement, constraints.Check(plugins.Spec{Placement: placement}, nil, node), want)
	}
	spec := plugins.Spec{Arches: []string{"arm64"}}
	wantFault(t, spec, constraints.Check(spec, nil, node), "an agent only for arm64")
}

func TestUnreportedHardwareBreaksNothing(t *testing.T) {
	value := parse(t, "arch=arm64 cores=8 mem=1T root-disk=1T zones=az2")
	spec := plugins.Spec{Constraints: value.Plugin(), Arches: []string{"arm64"}, Placement: plugins.Placement{Zone: "az2"}}
	wantFault(t, spec, constraints.Check(spec, value.Keys(), plugins.Instance{ID: "i"}), "")
}

func TestZonePlacementOverridesTheConstraint(t *testing.T) {
	spec := plugins.Spec{Constraints: parse(t, "zones=^az1").Plugin()}
	if constraints.ZoneAllowed(spec, "az1") || !constraints.ZoneAllowed(spec, "az2") {
		t.Error("the exclusion was not applied")
	}
	spec.Placement.Zone = "az1"
	if !constraints.ZoneAllowed(spec, "az1") || constraints.ZoneAllowed(spec, "az2") {
		t.Error("the placement was not applied")
	}
	wantFault(t, spec, constraints.Check(spec, []string{"zones"}, node), "")
}
