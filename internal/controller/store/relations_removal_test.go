package store

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// removalRun is one random history of a model. A storage error, such as a broken foreign key, fails it.
type removalRun struct {
	*fixture
	draw  *rapid.T
	model domain.ModelUUID
}

func TestRemovingAnythingInAnyOrderEnds(t *testing.T) {
	rapid.Check(t, func(draw *rapid.T) {
		run := removalRun{fixture: newFixture(t), draw: draw, model: "work"}
		defer func() { _ = run.Close() }()
		run.build()
		actions := []func(){run.relate, run.unrelate, run.removeUnit, run.removeApplication, run.removeMachine, run.reap, run.loseDisk, run.refresh, run.addUnit,
			run.shareSecrets, run.shareSecrets, run.runAction, run.steps, run.steps, run.steps}
		for range rapid.IntRange(0, 20).Draw(draw, "actions") {
			oneOf(run, actions)()
			run.checkRules()
		}
		run.end()
	})
}

func oneOf[T any](run removalRun, choices []T) T {
	return choices[rapid.IntRange(0, len(choices)-1).Draw(run.draw, "choice")]
}

// attempt sends a command that may be refused.
func attempt[R any](run removalRun, command Command[R]) {
	run.draw.Logf("%s %+v", KindOf(command), command)
	if _, err := Do(run.Context(), run, command); err != nil && !domain.IsRefusal(err) {
		run.draw.Fatalf("%s would stop a replica: %v", KindOf(command), err)
	}
}

func (run removalRun) force() bool { return rapid.Bool().Draw(run.draw, "force") }

func (run removalRun) key(name domain.ApplicationName) domain.ApplicationKey {
	return domain.ApplicationKey{Model: run.model, Name: name}
}

func (run removalRun) build() {
	must(run.fixture, AddModel{UUID: run.model, Name: "work"})
	for _, id := range must(run.fixture, AddMachines{Model: run.model, Count: 2}).IDs {
		event := domain.Event{Kind: domain.EventClaimed, Machine: domain.MachineKey{Model: run.model, ID: id}, Claim: "work-" + plugins.Claim(id), Candidate: plugins.Candidate{Create: true}}
		must(run.fixture, Progress{event})
		must(run.fixture, ReportStarted{Claim: event.Claim})
	}
	for _, deploy := range []Deploy{deployCharm(ringCharm("ring"), 2), deployCharm(balancerCharm(), 1), deployCharm(logsCharm(), 0), deployCharm(subordinateCharm("audit"), 0)} {
		deploy.Application.Model, deploy.Placements = run.model, parsePlacements(run.fixture, "0,1")[:deploy.Count]
		withBackup(&deploy.Charm.Definition)
		must(run.fixture, deploy)
	}
	for _, pair := range relatable {
		must(run.fixture, Integrate{Model: run.model, Endpoints: pair})
	}
	for range rapid.IntRange(0, 12).Draw(run.draw, "rounds") {
		for _, unit := range run.allUnits() {
			run.step(unit.Key)
		}
	}
}

var relatable = [][2]domain.EndpointRef{
	endpointRefs("ring", "balancer"), endpointRefs("ring", "logs"), endpointRefs("balancer", "logs"), endpointRefs("ring", "audit"), endpointRefs("audit:host", "logs"),
}

func (run removalRun) relate() {
	attempt(run, Integrate{Model: run.model, Endpoints: oneOf(run, relatable)})
}

func (run removalRun) unrelate() {
	attempt(run, RemoveRelation{Model: run.model, Endpoints: oneOf(run, relatable), Force: run.force()})
}

func (run removalRun) withUnit(act func(domain.Unit)) {
	if units := run.allUnits(); len(units) > 0 {
		act(oneOf(run, units))
	}
}

func (run removalRun) removeUnit() {
	run.withUnit(func(unit domain.Unit) {
		attempt(run, RemoveUnits{Model: run.model, Units: []domain.UnitName{unit.Key.Name}, Force: run.force()})
	})
}

func (run removalRun) removeApplication() {
	names := rapid.SliceOfN(rapid.SampledFrom([]domain.ApplicationName{"ring", "balancer", "logs", "audit"}), 1, 2).Draw(run.draw, "applications")
	attempt(run, RemoveUnits{Model: run.model, Applications: names, Force: run.force()})
}

func (run removalRun) removeMachine() {
	attempt(run, RemoveMachines{Model: run.model, IDs: []domain.MachineID{oneOf(run, []domain.MachineID{"0", "1"})}, Force: run.force()})
}

func (run removalRun) reap() {
	run.withUnit(func(unit domain.Unit) { attempt(run, ReapUnits{Units: []domain.UnitKey{unit.Key}}) })
	if dying := read(run.fixture, Reader.DyingRelations); len(dying) > 0 {
		attempt(run, ReapRelations{Relations: []domain.RelationKey{oneOf(run, dying).Key}})
	}
}

func (run removalRun) loseDisk() {
	run.withUnit(func(unit domain.Unit) {
		attempt(run, BeginUnit{Claim: "work-" + plugins.Claim(unit.Machine), Unit: unit.Key.Name, Incarnation: domain.Incarnation(fmt.Sprint(run.index)), Replaces: unit.Incarnation})
	})
}

func (run removalRun) refresh() {
	attempt(run, RefreshApplication{Application: run.key("ring"), Charm: oneOf(run, []domain.Charm{ringCharm(), ringCharm("ring")})})
}

func (run removalRun) addUnit() {
	attempt(run, AddUnits{Application: run.key("ring"), Count: 1, Placements: parsePlacements(run.fixture, oneOf(run, []string{"0", "1"}))})
}

// commitSecret has a command of a unit change a secret.
func (run removalRun) commitSecret(key domain.UnitKey, id domain.SecretID, change domain.SecretChange) {
	unit := read(run.fixture, func(r Reader) (domain.UnitContext, error) { return r.UnitContext(key) })
	commit := commitOf(unit)
	commit.Commit.Ran, commit.Commit.Progress = nil, unit.Unit.Progress
	commit.Commit.Changes = domain.UnitChanges{
		LeaderEpoch: unit.Application.LeaderEpoch, Secrets: &domain.SecretChanges{Secrets: map[domain.SecretID]domain.SecretChange{id: change}},
	}
	attempt(run, commit)
}

// shareSecrets has a unit grant a new secret through each of its relations, every unit read it if it may, and the owner revise it.
func (run removalRun) shareSecrets() {
	run.withUnit(func(owner domain.Unit) {
		id, name := domain.SecretID(fmt.Sprintf("%020d", run.index)), owner.Key.Name
		change := adding(oneOf(run, []domain.SecretParty{domain.SecretParty(name), domain.SecretParty(name.Application())}), "")
		for _, relation := range read(run.fixture, func(r Reader) ([]domain.Relation, error) { return r.RelationsOf(owner.Key.Application()) }) {
			_, remote := relation.EndsFor(name.Application())
			to := oneOf(run, []domain.SecretParty{domain.SecretParty(remote.Application), domain.SecretParty(remote.Application.Unit(0))})
			change.Grant = append(change.Grant, domain.SecretGrant{To: to, Relation: &relation.Key.ID})
		}
		run.commitSecret(owner.Key, id, change)
		for _, reader := range run.allUnits() {
			run.commitSecret(reader.Key, id, domain.SecretChange{Track: 1})
		}
		run.commitSecret(owner.Key, id, setting("two"))
	})
}

func (run removalRun) runAction() {
	run.withUnit(func(unit domain.Unit) {
		attempt(run, RunAction{Model: run.model, Units: []domain.UnitName{unit.Key.Name}, Action: "backup"})
		if len(unit.Tasks) > 0 {
			attempt(run, StartTask{Claim: "work-" + plugins.Claim(unit.Machine), Unit: unit.Key.Name, Incarnation: unit.Incarnation, Task: unit.Tasks[0].ID, Attempt: "first"})
		}
	})
}

func (run removalRun) steps() {
	for range 6 {
		run.withUnit(func(unit domain.Unit) { run.step(unit.Key) })
	}
}

// checkRules looks for the rows that no command may leave.
func (run removalRun) checkRules() {
	for rule, query := range map[string]string{
		"a dying relation has a unit in it": `SELECT 1 FROM relation r WHERE life = 'dying'
			AND NOT EXISTS (SELECT 1 FROM relation_data WHERE relation = r.id AND standing = 'in')`,
		"a unit that is in a relation exists and knows it": `SELECT 1 FROM relation_data d WHERE standing = 'in' AND NOT EXISTS (SELECT 1 FROM unit u
			WHERE u.application || '/' || number = d.owner AND u.record -> ('$.progress.relations."' || d.relation || '"') IS NOT NULL)`,
		"only an alive unit, or one in a dying relation, has not departed": `SELECT 1 FROM relation_data d JOIN relation r ON r.id = d.relation
			WHERE standing != 'application' AND d.record -> '$.departed' IS NULL AND NOT EXISTS (SELECT 1 FROM unit u
				WHERE u.application || '/' || number = d.owner AND (u.life = 'alive' OR r.life = 'dying') AND d.standing = 'in')`,
		"a secret's reader owns it or has a grant": `SELECT 1 FROM secret_reader r JOIN secret s ON s.id = r.secret WHERE s.owner NOT IN (r.unit, r.application)
			AND NOT EXISTS (SELECT 1 FROM secret_grant g WHERE g.secret = s.id AND g.party IN (r.unit, r.application))`,
		"an old revision is unused unless a unit tracks it": `SELECT 1 FROM secret s, json_each(s.record, '$.revisions') v WHERE v.value ->> '$.number' != latest
			AND (v.value -> '$.unused' IS NULL) != EXISTS (SELECT 1 FROM secret_reader WHERE secret = s.id AND revision = v.value ->> '$.number')`,
		"a task that has not ended has its unit": `SELECT 1 FROM task t WHERE NOT ended
			AND NOT EXISTS (SELECT 1 FROM unit u WHERE u.application || '/' || number = t.record ->> '$.unit')`,
		"an alive relation has alive applications": `SELECT 1 FROM relation r JOIN application a ON a.name IN (provider, requirer) WHERE r.life = 'alive' AND a.life != 'alive'`,
		"a dying application waits for something": `SELECT 1 FROM application a WHERE life = 'dying'
			AND NOT EXISTS (SELECT 1 FROM unit WHERE application = a.name) AND NOT EXISTS (SELECT 1 FROM relation WHERE a.name IN (provider, requirer))`,
		"an alive subordinate has an alive principal and relation": `SELECT 1 FROM unit s WHERE life = 'alive' AND record -> '$.principal' IS NOT NULL
			AND NOT EXISTS (SELECT 1 FROM unit p JOIN relation r ON provider = p.application AND requirer = s.application
				WHERE p.application || '/' || p.number = s.record ->> '$.principal' AND p.life = 'alive' AND r.life = 'alive')`,
		"a principal has one subordinate of an application": `SELECT 1 FROM unit WHERE record -> '$.principal' IS NOT NULL
			GROUP BY application, record ->> '$.principal' HAVING count(*) > 1`,
	} {
		if read(run.fixture, func(r Reader) (bool, error) { return r.exists(query) }) {
			run.draw.Fatalf("broken: %s\n%s", rule, run.rows())
		}
	}
}

// end lets what is dying go, or destroys all the rest, with only the agents' help.
func (run removalRun) end() {
	remains := `SELECT 1 FROM application UNION SELECT 1 FROM relation_data UNION SELECT 1 FROM charm UNION SELECT 1 FROM secret_content`
	switch oneOf(run, []string{"wait", "model", "controller"}) {
	case "model":
		attempt(run, DestroyModel{Model: run.model, Force: run.force()})
	case "controller":
		attempt(run, Destroy{Force: run.force()})
	default:
		remains = `SELECT 1 FROM (SELECT life FROM application UNION SELECT life FROM unit UNION SELECT life FROM relation) WHERE life != 'alive'`
	}
	run.checkRules()
	run.settleAll()
	run.checkRules()
	if read(run.fixture, func(r Reader) (bool, error) { return r.exists(remains) }) {
		run.draw.Fatalf("the removal never ends:\n%s", run.rows())
	}
}
