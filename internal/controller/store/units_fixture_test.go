package store

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

var (
	jammy  = plugins.Base{OS: "ubuntu", Channel: "22.04"}
	noble  = plugins.Base{OS: "ubuntu", Channel: "24.04"}
	debian = plugins.Base{OS: "debian", Channel: "13"}
	web    = domain.ApplicationKey{Model: fixtureModel, Name: "web"}
)

// webCharm returns a charm whose digest is its version, after any edits.
func webCharm(version domain.Digest, edits ...func(*charm.Definition)) domain.Charm {
	definition := charm.Definition{
		Name: "web", Platforms: []charm.Platform{{Base: jammy}, {Base: noble}},
		Options:   charm.Options{"greeting": {Type: charm.String, Default: new("hi")}, "port": {Type: charm.Int}},
		Endpoints: map[string]charm.Endpoint{"website": {Role: charm.Provides, Interface: "http"}},
		Storage:   map[string]charm.StorageSpec{"data": {Min: 1, Max: 2}},
		Resources: map[string]charm.ResourceSpec{"site": {Filename: "site.tar"}},
	}
	for _, edit := range edits {
		edit(&definition)
	}
	return domain.Charm{SHA256: version, Size: 1, Definition: definition}
}

// deployWeb returns the command, for a test to edit or send.
func (f *fixture) deployWeb(count int, to string) Deploy {
	return Deploy{
		Application: web, UUID: "web-uuid", Charm: webCharm("one"), Revision: domain.CharmRevision{Origin: domain.LocalCharm},
		Count: count, Placements: parsePlacements(f, to),
	}
}

func (f *fixture) addWebUnit(to string) AddUnits {
	return AddUnits{Application: web, Count: 1, Placements: parsePlacements(f, to)}
}

func refreshTo(archive domain.Charm) RefreshApplication {
	return RefreshApplication{Application: web, Charm: archive, Revision: domain.CharmRevision{Origin: domain.LocalCharm}}
}

func removeUnits(names ...domain.UnitName) RemoveUnits {
	return RemoveUnits{Model: fixtureModel, Units: names}
}

// newWebFixture has units web/0 onward on machines 1 onward, all settled. web/0 leads.
func newWebFixture(t *testing.T, count int) *fixture {
	t.Helper()
	f := newFixture(t)
	for _, unit := range must(f, f.deployWeb(count, "")).Units {
		f.startMachine(unit.Machine, domain.Agent{})
		f.begin(unit.Name)
		f.settle(unit.Name)
	}
	return f
}

func (f *fixture) startMachine(id domain.MachineID, agent domain.Agent) {
	f.Helper()
	must(f, ReportStarted{Claim: f.acquire(id, fmt.Sprintf("node-%s.maas", id)), Agent: agent})
}

func (f *fixture) unit(name domain.UnitName) domain.UnitContext {
	f.Helper()
	return read(f, func(r Reader) (domain.UnitContext, error) {
		return r.UnitContext(domain.UnitKey{Model: fixtureModel, Name: name})
	})
}

func (f *fixture) web() domain.Application {
	f.Helper()
	return read(f, func(r Reader) (domain.Application, error) { return r.Application(web) })
}

func (f *fixture) webUnits() []domain.UnitName {
	f.Helper()
	return unitNames(read(f, func(r Reader) ([]domain.Unit, error) { return r.Units(web) }))
}

func (f *fixture) begin(name domain.UnitName) {
	f.Helper()
	must(f, BeginUnit{Claim: f.unit(name).Machine.Claim, Unit: name, Incarnation: "first"})
}

// nextCommit returns the commit of the unit's next hook, which succeeded and changed nothing.
func (f *fixture) nextCommit(name domain.UnitName) CommitHook {
	f.Helper()
	return commitOf(f.unit(name))
}

func commitOf(unit domain.UnitContext) CommitHook {
	hook, owed := unit.Owed()
	if !owed {
		hook = domain.Hook{Kind: domain.UpdateStatus}
	}
	return CommitHook{Claim: unit.Machine.Claim, Commit: domain.HookCommit{
		Unit: unit.Unit.Key.Name, Incarnation: unit.Unit.Incarnation, Number: unit.Unit.LastHook + 1, Ran: &domain.RunningHook{Hook: hook},
		Progress: progressAfter(unit, hook),
	}}
}

func (f *fixture) commitChanges(name domain.UnitName, changes domain.UnitChanges) CommitHook {
	f.Helper()
	commit := f.nextCommit(name)
	commit.Commit.Changes = changes
	return commit
}

// failure is nextCommit for a hook that failed.
func (f *fixture) failure(name domain.UnitName) CommitHook {
	f.Helper()
	c := f.nextCommit(name)
	c.Commit.Progress = f.unit(name).Unit.Progress
	c.Commit.Failure = &domain.HookFailure{Hook: c.Commit.Ran.Hook, Number: c.Commit.Number, ExitCode: 1}
	return c
}

// settle runs every hook that a unit owes.
func (f *fixture) settle(name domain.UnitName) {
	f.Helper()
	for _, owes := f.unit(name).Owed(); owes; _, owes = f.unit(name).Owed() {
		must(f, f.nextCommit(name))
	}
}

// finishUnit takes a dying unit through its last hooks.
func (f *fixture) finishUnit(name domain.UnitName) {
	f.Helper()
	f.settle(name)
	must(f, FinishUnit{Claim: f.unit(name).Machine.Claim, Unit: name})
}

func (f *fixture) eventKinds(name domain.UnitName) []UnitEventKind {
	f.Helper()
	events := read(f, func(r Reader) ([]UnitEvent, error) {
		return r.UnitEvents(domain.UnitKey{Model: fixtureModel, Name: name})
	})
	return lists.Map(events, func(event UnitEvent) UnitEventKind { return event.Kind })
}

// woken returns the names of those of the topics that an action wakes.
func (f *fixture) woken(topics map[string]Topic, act func()) map[string]bool {
	watches, woken := map[string]*Watch{}, map[string]bool{}
	for name, topic := range topics {
		watches[name] = f.Watch(topic)
	}
	act()
	for name, watch := range watches {
		select {
		case <-watch.Changed():
			woken[name] = true
		default:
		}
		watch.Close()
	}
	return woken
}

func same[T any](f *fixture, what string, got, want T) {
	f.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
