package maas

import (
	"net/netip"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster-ha/muster/plugins"
)

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func amd64Spec(c plugins.Constraints) plugins.Spec {
	return plugins.Spec{Arches: []string{"amd64"}, Constraints: c}
}

func only(names ...string) plugins.Filter { return plugins.Filter{Include: names} }

func TestReadsZonesAndSpaces(t *testing.T) {
	r := configured(t, script{"zones": {recorded(t, "08-zones")}, "spaces": {recorded(t, "09-spaces")}})
	zones, err := r.Zones(t.Context())
	wantError(t, err, "", "")
	same(t, []string{"default", "zone1", "zone2", "zone3"}, zones)
	spaces, err := r.Spaces(t.Context())
	wantError(t, err, "", "")
	same(t, []plugins.Space{
		{ID: "1", Name: "space-first", Subnets: []plugins.Subnet{{ID: "1", CIDR: "192.0.2.0/24"}}},
		{ID: "2", Name: "space-isolated", Subnets: []plugins.Subnet{{ID: "2", CIDR: "198.51.100.0/24"}}},
	}, spaces)
}

func TestReadsOffers(t *testing.T) {
	r := configured(t, script{
		"machines": {recorded(t, "13-list-ready-by-tag-and-zone")}, "vm-hosts": {recorded(t, "12-vm-hosts")},
		"tags": {recorded(t, "11-tags")}, "zones": {recorded(t, "08-zones")}, "spaces": {recorded(t, "09-spaces")},
	})
	for _, c := range []struct {
		constraints plugins.Constraints
		want        plugins.Offer
	}{
		{plugins.Constraints{RootDiskSource: "ssd", Spaces: only("space-first", "space-isolated")}, plugins.Offer{Candidates: []plugins.Candidate{{
			ID: "c8rhrw", Name: "node-a",
			Hardware: plugins.Hardware{Arch: "amd64", Cores: 4, MemMiB: 8192, RootDiskMiB: 95367, Tags: []string{"juju", "vm"}, Zone: "zone1"},
		}}}},
		{plugins.Constraints{Zones: only("zone3"), RootDiskMiB: 20480}, plugins.Offer{Candidates: []plugins.Candidate{{
			ID: "vmhost-zone3", Name: "vmhost-zone3", Create: true,
			Hardware: plugins.Hardware{Arch: "amd64", Cores: 1, MemMiB: 2048, RootDiskMiB: 20980, Zone: "zone3"},
		}}, Room: map[string]uint64{"vmhost-zone3": 32}}},
		{plugins.Constraints{Tags: only("hosted")}, plugins.Offer{Shortfall: "1 node ready; none of those has tag hosted"}},
		{plugins.Constraints{Tags: only("nope")}, plugins.Offer{Shortfall: `MAAS has no tag "nope"; 1 node ready; none of those has tag nope`}},
		{plugins.Constraints{Spaces: only("nope")}, plugins.Offer{Shortfall: `MAAS has no space "nope"; 1 node ready; none of those is in nope`}},
		{plugins.Constraints{Zones: only("nope")}, plugins.Offer{
			Shortfall: `MAAS has no zone "nope"; 1 node ready; none of those is in zone nope; 2 VM hosts; none of those is in zone nope`,
		}},
		{plugins.Constraints{Arch: "s390x"}, plugins.Offer{Shortfall: "muster has no agent for s390x"}},
	} {
		offer, err := r.Candidates(t.Context(), amd64Spec(c.constraints))
		wantError(t, err, "", "")
		same(t, c.want, offer)
	}
}

func lookUp(t *testing.T, node reply) plugins.Instance {
	t.Helper()
	r := configured(t, script{
		"named": {node.listed()}, "nameless": {recorded(t, "15-list-unknown-id")},
		"query": {recorded(t, "46-events")}, "vm-hosts": {recorded(t, "12-vm-hosts")},
	})
	found, err := r.Lookup(t.Context(), plugins.LookupRequest{Claim: testMark.Claim})
	if err != nil || len(found) != 1 {
		t.Fatalf("got %v, %v; want one instance", found, err)
	}
	return found[0]
}

func TestReadsStates(t *testing.T) {
	allocated, deployed, failed := recorded(t, "40-allocate-system-id"), recorded(t, "57-read-deployed"), recorded(t, "45-read-failed-deployment")
	for _, c := range []struct {
		node    reply
		state   plugins.State
		message string
	}{
		{allocated, plugins.StateHeld, "Allocated"},
		{allocated.marked(started), plugins.StateFailed, "Allocated: the deployment was aborted"},
		{recorded(t, "43-deploy"), plugins.StateBooting, "Deploying"},
		{recorded(t, "54-abort-deploying"), plugins.StateBooting, "Deploying: Aborted deployment"},
		{deployed, plugins.StateRunning, "Deployed"},
		{deployed.with("power_state", "off"), plugins.StateStopped, "Deployed: powered off"},
		{failed, plugins.StateFailed, "Failed deployment: Node operation 'Deploying' timed out after 30 minutes."},
		{failed.with("error_description", "no\ndisk"), plugins.StateFailed, "Failed deployment: no disk"},
		{recorded(t, "49-release-failed-deployment"), plugins.StateReleasing, "Releasing"},
		{deployed.with("status", 99).with("status_name", "Scrubbing"), plugins.StateUnknown, "Scrubbing (MAAS status 99)"},
	} {
		if got := lookUp(t, c.node); got.State != c.state || got.Message != c.message {
			t.Errorf("got %s %q; want %s %q", got.State, got.Message, c.state, c.message)
		}
	}
}

func TestReadsOnlyInterfacesThatGetAnAddress(t *testing.T) {
	same(t, []plugins.Interface{{Name: "eth0", MAC: "52:54:00:00:04:00", Space: "space-first"}},
		lookUp(t, recorded(t, "14-read-unconfigured-interfaces").with("owner", "muster")).Interfaces)
	same(t, []netip.Addr{netip.MustParseAddr("192.0.2.253")}, lookUp(t, recorded(t, "57-read-deployed")).Interfaces[0].Addresses)
}

func TestComposedVMIsInItsHostsZone(t *testing.T) {
	same(t, "zone3", lookUp(t, recorded(t, "36-allocate-composes-in-wrong-zone")).Hardware.Zone)
}

func TestReadsAllocateReplies(t *testing.T) {
	allocated := recorded(t, "37-allocate-two-spaces")
	lost := recorded(t, "39-409-allocate-system-id-repeated")
	for name, c := range map[string]struct {
		reply, heldAfterwards reply
		kind                  plugins.Kind
	}{
		"allocated":               {allocated, noNodes, ""},
		"lost to ourselves":       {lost, recorded(t, "38-list-by-agent-name"), ""},
		"lost to another":         {lost, noNodes, plugins.NoCapacity},
		"lost to someone unknown": {lost, reply{Status: 500, Body: "oops"}, plugins.Transient},
		"no match":                {recorded(t, "27-409-allocate-no-match"), noNodes, plugins.NoCapacity},
		"tag deleted":             {recorded(t, "21-400-allocate-unknown-tag-zone-arch"), noNodes, plugins.NoCapacity},
		"space deleted":           {recorded(t, "22-404-allocate-unknown-space"), noNodes, plugins.NoCapacity},
		"malformed":               {recorded(t, "23-400-allocate-malformed-interfaces"), noNodes, plugins.Invalid},
		"conflict":                {reply{409, map[string]string{"Retry-After": "5"}, "<html>"}, noNodes, plugins.Transient},
		"conflict before 3.3.5":   {reply{Status: 409, Body: "<html>"}, noNodes, plugins.Transient},
		"garbled success":         {reply{Status: 200, Body: "{"}, noNodes, plugins.Transient},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{
				"named": {noNodes, c.heldAfterwards}, "nameless": {noNodes}, "machines": {recorded(t, "13-list-ready-by-tag-and-zone")},
				"allocate": {c.reply}, "set_workload_annotations": {recorded(t, "41-set-workload-annotations").marked()},
			})
			got, err := r.Acquire(t.Context(), plugins.AcquireRequest{
				Mark: testMark, Spec: amd64Spec(plugins.Constraints{}), Candidate: plugins.Candidate{ID: "c8rhrw"},
			})
			wantError(t, err, c.kind, "")
			same(t, []url.Values{{
				"system_id": {"c8rhrw"}, "agent_name": {"muster-" + string(testMark.Claim)}, "comment": {"muster machine 1 of model model"},
			}}, r.sent("allocate"))
			if err == nil {
				same(t, []url.Values{annotations(testMark)}, r.sent("set_workload_annotations"))
				same(t, testMark, got.Mark)
			}
		})
	}
}

func TestComposesBehindAllocationsInProgress(t *testing.T) {
	vm := recorded(t, "36-allocate-composes-in-wrong-zone").marked()
	r := configured(t, script{
		"named": {noNodes, vm.listed()}, "vm-hosts": {recorded(t, "12-vm-hosts")},
		"allocate": {recorded(t, "29-409-allocate-system-id-never-composes")},
	})
	got, err := r.Acquire(t.Context(), plugins.AcquireRequest{
		Mark: testMark, Spec: amd64Spec(plugins.Constraints{}), Candidate: plugins.Candidate{ID: "vmhost-zone3", Create: true},
	})
	wantError(t, err, "", "")
	same(t, vm.id(), got.ID)
	same(t, []url.Values{{"system_id": {noSuchNode}}}, r.sent("allocate"))
}

func TestReadsDeployReplies(t *testing.T) {
	allocated, deploying := recorded(t, "37-allocate-two-spaces").marked(), recorded(t, "43-deploy").marked()
	noImages := reply{Status: 400, Body: `{"distro_series": ["'jammy' is not a valid distro_series.  It should be one of: ''."]}`}
	for name, c := range map[string]struct {
		reply, heldAfterwards reply
		kind                  plugins.Kind
		text                  string
	}{
		"deploying":        {reply: deploying},
		"landed earlier":   {reply: recorded(t, "44-409-deploy-repeated"), heldAfterwards: deploying.listed()},
		"failed earlier":   {reply: recorded(t, "47-409-deploy-after-failure"), heldAfterwards: recorded(t, "45-read-failed-deployment").listed()},
		"unknown series":   {reply: recorded(t, "42-400-deploy-unknown-series"), kind: plugins.Invalid, text: "ubuntu/focal"},
		"no images at all": {reply: noImages, kind: plugins.Transient},
		"rack down":        {reply: recorded(t, "56-400-deploy-rack-down"), kind: plugins.Transient, text: "unavailable"},
		"power fault":      {reply: recorded(t, "55-503-deploy-power-busy"), kind: plugins.Transient, text: "power action"},
		"changed hands":    {reply: recorded(t, "19-403-read-other-owner"), heldAfterwards: noNodes, kind: plugins.NotFound},
		"deleted":          {reply: recorded(t, "18-404-read"), heldAfterwards: noNodes, kind: plugins.NotFound},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{
				"named": {allocated.listed(), c.heldAfterwards}, "nameless": {noNodes}, "machines": {noNodes},
				"deploy": {c.reply}, "set_workload_annotations": {deploying.marked(started)},
			})
			err := r.Start(t.Context(), plugins.StartRequest{
				Instance: allocated.id(), Mark: testMark, UserData: []byte("#cloud-config\n{}\n"),
				Spec: plugins.Spec{Base: plugins.Base{OS: "ubuntu", Channel: "22.04"}},
			})
			wantError(t, err, c.kind, c.text)
			same(t, []url.Values{{
				"distro_series": {"jammy"}, "user_data": {"I2Nsb3VkLWNvbmZpZwp7fQo="},
				"agent_name": {"muster-" + string(testMark.Claim)}, "comment": {"muster machine 1 of model model"},
			}}, r.sent("deploy"))
			same(t, err == nil, len(r.sent("set_workload_annotations")) == 1)
		})
	}
}

func TestReadsReleaseReplies(t *testing.T) {
	deployed := recorded(t, "57-read-deployed").marked()
	erasing := deployed.with("status", 14).with("status_name", "Disk erasing")
	for name, c := range map[string]struct {
		reply, heldAfterwards reply
		want                  plugins.ReleaseProgress
		kind                  plugins.Kind
	}{
		"powering off":  {reply: recorded(t, "49-release-failed-deployment"), want: plugins.ReleaseProgress{Message: "Releasing"}},
		"deleting a VM": {reply: recorded(t, "32-release-composed"), want: plugins.ReleaseProgress{Message: "Releasing"}},
		"ready":         {reply: recorded(t, "51-release-already-ready"), want: released},
		"deleted":       {reply: recorded(t, "33-404-read-composed-after-release"), heldAfterwards: noNodes, want: released},
		"changed hands": {reply: recorded(t, "52-403-release-other-owner"), heldAfterwards: noNodes, want: released},
		"erasing":       {reply: recorded(t, "59-409-release-while-erasing"), heldAfterwards: erasing.listed(), want: plugins.ReleaseProgress{Message: "Disk erasing"}},
		"rack down":     {reply: recorded(t, "58-503-release-rack-down"), kind: plugins.Transient},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{
				"named": {deployed.listed(), c.heldAfterwards}, "nameless": {noNodes}, "machines": {noNodes},
				"release": {c.reply}, "set_workload_annotations": {deployed.marked(releasing)},
			})
			got, err := r.Release(t.Context(), deployed.id(), testMark)
			wantError(t, err, c.kind, "")
			same(t, c.want, got)
			same(t, url.Values{string(releasing): {string(testMark.Claim)}}, r.sent("set_workload_annotations")[0])
		})
	}
}
