package store

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/plugins"
)

const teamModel domain.ModelUUID = "team-uuid"

func (w *logWriter) grants() {
	operator(w, AddUser{Invitation: domain.Invitation{User: "dee", Credential: "dee"}, Access: domain.NoAccess})
	operator(w, ChangeModelAccess{User: "dee", Model: fixtureModel, Access: domain.ModelRead})
	mistake(w, ChangeModelAccess{User: "dee", Model: fixtureModel, Access: domain.ModelWrite})
	operator(w, ChangeAccess{User: "dee", Access: domain.Superuser})
	operator(w, ChangeAccess{User: "dee", Access: domain.Superuser, Revoke: true})
	cloud := read(w.fixture, func(r Reader) (domain.Cloud, error) { return r.Cloud(goldenCloud) })
	system(w, NoteCredentialGiven{Model: fixtureModel, Credential: domain.CredentialDigest(cloud.Spec.Credential)})
}

// newTeamFixture has a second model, and a user bob who has nothing.
func newTeamFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	must(f, AddModel{UUID: teamModel, Name: "team"})
	must(f, AddUser{Invitation: domain.Invitation{User: "bob", Credential: "bob"}, Access: domain.NoAccess})
	must(f, RegisterUser{User: "bob", Credential: "bob", KeyDigest: "key"})
	return f
}

func grantBob(access domain.ModelAccess) ChangeModelAccess {
	return ChangeModelAccess{User: "bob", Model: teamModel, Access: access}
}

func revokeBob(access domain.ModelAccess) ChangeModelAccess {
	return ChangeModelAccess{User: "bob", Model: teamModel, Access: access, Revoke: true}
}

func (f *fixture) bobHas(want domain.ModelAccess) {
	f.Helper()
	same(f, "bob's access", read(f, func(r Reader) (domain.User, error) { return r.User("bob") }).AccessTo(teamModel), want)
}

// asBob checks that bob's command is refused for a cause, or with "" that it is not.
func asBob[R any](f *fixture, command Command[R], cause string) {
	f.Helper()
	_, err := DoFor(f.Context(), f, Origin{User: "bob"}, command)
	if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
		f.Fatalf("%s: got %v, want %q", KindOf(command), err, cause)
	}
}

func TestRevokingALevelLeavesTheOneBelow(t *testing.T) {
	f := newTeamFixture(t)
	for _, step := range []struct {
		command ChangeModelAccess
		changed bool
		has     domain.ModelAccess
	}{
		{grantBob(domain.ModelAdmin), true, domain.ModelAdmin},
		{grantBob(domain.ModelRead), false, domain.ModelAdmin},
		{revokeBob(domain.ModelAdmin), true, domain.ModelWrite},
		{revokeBob(domain.ModelWrite), true, domain.ModelRead},
		{revokeBob(domain.ModelAdmin), false, domain.ModelRead},
		{grantBob(domain.ModelAdmin), true, domain.ModelAdmin},
		{revokeBob(domain.ModelRead), true, ""},
		{revokeBob(domain.ModelRead), false, ""},
	} {
		same(f, "changed", must(f, step.command).Changed, step.changed)
		f.bobHas(step.has)
	}
	must(f, ChangeAccess{User: "bob", Access: domain.ReadOnly})
	refused(f, revokeBob(domain.ModelRead), "revoke bob read --all-models")
	must(f, grantBob(domain.ModelWrite))
	must(f, ChangeAccess{User: "bob", Access: domain.Superuser})
	refused(f, ChangeAccess{User: "bob", Access: domain.Superuser, Revoke: true}, "the last admin")
}

func TestGrantsGoWithTheirModelAndSurviveOnlyAnOrdinaryReset(t *testing.T) {
	f := newTeamFixture(t)
	reset := ResetUser{Invitation: domain.Invitation{User: "bob", Credential: "again"}}
	restore := func(generation uint64, name string) {
		must(f, StartGeneration{Generation: generation, Member: domain.MemberID(name), Restoration: &Restoration{
			Attempt: domain.Attempt{Claim: plugins.Claim(name), Instance: nodeNamed(name)}, Admin: domain.CredentialID(name),
		}})
	}
	must(f, grantBob(domain.ModelWrite))
	must(f, reset)
	f.bobHas(domain.ModelWrite)
	restore(2, "second")
	must(f, EnableUser{User: "bob"})
	f.bobHas(domain.ModelWrite)
	restore(3, "third")
	must(f, reset)
	f.bobHas("")

	must(f, grantBob(domain.ModelAdmin))
	must(f, DestroyModel{Model: teamModel})
	must(f, ReapModel{Model: teamModel})
	f.bobHas("")
}

func TestSSHKeysGoWithTheRightToWrite(t *testing.T) {
	f := newTeamFixture(t)
	key, err := sshkeys.Parse(goldenKey)
	f.check(err)
	add := ChangeSSHKeys{Model: teamModel, Add: []sshkeys.Key{key}}
	must(f, grantBob(domain.ModelAdmin))
	asBob(f, ChangeSSHKeys{Model: teamModel, Add: add.Add, For: domain.AdminUser}, "only a superuser")
	asBob(f, add, "")
	same(f, "keys removed with admin", len(must(f, revokeBob(domain.ModelAdmin)).Keys), 0)
	same(f, "keys removed with write", must(f, revokeBob(domain.ModelWrite)).Keys, []domain.UserKey{{Model: teamModel, Line: key.Line}})
}

func TestWhatReachesBeyondAModelIsForSuperusers(t *testing.T) {
	f := newTeamFixture(t)
	must(f, grantBob(domain.ModelAdmin))
	for _, key := range []string{"project", "maas-pool", "charmhub-url"} {
		set := SetModelConfig{Model: teamModel, ConfigChange: ConfigChange{Set: config.Values{key: "theirs"}}}
		asBob(f, set, "only a superuser may set or reset "+key)
		must(f, set)
		asBob(f, SetModelConfig{Model: teamModel, ConfigChange: ConfigChange{Reset: []string{key}}}, "only a superuser")
	}
	asBob(f, Declare{Model: teamModel, Declaration: declaration.Declaration{Controllers: 3}}, "only a superuser")
	for _, to := range []string{"node-0", "NODE-0.maas", "system-id=" + string(nodeNamed("node-0").ID)} {
		asBob(f, AddMachines{Model: teamModel, Count: 1, Placement: parsePlacements(f, to)[0]}, "another model holds that node")
	}
	asBob(f, AddMachines{Model: teamModel, Count: 1, Placement: parsePlacements(f, "free")[0]}, "")

	deploy := f.deployWeb(0, "")
	deploy.Application.Model, deploy.Trust = teamModel, true
	refresh, key := refreshTo(webCharm("two")), deploy.Application
	refresh.Application = key
	asBob(f, deploy, "only a superuser may trust")
	must(f, deploy)
	asBob(f, refresh, "only a superuser may trust")
	asBob(f, Configure{Application: key, Set: map[string]string{"greeting": "mine"}}, "only a superuser may trust")
	asBob(f, Configure{Application: key, Trust: new(false)}, "")
	asBob(f, refresh, "")
	asBob(f, Configure{Application: key, Trust: new(true)}, "only a superuser may trust")
}

func TestAModelNeverHasBothWritersAndTheCloudsCredential(t *testing.T) {
	f := newTeamFixture(t)
	replace := func(key string) NoteCredentialGiven {
		credential := plugins.Credential{Attributes: map[string]string{"key": key}}
		must(f, SetCredential{Cloud: "cloud", Credential: credential})
		return NoteCredentialGiven{Model: teamModel, Credential: domain.CredentialDigest(credential)}
	}
	must(f, replace("first"))
	must(f, grantBob(domain.ModelRead))
	refused(f, grantBob(domain.ModelWrite), "has read the cloud's credential")
	second := replace("second")
	must(f, grantBob(domain.ModelWrite))
	refused(f, second, "root on its machines (bob)")
}

func TestANewGenerationAllowsForReadsOfTheCredentialThatItHasLost(t *testing.T) {
	for name, start := range map[string]StartGeneration{
		"recovery": {Generation: 2, Member: "new", Recovery: &Recovery{Claim: "claim-0"}},
		"restore": {Generation: 2, Member: "new", Restoration: &Restoration{
			Attempt: domain.Attempt{Claim: "new", Instance: nodeNamed("new")}, Admin: "new",
		}},
	} {
		setCredential := func(f *fixture, key string) {
			must(f, SetCredential{Cloud: "cloud", Credential: plugins.Credential{Attributes: map[string]string{"key": key}}})
		}
		forced := grantBob(domain.ModelWrite)
		forced.Force = true
		t.Run(name+" of a model that may have been trusted since", func(t *testing.T) {
			f := newTeamFixture(t)
			setCredential(f, "first")
			must(f, start)
			must(f, grantBob(domain.ModelRead))
			refused(f, grantBob(domain.ModelWrite), "--force")
			setCredential(f, "one that the lost changes had set")
			refused(f, grantBob(domain.ModelAdmin), "--force")
			asBob(f, forced, "only a superuser may grant with --force")
			must(f, forced)
			must(f, grantBob(domain.ModelAdmin))

			must(f, AddModel{UUID: "later-uuid", Name: "later"})
			must(f, ChangeModelAccess{User: "bob", Model: "later-uuid", Access: domain.ModelWrite})
		})
		t.Run(name+" of a model that was trusted", func(t *testing.T) {
			f := newTeamFixture(t)
			setCredential(f, "first")
			deploy := f.deployWeb(0, "")
			deploy.Application.Model, deploy.Trust = teamModel, true
			must(f, deploy)
			must(f, start)
			refused(f, forced, "could have before a restore or recovery")
			setCredential(f, "second")
			must(f, forced)
		})
		t.Run(name+" with no credential", func(t *testing.T) {
			f := newTeamFixture(t)
			must(f, SetCredential{Cloud: "cloud"})
			must(f, start)
			must(f, grantBob(domain.ModelWrite))
		})
	}
}

func TestAModelNeverHasBothWritersAndAProfileOnTheCloudsLXD(t *testing.T) {
	f := newTeamFixture(t)
	f.describeCloud(plugins.Description{Type: domain.ContainerType})
	must(f, AddMachines{Model: teamModel, Count: 1})
	deploy := f.deployProfile("web", "0", lxdKeys{"user.a": "1"})
	deploy.Application.Model = teamModel
	must(f, grantBob(domain.ModelWrite))
	refused(f, deploy, "an LXD profile on the cloud's own hosts")
	must(f, revokeBob(domain.ModelWrite))
	must(f, deploy)
	refused(f, grantBob(domain.ModelWrite), "has an LXD profile")

	machine := domain.MachineKey{Model: teamModel, ID: "0"}
	must(f, Progress{domain.Event{Kind: domain.EventClaimed, Machine: machine, Claim: "profiled", Candidate: plugins.Candidate{Create: true}}})
	must(f, RemoveUnits{Model: teamModel, Units: []domain.UnitName{"web/0"}, Force: true})
	refused(f, grantBob(domain.ModelWrite), `machine 0 of model "team" has an LXD profile`)
	must(f, RemoveMachines{Model: teamModel, IDs: []domain.MachineID{"0"}, Force: true})
	must(f, ReapMachines{Machines: []domain.MachineKey{machine}})
	must(f, Progress{domain.Event{Kind: domain.EventAbandoned, Machine: machine, Claim: "profiled"}})
	must(f, grantBob(domain.ModelWrite))
}

func TestAFormerSuperuserIsNoWriterWhereNoneCouldBeGranted(t *testing.T) {
	f := newTeamFixture(t)
	f.registered("carol")
	credential := plugins.Credential{Attributes: map[string]string{"key": "one"}}
	must(f, SetCredential{Cloud: "cloud", Credential: credential})
	must(f, ChangeAccess{User: "bob", Access: domain.Superuser})
	must(f, grantBob(domain.ModelAdmin))
	must(f, NoteCredentialGiven{Model: teamModel, Credential: domain.CredentialDigest(credential)})
	demote := ChangeAccess{User: "bob", Access: domain.Superuser, Revoke: true}
	refused(f, demote, "muster revoke bob write team")
	must(f, revokeBob(domain.ModelWrite))
	must(f, demote)
	f.bobHas(domain.ModelRead)
}

func TestOnlyASuperuserTakesAnEnrolledHost(t *testing.T) {
	f := newTeamFixture(t)
	f.describeCloud(plugins.Description{Type: "hosts", Traits: plugins.Traits{EnrolledHosts: true}})
	must(f, grantBob(domain.ModelWrite))
	asBob(f, AddMachines{Model: teamModel, Count: 1}, "only a superuser may give a model an enrolled host")
}

// describeCloud changes what no command can: the kind of the fixture's cloud.
func (f *fixture) describeCloud(description plugins.Description) {
	f.Helper()
	transaction, err := begin(f.Context(), f.writer)
	f.check(err)
	defer transaction.end()
	f.check((&tx{Reader: Reader{sql: transaction}}).putCloud(domain.Cloud{Name: "cloud", Description: description}))
	f.check(transaction.commit())
}
