package store

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestIntegrateIsRepeatableAndLimited(t *testing.T) {
	f := newRelatedFixture(t)
	same(f, "a repeat", must(f, integrate("balancer:backend", "web")).Already, true)
	must(f, deployCharm(ringCharm(), 0))
	refused(f, integrate("ring", "balancer"), "balancer:backend has a limit of 1")
	refused(f, integrate("ring", "nothing"), `application "nothing" not found`)
	refused(f, removeRelation("balancer", "ring"), "balancer has these: web:website balancer:backend")

	same(f, "a removal", must(f, removeRelation("balancer", "web")).Already, false)
	same(f, "a repeat", must(f, removeRelation("web:website", "balancer")).Already, true)
	refused(f, integrate("web", "balancer"), "waiting for its units to leave it: balancer/0, balancer/1, web/0, web/1")
	refused(f, integrate("ring", "balancer"), "is still being removed")
	must(f, f.failure("web/1"))
	refused(f, integrate("web", "balancer"), `web/1, whose hook "website-relation-broken" failed`)
	f.settleAll()
	f.hasRelations()
	same(f, "the next id", must(f, integrate("web", "balancer")).Relation.Key.ID, 1)
	must(f, removeRelation("web", "balancer"))
	f.hasRelations()
}

func TestAWriteConcernsOnlyThoseThatCanReadIt(t *testing.T) {
	f := newRelatedFixture(t)
	f.owing()
	set := domain.RelationChanges{Unit: settings{"port": new("80")}}
	f.wakes(f.write("web/1", 0, set), "2", "3", "4")
	f.owing("balancer/0 backend-relation-changed", "balancer/1 backend-relation-changed")
	same(f, "settled", f.unit("balancer/0").Settled(), false)
	f.settleAll()

	written := f.data(0, "web/1")
	f.wakes(f.write("web/1", 0, set), "2")
	f.wakes(f.write("web/0", 0, domain.RelationChanges{Application: settings{"absent": nil}}), "1")
	failed := f.failure("web/1")
	failed.Commit.Changes = f.write("web/1", 0, domain.RelationChanges{Unit: settings{"port": nil}}).Commit.Changes
	must(f, failed)
	same(f, "the data", f.data(0, "web/1"), written)
	f.owing()

	must(f, f.write("web/1", 0, domain.RelationChanges{Unit: settings{"port": nil}}))
	must(f, f.write("web/1", 0, set))
	if f.data(0, "web/1").Version == written.Version {
		t.Error("a change that was undone left the version as it was")
	}
	f.wakes(f.write("web/0", 0, domain.RelationChanges{Application: set.Unit}), "1", "3", "4")
	changed := read(f, func(r Reader) ([]domain.RelationData, error) {
		return r.RelationData(domain.RelationKey{Model: fixtureModel}, "web", written.Sequence)
	})
	same(f, "what changed", changed, []domain.RelationData{f.data(0, "web/1"), f.data(0, "web")})
}

func TestWhichWritesAreRefusedAndWhichDropped(t *testing.T) {
	f := newRelatedFixture(t)
	f.run(ringCharm("ring"), 1)
	some := settings{"k": new("v")}
	refused(f, f.write("web/1", 0, domain.RelationChanges{Application: some}), "not the leader")
	action := f.write("web/1", 0, domain.RelationChanges{Unit: some})
	action.Commit.Ran, action.Commit.Failure = nil, f.failure("web/1").Commit.Failure
	must(f, action)
	same(f, "what an action wrote while the unit was in error", f.data(0, "web/1").Settings["k"], "v")
	must(f, f.write("web/1", 0, domain.RelationChanges{Unit: settings{"k": nil}}))
	f.settleAll()
	stale := f.write("web/0", 0, domain.RelationChanges{Application: some})
	stale.Commit.Changes.LeaderEpoch++
	refused(f, stale, "not the leader")
	refused(f, f.write("web/0", 0, domain.RelationChanges{Unit: settings{"k": new(strings.Repeat("v", domain.MaxRelationData))}}), "the limit is 1048576")
	refused(f, f.write("web/0", 1, domain.RelationChanges{Unit: some}), "has no part in relation 1")

	// As after a restore, it is in a relation that the cluster never had.
	lost := f.write("web/1", 77, domain.RelationChanges{Unit: some, Application: some})
	lost.Commit.Progress.Relations[77] = domain.RelationProgress{}
	lost.Commit.Progress.Relations[1] = domain.RelationProgress{}
	must(f, lost)
	same(f, "its data among others' peers", f.data(1, "web/1"), domain.RelationData{})
	f.owing("web/1 relation-broken")
	f.settleAll()

	must(f, removeRelation("web", "balancer"))
	f.settle("web/1")
	must(f, f.write("web/1", 0, domain.RelationChanges{Unit: some, Application: some}))
	if data := f.data(0, "web/1"); !data.Departed || len(data.Settings) > 0 {
		t.Errorf("a unit that has left has %+v", data)
	}
}

func TestADyingUnitDepartsAtOnceAndLeavesBeforeItStops(t *testing.T) {
	f := newRelatedFixture(t)
	must(f, f.write("web/1", 0, domain.RelationChanges{Unit: settings{"port": new("80")}}))
	f.settleAll()
	must(f, removeUnits("web/1"))
	f.owing("balancer/0 backend-relation-changed", "balancer/1 backend-relation-changed", "web/1 website-relation-broken")
	f.settleAll()
	if data := f.data(0, "web/1"); !data.Departed || data.Settings["port"] != "80" || len(f.webUnits()) != 1 {
		t.Errorf("it left %+v", data)
	}

	must(f, RemoveUnits{Model: fixtureModel, Applications: []domain.ApplicationName{"web"}})
	f.finishUnit("web/0")
	f.hasRelations("web:website balancer:backend dying")
	same(f, "the application's life", f.web().Life, domain.Dying)
	f.settleAll()
	f.hasRelations()
	must(f, f.deployWeb(0, ""))
}

func TestANewIncarnationEntersAfresh(t *testing.T) {
	f := newRelatedFixture(t)
	must(f, f.write("web/1", 0, domain.RelationChanges{Unit: settings{"ready": new("yes")}}))
	before := f.data(0, "web/1")
	must(f, BeginUnit{Claim: f.unit("web/1").Machine.Claim, Unit: "web/1", Incarnation: "second", Replaces: "first"})
	same(f, "departed", f.data(0, "web/1").Departed, true)
	f.settleAll()
	if after := f.data(0, "web/1"); after.Departed || len(after.Settings) > 0 || after.Version == before.Version {
		t.Errorf("it came back with %+v", after)
	}
}

func TestANewGenerationSkipsRelationIDs(t *testing.T) {
	f := newFixture(t)
	must(f, StartGeneration{Generation: 2, Member: "fresh", Recovery: &Recovery{Claim: "claim-0", Skip: 5}})
	must(f, f.deployWeb(0, ""))
	must(f, deployCharm(balancerCharm(), 0))
	same(f, "the first id", must(f, integrate("web", "balancer")).Relation.Key.ID, 5)
}

func TestPeerRelationsFollowTheCharm(t *testing.T) {
	f := newFixture(t)
	f.run(ringCharm("old"), 2)
	f.hasRelations("ring:old alive")
	refused(f, RemoveRelation{Model: fixtureModel, ID: new(domain.RelationID(0))}, "is a peer relation")
	f.wakes(f.write("ring/0", 0, domain.RelationChanges{Application: settings{"k": new("v")}}), "1", "2")
	f.owing("ring/0 old-relation-changed", "ring/1 old-relation-changed")
	f.settleAll()

	ring := applicationKey("ring")
	advance := func(units ...domain.UnitName) {
		must(f, AdvanceRefresh{Application: ring, Round: f.unit("ring/0").Application.Refresh.Round, Units: units})
	}
	must(f, RefreshApplication{Application: ring, Charm: ringCharm("new"), Batch: 1})
	f.hasRelations("ring:old alive", "ring:new alive")
	f.owing()
	advance("ring/0")
	f.settleAll()
	same(f, "how many relations each is in", []int{len(f.unit("ring/0").Relations), len(f.unit("ring/1").Relations)}, []int{2, 1})
	advance("ring/1")
	advance()
	f.hasRelations("ring:old dying", "ring:new alive")

	must(f, RefreshApplication{Application: ring, Charm: ringCharm("old", "new")})
	f.hasRelations("ring:old dying", "ring:new alive")
	f.settleAll()
	f.hasRelations("ring:new alive", "ring:old alive")
}

func TestARefreshMayNotBreakARelation(t *testing.T) {
	f := newRelatedFixture(t)
	second := deployCharm(balancerCharm(), 0)
	second.Application.Name = "second"
	must(f, second)
	must(f, integrate("web", "second"))
	for cause, endpoint := range map[string]charm.Endpoint{
		"has no endpoint":  {Role: charm.Requires, Interface: "http"},
		"in place of http": {Role: charm.Provides, Interface: "https"},
		"container scope":  {Role: charm.Provides, Interface: "http", ContainerScoped: true},
		"a limit of 1":     {Role: charm.Provides, Interface: "http", Limit: 1},
	} {
		refused(f, refreshTo(webCharm("two", func(d *charm.Definition) { d.Endpoints["website"] = endpoint })), cause)
	}
	must(f, removeRelation("web", "second"))
	must(f, removeRelation("web", "balancer"))
	must(f, refreshTo(webCharm("two", func(d *charm.Definition) { d.Endpoints = nil })))
}

func TestTheDataOfDepartedUnitsIsBounded(t *testing.T) {
	f := newRelatedFixture(t)
	must(f, removeUnits("balancer/1"))
	claim, key := f.unit("web/0").Machine.Claim, domain.RelationKey{Model: fixtureModel}
	// So many entries are applied in one transaction.
	var entries []Entry
	add := func(envelope Envelope, err error) {
		f.check(err)
		command, err := json.Marshal(envelope)
		f.check(err)
		f.index++
		entries = append(entries, Entry{Index: f.index, Term: 1, Command: command})
	}
	var names []domain.UnitName
	for range 2 {
		count := domain.MaxDepartedUnits/2 + 1
		for _, unit := range must(f, AddUnits{Application: web, Count: count, Placements: slices.Repeat(parsePlacements(f, "1"), count)}).Units {
			names = append(names, unit.Name)
		}
	}
	for _, name := range names {
		add(Seal(Origin{}, BeginUnit{Claim: claim, Unit: name, Incarnation: "first"}))
		add(Seal(Origin{}, CommitHook{Claim: claim, Commit: domain.HookCommit{
			Unit: name, Incarnation: "first", Number: 1, Progress: domain.UnitProgress{Relations: map[domain.RelationID]domain.RelationProgress{0: {}}},
		}}))
	}
	_, err := f.Apply(entries)
	f.check(err)
	must(f, removeUnits(names...))
	latest := f.unit("balancer/0").Relations[0].Latest
	must(f, ReapUnits{Units: lists.Map(f.allUnits(), func(u domain.Unit) domain.UnitKey { return u.Key })})

	left := read(f, func(r Reader) ([]domain.RelationData, error) { return r.RelationData(key, "web", 0) })
	// Two are alive, and one left after the others were dropped.
	same(f, "the records", len(left), domain.KeptDepartedUnits+3)
	relation := f.unit("balancer/0").Relations[0]
	if relation.Latest != latest || relation.Pruned != 1 || f.data(0, "web/2").Owner != "" || !f.data(0, "balancer/1").Departed {
		t.Errorf("the relation is %+v, and its latest was %d", relation, latest)
	}
}

func TestExpose(t *testing.T) {
	f := newWebFixture(t, 0)
	website := []string{"website"}
	refused(f, Expose{Application: web, Endpoints: []string{"websit"}}, "has no endpoint")
	refused(f, Expose{Application: web, To: domain.ExposedTo{CIDRs: []string{"10.0.0.1"}}}, "is not a subnet")
	refused(f, Expose{Application: web, To: domain.ExposedTo{Spaces: []string{"nowhere"}}}, "nowhere")
	same(f, "a change", must(f, Expose{Application: web}), true)
	same(f, "a change", must(f, Expose{Application: web}), false)
	refused(f, Expose{Application: web, Unexpose: true, Endpoints: website}, "only because all are")
	to := domain.ExposedTo{Spaces: []string{"ha"}}
	must(f, Expose{Application: web, Endpoints: website, To: to})
	same(f, "a change", must(f, Expose{Application: web, Endpoints: website, To: to}), false)
	same(f, "the exposure", f.web().Exposed.Endpoints, map[string]domain.ExposedTo{"": {}, "website": to})
	must(f, Expose{Application: web, Unexpose: true})
	same(f, "the exposure", f.web().Exposed, nil)
	same(f, "a change", must(f, Expose{Application: web, Unexpose: true, Endpoints: website}), false)
}

func TestACommandWritesWhileItsUnitIsInErrorAndAFailedHookDoesNot(t *testing.T) {
	f := newRelatedFixture(t)
	writing := func(value string) domain.UnitChanges {
		written := settings{"key": &value}
		changes := f.write("web/0", 0, domain.RelationChanges{Unit: written, Application: written}).Commit.Changes
		changes.Secrets = &domain.SecretChanges{Secrets: map[domain.SecretID]domain.SecretChange{firstSecret: adding("web", value)}}
		return changes
	}
	hook := f.failure("web/0")
	hook.Commit.Changes = writing("hook")
	must(f, hook)
	same(f, "the data after the hook", f.data(0, "web/0").Settings["key"]+f.data(0, "web").Settings["key"], "")

	command := f.failure("web/0")
	command.Commit.Ran, command.Commit.Failure, command.Commit.Changes = nil, hook.Commit.Failure, writing("command")
	must(f, command)
	same(f, "what the command wrote", []string{f.data(0, "web/0").Settings["key"], f.data(0, "web").Settings["key"], f.secret(firstSecret).Label},
		[]string{"command", "command", "command"})
	same(f, "the failure", f.unit("web/0").Unit.Failure.Number, hook.Commit.Number)
}
