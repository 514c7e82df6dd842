package store

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

type (
	settings  = map[string]*string
	endpoints = map[string]charm.Endpoint
)

// charmWith returns a charm whose digest tells it from one of the same name with other endpoints.
func charmWith(name string, declared endpoints) domain.Charm {
	digest := name + ":" + strings.Join(slices.Sorted(maps.Keys(declared)), ",")
	return domain.Charm{SHA256: domain.Digest(digest), Size: 1, Definition: charm.Definition{Name: name, Endpoints: declared}}
}

func balancerCharm() domain.Charm {
	return charmWith("balancer", endpoints{"backend": {Role: charm.Requires, Interface: "http", Limit: 1}})
}

func ringCharm(peers ...string) domain.Charm {
	declared := endpoints{"website": {Role: charm.Provides, Interface: "http"}}
	for _, name := range peers {
		declared[name] = charm.Endpoint{Role: charm.Peers, Interface: "ring"}
	}
	return charmWith("ring", declared)
}

func logsCharm() domain.Charm {
	logs := charmWith("logs", endpoints{
		"host":  {Role: charm.Requires, Interface: domain.JujuInfo, ContainerScoped: true},
		"other": {Role: charm.Requires, Interface: "ring-logs", ContainerScoped: true},
	})
	logs.Definition.Subordinate = true
	return logs
}

// subordinateCharm returns one like logsCharm, by another name.
func subordinateCharm(name string) domain.Charm {
	archive := logsCharm()
	archive.SHA256, archive.Definition.Name = domain.Digest(name), name
	return archive
}

func applicationKey(name domain.ApplicationName) domain.ApplicationKey {
	return domain.ApplicationKey{Model: fixtureModel, Name: name}
}

func deployCharm(archive domain.Charm, count int) Deploy {
	name := archive.Definition.Name
	return Deploy{Application: applicationKey(domain.ApplicationName(name)), UUID: domain.ApplicationUUID(name), Charm: archive, Count: count}
}

func endpointRefs(a, b string) (refs [2]domain.EndpointRef) {
	for i, text := range []string{a, b} {
		application, name, _ := strings.Cut(text, ":")
		refs[i] = domain.EndpointRef{Application: domain.ApplicationName(application), Name: name}
	}
	return refs
}

func integrate(a, b string) Integrate {
	return Integrate{Model: fixtureModel, Endpoints: endpointRefs(a, b)}
}

func removeRelation(a, b string) RemoveRelation {
	return RemoveRelation{Model: fixtureModel, Endpoints: endpointRefs(a, b)}
}

// run deploys a charm on new machines, and settles its units.
func (f *fixture) run(archive domain.Charm, count int) {
	f.Helper()
	for _, unit := range must(f, deployCharm(archive, count)).Units {
		f.startMachine(unit.Machine, domain.Agent{})
	}
	f.settleAll()
}

// newRelatedFixture has web/0 and web/1 on machines 1 and 2, and balancer/0 and balancer/1 on 3 and 4, settled in relation 0.
func newRelatedFixture(t *testing.T) *fixture {
	t.Helper()
	f := newWebFixture(t, 2)
	f.run(balancerCharm(), 2)
	must(f, integrate("web", "balancer"))
	f.settleAll()
	return f
}

func (f *fixture) allUnits() []domain.Unit {
	f.Helper()
	return read(f, func(r Reader) ([]domain.Unit, error) {
		return records[domain.Unit](r, `SELECT record FROM unit ORDER BY model, application, number`)
	})
}

// step does the next thing that a unit's agent would, and reports whether there was any.
func (f *fixture) step(key domain.UnitKey) bool {
	f.Helper()
	unit := read(f, func(r Reader) (domain.UnitContext, error) { return r.UnitContext(key) })
	switch _, owes := unit.Owed(); {
	case !unit.Machine.Started():
		return false
	case unit.Unit.Incarnation == "":
		must(f, BeginUnit{Claim: unit.Machine.Claim, Unit: key.Name, Incarnation: "first"})
	case owes:
		must(f, commitOf(unit))
	case unit.Unit.Life != domain.Alive:
		must(f, FinishUnit{Claim: unit.Machine.Claim, Unit: key.Name})
	default:
		return false
	}
	return true
}

// settleAll plays every agent until none has anything to do.
func (f *fixture) settleAll() {
	f.Helper()
	for range 200 {
		if len(lists.Filter(f.allUnits(), func(u domain.Unit) bool { return f.step(u.Key) })) == 0 {
			return
		}
	}
	f.Fatalf("the units never settle: %v", unitNames(f.allUnits()))
}

// progressAfter plays an agent that runs all that a relation hook stands for at once.
func progressAfter(unit domain.UnitContext, hook domain.Hook) domain.UnitProgress {
	progress, id := unit.Unit.Progress, hook.Relation.ID
	in := map[domain.RelationID]domain.RelationProgress{}
	maps.Copy(in, progress.Relations)
	switch hook.Kind {
	case domain.RelationCreated:
		in[id] = domain.RelationProgress{}
	case domain.RelationChanged:
		relation, _ := lists.Find(unit.Relations, func(r domain.UnitRelation) bool { return r.Key.ID == id })
		in[id] = domain.RelationProgress{Seen: &relation.Latest}
	case domain.RelationDeparted, domain.RelationBroken:
		delete(in, id)
	default:
		return progress.After(hook, unit.Goal(), unit.Unit.Charm.String())
	}
	progress.Relations = in
	return progress
}

func (f *fixture) write(name domain.UnitName, id domain.RelationID, changes domain.RelationChanges) CommitHook {
	f.Helper()
	return f.commitChanges(name, domain.UnitChanges{
		LeaderEpoch: f.unit(name).Goal().LeaderEpoch, Relations: map[domain.RelationID]domain.RelationChanges{id: changes},
	})
}

func (f *fixture) data(id domain.RelationID, owner domain.DataOwner) domain.RelationData {
	f.Helper()
	return read(f, func(r Reader) (domain.RelationData, error) {
		data, _, err := r.RelationDataOf(domain.RelationKey{Model: fixtureModel, ID: id}, owner)
		return data, err
	})
}

// hasRelations takes each as "ENDS LIFE".
func (f *fixture) hasRelations(want ...string) {
	f.Helper()
	relations := read(f, func(r Reader) ([]domain.Relation, error) { return r.Relations(fixtureModel) })
	same(f, "the relations", lists.Map(relations, func(r domain.Relation) string { return r.String() + " " + string(r.Life) }), want)
}

// owing checks which units owe a hook, each as "UNIT HOOK".
func (f *fixture) owing(want ...string) {
	f.Helper()
	var got []string
	units := f.allUnits()
	for _, unit := range read(f, func(r Reader) ([]domain.UnitContext, error) { return r.UnitContexts(units) }) {
		if hook, owes := unit.Owed(); owes {
			got = append(got, string(unit.Unit.Key.Name)+" "+hook.Name())
		}
	}
	same(f, "the hooks that are owed", got, want)
}

// wakes checks on which of machines 1 to 4 a commit wakes the agent.
func (f *fixture) wakes(commit CommitHook, want ...string) {
	f.Helper()
	topics := map[string]Topic{}
	for _, id := range []domain.MachineID{"1", "2", "3", "4"} {
		topics[string(id)] = UnitsOn(keyOf(id))
	}
	same(f, "the machines woken", slices.Sorted(maps.Keys(f.woken(topics, func() { must(f, commit) }))), want)
}

// hasSubordinates takes each as "UNIT PRINCIPAL LIFE".
func (f *fixture) hasSubordinates(want ...string) {
	f.Helper()
	units := lists.Filter(f.allUnits(), func(u domain.Unit) bool { return u.Principal != "" })
	same(f, "the subordinates", lists.Map(units, func(u domain.Unit) string { return string(u.Key.Name+" "+u.Principal+" ") + string(u.Life) }), want)
}
