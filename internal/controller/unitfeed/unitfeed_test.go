package unitfeed_test

import (
	"bytes"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/unitfeed"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/plugins"
)

func nic(name, space string, addresses ...string) plugins.Interface {
	return plugins.Interface{Name: name, Space: space, Addresses: lists.Map(addresses, netip.MustParseAddr)}
}

func unitOn(name domain.UnitName, nics ...plugins.Interface) domain.UnitContext {
	return domain.UnitContext{
		Unit:        domain.Unit{Key: domain.UnitKey{Name: name}, Life: domain.Alive, Machine: "1"},
		Application: domain.Application{UUID: "uuid"},
		Machine:     domain.Machine{Key: domain.MachineKey{ID: "1"}},
		Instance:    plugins.Instance{Interfaces: nics},
	}
}

func TestNetworks(t *testing.T) {
	model := unitfeed.Model{DefaultSpace: "admin", Spaces: []plugins.Space{
		{Name: "admin", Subnets: []plugins.Subnet{{CIDR: "10.0.0.0/16"}, {CIDR: "10.0.1.0/24"}, {CIDR: "fd00::/64"}}},
		{Name: "db", Subnets: []plugins.Subnet{{CIDR: "10.1.0.0/24"}}},
	}}
	for name, test := range map[string]struct {
		nics      []plugins.Interface
		plain, db []string
	}{
		"in both spaces": {
			nics:  []plugins.Interface{nic("eth0", "db", "10.1.0.5"), nic("eth1", "admin", "fd00::5", "fe80::1", "10.0.1.5")},
			plain: []string{"eth1 10.0.1.5 10.0.1.0/24", "eth1 fd00::5 fd00::/64"}, db: []string{"eth0 10.1.0.5 10.1.0.0/24"},
		},
		"outside the default space": {
			nics:  []plugins.Interface{nic("eth0", "other", "fd01::5"), nic("eth1", "db", "10.1.0.5"), nic("eth2", "admin")},
			plain: []string{"eth1 10.1.0.5 10.1.0.0/24", "eth0 fd01::5 "}, db: []string{"eth1 10.1.0.5 10.1.0.0/24"},
		},
		"a manual host names no space": {
			nics:  []plugins.Interface{nic("ens3", "", "10.1.0.9")},
			plain: []string{"ens3 10.1.0.9 10.1.0.0/24"}, db: []string{"ens3 10.1.0.9 10.1.0.0/24"},
		},
		"local": {nics: []plugins.Interface{nic("lo", "", "127.0.0.7")}, plain: []string{"lo 127.0.0.7 "}},
	} {
		t.Run(name, func(t *testing.T) {
			unit := unitOn("web/0", test.nics...)
			unit.Application.Bindings = domain.Bindings{"database": "db"}
			got := map[string][]string{}
			for space, network := range model.Assignment(unit).Networks {
				got[space] = nil
				for _, device := range network.Devices {
					for _, address := range device.Addresses {
						got[space] = append(got[space], device.Name+" "+address.Address+" "+address.CIDR)
					}
				}
			}
			if diff := cmp.Diff(map[string][]string{"": test.plain, "db": test.db}, got); diff != "" {
				t.Error(diff)
			}
			shown := domain.PreferredAddresses(unit.Instance, model.DefaultSpace)[0].String()
			if address := model.Environment("1", unit.Instance).Address; address != shown {
				t.Errorf("hooks see %s, and status shows %s", address, shown)
			}
		})
	}
}

func TestProxyVariables(t *testing.T) {
	values := config.Values{"http-proxy": "http://plain:1", "no-proxy": "a,b", "juju-https-proxy": "http://offered:2", "juju-no-proxy": "c"}
	want := map[string]string{
		"http_proxy": "http://plain:1", "HTTP_PROXY": "http://plain:1", "no_proxy": "a,b", "NO_PROXY": "a,b",
		"JUJU_CHARM_HTTP_PROXY": "", "JUJU_CHARM_HTTPS_PROXY": "http://offered:2", "JUJU_CHARM_FTP_PROXY": "", "JUJU_CHARM_NO_PROXY": "c",
	}
	if diff := cmp.Diff(want, unitfeed.ModelOf(domain.Cluster{}, domain.Model{Config: values}, domain.Cloud{}).Proxies); diff != "" {
		t.Error(diff)
	}
}

func TestAHeldMachinesUnitsLookAlive(t *testing.T) {
	unit := unitOn("web/0")
	unit.Unit.Life, unit.Unit.Forced, unit.Unit.DestroyStorage = domain.Dying, true, true
	for _, held := range []bool{true, false} {
		unit.Machine.Held = held
		told := unitfeed.Model{}.Assignment(unit)
		if signs := []bool{told.Goal.Dying, told.Unit.Life == domain.Dying, told.Unit.Forced, told.Unit.DestroyStorage}; slices.Contains(signs, held) {
			t.Errorf("with held=%v, the signs of removal are %v", held, signs)
		}
	}
}

func TestAFirstHookWaitsForTheAddressesOfABootingMachine(t *testing.T) {
	in := func(space string) plugins.Interface {
		return plugins.Interface{Space: space, Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}
	}
	for name, c := range map[string]struct {
		instance plugins.Instance
		bindings domain.Bindings
		want     unitstate.StepKind
	}{
		"joined before its start was recorded": {plugins.Instance{State: plugins.StateHeld}, nil, unitstate.Wait},
		"no address yet":                       {plugins.Instance{State: plugins.StateBooting}, nil, unitstate.Wait},
		"none in a bound space yet":            {plugins.Instance{State: plugins.StateBooting, Interfaces: []plugins.Interface{in("front")}}, domain.Bindings{"db": "back"}, unitstate.Wait},
		"all that it needs":                    {plugins.Instance{State: plugins.StateBooting, Interfaces: []plugins.Interface{in("back")}}, domain.Bindings{"db": "back"}, unitstate.Create},
		"booted without one":                   {plugins.Instance{State: plugins.StateRunning}, nil, unitstate.Create},
	} {
		unit := unitOn("web/0")
		unit.Instance, unit.Application.Bindings = c.instance, c.bindings
		if step := unitstate.Next(unitstate.Record{}, unitstate.View{UnitAssignment: unitfeed.Model{}.Assignment(unit)}); step.Kind != c.want {
			t.Errorf("%s: the step is %q, want %q", name, step, c.want)
		}
	}
}

func TestAFeedSendsOnlyWhatChanged(t *testing.T) {
	var feed unitfeed.Feed
	var model unitfeed.Model
	type summary struct {
		Complete, Environment bool
		Changed, Removed      []string
	}
	step := func(what string, want *summary, units ...domain.UnitContext) map[string][]byte {
		t.Helper()
		update, err := feed.Next(model, units, nil)
		if err != nil {
			t.Fatal(err)
		}
		var got *summary
		if update != nil {
			got = &summary{update.Complete, update.Environment != nil, slices.Sorted(maps.Keys(update.Changed)), update.Removed}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", what, diff)
		}
		return update.GetChanged()
	}
	web, db := unitOn("web/0"), unitOn("db/3")
	web.Charm.Definition = charm.Definition{Summary: "prose", Options: charm.Options{"port": {Type: charm.Int, Description: "prose"}}}

	step("no units", &summary{Complete: true})
	step("still none", nil)
	sent := step("two units", &summary{Environment: true, Changed: []string{"db/3", "web/0"}}, db, web)
	if bytes.Contains(sent["web/0"], []byte("prose")) || web.Charm.Definition.Options["port"].Description == "" {
		t.Errorf("descriptions must be left out of the assignment, and only of that: %s", sent["web/0"])
	}
	web.Unit.Running, web.Unit.LastReport.Sequence = &domain.RunningHook{}, 1
	web.Application.Status = &domain.WorkloadStatus{State: domain.WorkloadActive}
	step("what only the agent or the leader need know", nil, db, web)
	web.Application.Config = charm.Config{"port": "80"}
	step("config", &summary{Changed: []string{"web/0"}}, db, web)
	model.UpdateStatusInterval = time.Minute
	step("the model's config", &summary{Environment: true}, db, web)
	step("a removal", &summary{Removed: []string{"db/3"}}, web)
	feed = unitfeed.Feed{}
	step("a new stream", &summary{Complete: true, Environment: true, Changed: []string{"web/0"}}, web)
	step("the last removal", &summary{Removed: []string{"web/0"}})
	step("a first unit again", &summary{Environment: true, Changed: []string{"db/3"}}, db)
}
