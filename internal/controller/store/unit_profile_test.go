package store

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

type lxdKeys = map[string]string

func charmWithProfile(version domain.Digest, config lxdKeys) domain.Charm {
	return webCharm(version, func(d *charm.Definition) { d.LXDProfile = &charm.LXDProfile{Config: config} })
}

// deployProfile returns a trusted deploy of one unit.
func (f *fixture) deployProfile(name domain.ApplicationName, to string, config lxdKeys) Deploy {
	deploy := f.deployWeb(1, to)
	deploy.Application.Name, deploy.UUID = name, domain.ApplicationUUID(name)
	deploy.Charm, deploy.Trust = charmWithProfile(domain.Digest(name), config), true
	return deploy
}

func (f *fixture) hasProfile(id domain.MachineID, config lxdKeys) {
	f.Helper()
	var want *plugins.LXDProfile
	if config != nil {
		want = &plugins.LXDProfile{Config: config}
	}
	same(f, "the profile", read(f, func(r Reader) (*plugins.LXDProfile, error) { return r.LXDProfile(keyOf(id)) }), want)
}

func newLXDFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	return f
}

// newProfileFixture has web/0 in container 1/lxd/0, which has yet to be claimed.
func newProfileFixture(t *testing.T) *fixture {
	t.Helper()
	f := newLXDFixture(t)
	must(f, f.deployProfile("web", "lxd", lxdKeys{"user.a": "1"}))
	f.startMachine("1", domain.Agent{})
	return f
}

func (f *fixture) claimContainer(id domain.MachineID) {
	f.Helper()
	must(f, Progress{domain.Event{
		Kind: domain.EventClaimed, Machine: keyOf(id), Claim: domain.NewContainerClaim(keyOf(id).Host()), Candidate: plugins.Candidate{Create: true},
	}})
}

func TestProfilesAreMergedUntilTheInstanceIsRequested(t *testing.T) {
	f := newProfileFixture(t)
	f.hasProfile("1", nil)
	refused(f, f.deployProfile("db", "1/lxd/0", lxdKeys{"user.a": "2"}), `disagree on key "user.a"`)
	refused(f, f.deployProfile("db", "1/lxd/0", lxdKeys{"user.user-data": "x"}), `may not set "user.user-data"`)
	must(f, f.deployProfile("db", "1/lxd/0", lxdKeys{"user.a": "1", "user.b": "2"}))
	f.hasProfile("1/lxd/0", lxdKeys{"user.a": "1", "user.b": "2"})

	refused(f, refreshTo(charmWithProfile("two", lxdKeys{"user.b": "3"})), `disagree on key "user.b"`)
	must(f, refreshTo(charmWithProfile("two", lxdKeys{"user.c": "3"})))
	must(f, removeUnits("db/0"))
	f.hasProfile("1/lxd/0", lxdKeys{"user.c": "3"})
}

func TestAnInstanceKeepsTheProfileThatItWasRequestedWith(t *testing.T) {
	f := newProfileFixture(t)
	f.claimContainer("1/lxd/0")
	refused(f, f.deployProfile("db", "1/lxd/0", lxdKeys{"user.b": "2"}), "--to lxd:1 for a new container")
	must(f, f.deployProfile("db", "1/lxd/0", lxdKeys{"user.a": "1"}))
	refused(f, refreshTo(charmWithProfile("two", lxdKeys{"user.a": "2"})), "has another LXD profile")
	refused(f, refreshTo(webCharm("two")), "has another LXD profile")
	must(f, refreshTo(charmWithProfile("two", lxdKeys{"user.a": "1"})))
}

func TestTrustStaysWhileAProfileRestsOnIt(t *testing.T) {
	f := newProfileFixture(t)
	distrust := Configure{Application: web, Trust: new(false)}
	refused(f, distrust, "cannot withdraw trust")
	refresh := refreshTo(charmWithProfile("web", lxdKeys{"user.a": "1"}))
	refresh.Trust = new(false)
	refused(f, refresh, "cannot withdraw trust")

	must(f, f.addWebUnit("1"))
	must(f, removeUnits("web/0"))
	must(f, distrust)
	refused(f, f.addWebUnit("lxd:1"), "add --trust")
}

func TestARefreshThatBringsAProfileNeedsTrust(t *testing.T) {
	f := newLXDFixture(t)
	must(f, f.deployWeb(1, "lxd"))
	refresh := refreshTo(charmWithProfile("two", lxdKeys{"user.a": "1"}))
	refused(f, refresh, "add --trust")
	refresh.Trust = new(true)
	must(f, refresh)
	f.hasProfile("1/lxd/0", lxdKeys{"user.a": "1"})
}

func TestAProfileIsIgnoredOutsideLXD(t *testing.T) {
	f := newLXDFixture(t)
	deploy := f.deployProfile("web", "", lxdKeys{"user.user-data": "x"})
	deploy.Trust = false
	must(f, deploy)
	f.startMachine("1", domain.Agent{})
	must(f, refreshTo(charmWithProfile("two", lxdKeys{"user.a": "1"})))
}

func TestAHostsOldAgentCannotPassAProfileOn(t *testing.T) {
	f := newLXDFixture(t)
	must(f, f.deployWeb(1, ""))
	f.startMachine("1", domain.Agent{Version: releaseWithoutUnits})
	refused(f, f.deployProfile("db", "lxd:1", lxdKeys{"user.a": "1"}), "upgrade-model")
}
