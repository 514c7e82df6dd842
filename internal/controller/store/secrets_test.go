package store

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

const firstSecret, secondSecret domain.SecretID = "first000000000000000", "second00000000000000"

func secretHolding(value string) domain.SecretContent {
	return domain.SecretContent{"key": []byte(value)}
}

func setting(value string) domain.SecretChange {
	return domain.SecretChange{Edit: domain.SecretEdit{Content: secretHolding(value)}}
}

func adding(owner domain.SecretParty, label string) domain.SecretChange {
	return domain.SecretChange{AddFor: owner, Edit: domain.SecretEdit{Content: secretHolding("one"), Label: &label}}
}

// secretCommit is the commit of a unit's next hook, in which it believes that it leads.
func (f *fixture) secretCommit(unit domain.UnitName, id domain.SecretID, change domain.SecretChange) CommitHook {
	f.Helper()
	return f.commitChanges(unit, domain.UnitChanges{
		LeaderEpoch: f.unit(unit).Application.LeaderEpoch, Secrets: &domain.SecretChanges{Secrets: map[domain.SecretID]domain.SecretChange{id: change}},
	})
}

// ranSecretHook is secretCommit for the unit's next secret hook, on a clock that says that it is due.
func (f *fixture) ranSecretHook(name domain.UnitName, change domain.SecretChange) CommitHook {
	f.Helper()
	unit := f.unit(name)
	next := unit.Goal().Secrets.Next
	c := f.secretCommit(name, next.Hook.Secret.ID, change)
	c.Commit.Ran, c.Commit.Progress = &domain.RunningHook{Hook: next.Hook, Since: next.Due}, unit.Unit.Progress.After(next.Hook, unit.Goal(), "")
	return c
}

func (f *fixture) secret(id domain.SecretID) domain.Secret {
	f.Helper()
	return read(f, func(r Reader) (domain.Secret, error) { return r.Secret(domain.SecretKey{Model: fixtureModel, ID: id}) })
}

func (f *fixture) secretRevisions(id domain.SecretID) []int {
	f.Helper()
	return lists.Map(f.secret(id).Revisions, func(revision domain.SecretRevision) int { return revision.Number })
}

// wantSecretHook checks a unit's next secret hook, given as its kind and revision.
func (f *fixture) wantSecretHook(unit domain.UnitName, want string) {
	f.Helper()
	hook := f.unit(unit).Goal().Secrets.Next.Hook
	same(f, "the next secret hook of "+string(unit), strings.TrimSpace(strings.TrimSuffix(fmt.Sprint(hook.Kind, " ", hook.Secret.Revision), "0")), want)
}

func (f *fixture) secretRows() (rows int) {
	f.Helper()
	return read(f, func(r Reader) (int, error) {
		err := r.each(into(&rows), `SELECT (SELECT count(*) FROM secret) + (SELECT count(*) FROM secret_content)
			+ (SELECT count(*) FROM secret_grant) + (SELECT count(*) FROM secret_reader)`)
		return rows, err
	})
}

func TestOnlyTheOwnerChangesASecret(t *testing.T) {
	f := newWebFixture(t, 2)
	refused(f, f.secretCommit("web/1", firstSecret, adding("web", "")), "not the leader")
	refused(f, f.secretCommit("web/1", firstSecret, adding("web/0", "")), "permission denied")
	refused(f, f.secretCommit("web/0", "short", adding("web", "")), "20 letters")
	stale := f.secretCommit("web/0", firstSecret, adding("web", ""))
	stale.Commit.Changes.LeaderEpoch--
	refused(f, stale, "not the leader")

	must(f, f.secretCommit("web/0", firstSecret, adding("web/0", "")))
	refused(f, f.secretCommit("web/1", firstSecret, adding("web/1", "")), "already exists")
	for _, change := range []domain.SecretChange{setting("two"), {Remove: true}, {RemoveRevisions: []int{1}}, {Revoke: []domain.SecretGrant{{To: "web"}}}} {
		refused(f, f.secretCommit("web/1", firstSecret, change), "permission denied")
	}
	refused(f, RemoveSecret{Model: fixtureModel, Secret: string(firstSecret)}, "only its charm")
	must(f, f.secretCommit("web/1", firstSecret, domain.SecretChange{Track: 1}))
	same(f, "the rows, with no reader that may not read", f.secretRows(), 2)
}

func TestACommandChangesSecretsWhileItsUnitIsInError(t *testing.T) {
	f := newWebFixture(t, 1)
	c := f.secretCommit("web/0", firstSecret, adding("web", ""))
	c.Commit.Failure = f.failure("web/0").Commit.Failure
	must(f, c)
	same(f, "the rows after a hook that failed", f.secretRows(), 0)
	c.Commit.Number, c.Commit.Ran = c.Commit.Number+1, nil
	must(f, c)
	same(f, "the revisions", f.secretRevisions(firstSecret), []int{1})
}

func TestNoUnitKnowsTwoSecretsByOneLabel(t *testing.T) {
	f := newWebFixture(t, 2)
	must(f, f.secretCommit("web/1", firstSecret, adding("web/1", "mine")))
	refused(f, f.secretCommit("web/1", secondSecret, adding("web/1", "mine")), "already exists")
	refused(f, f.secretCommit("web/0", secondSecret, adding("web", "mine")), "already exists")
	must(f, f.secretCommit("web/0", "third000000000000000", adding("web/0", "mine")))
	must(f, f.secretCommit("web/0", secondSecret, adding("web", "ours")))
	refused(f, f.secretCommit("web/1", secondSecret, domain.SecretChange{ReaderLabel: "mine"}), "already exists")

	// One hook may give a new secret the label of one that it removes.
	replace := f.secretCommit("web/0", secondSecret, domain.SecretChange{Remove: true})
	replace.Commit.Changes.Secrets.Secrets["another0000000000000"] = adding("web", "ours")
	must(f, replace)
}

func TestEachSecretHookRunsOnce(t *testing.T) {
	f := newWebFixture(t, 2)
	must(f, f.secretCommit("web/0", firstSecret, adding("web", "")))
	must(f, f.secretCommit("web/1", firstSecret, domain.SecretChange{Track: 1}))
	must(f, f.secretCommit("web/0", firstSecret, setting("one")))
	same(f, "the revisions after equal content", f.secretRevisions(firstSecret), []int{1})

	reader, owner := map[string]Topic{"reader": UnitsOn(keyOf("2"))}, map[string]Topic{"owner": UnitsOn(keyOf("1"))}
	same(f, "woken", f.woken(reader, func() { must(f, f.secretCommit("web/0", firstSecret, setting("two"))) }), map[string]bool{"reader": true})
	f.wantSecretHook("web/0", "")
	f.wantSecretHook("web/1", "secret-changed 2")
	same(f, "settled", f.unit("web/1").Settled(), false)

	// A revision that comes during the hook brings another.
	during := f.nextCommit("web/1")
	must(f, f.secretCommit("web/0", firstSecret, setting("three")))
	must(f, during)
	f.wantSecretHook("web/1", "secret-changed 3")
	f.wantSecretHook("web/0", "secret-remove 2")
	f.settle("web/0")
	f.settle("web/1")
	same(f, "woken", f.woken(owner, func() { must(f, f.secretCommit("web/1", firstSecret, domain.SecretChange{Track: 3})) }), map[string]bool{"owner": true})

	// A hook that fails is the next leader's to run, even once the first has skipped it.
	failure := f.failure("web/0")
	must(f, failure)
	must(f, MoveLead{Application: web, UUID: "web-uuid", Epoch: f.web().LeaderEpoch, To: "web/1"})
	failed, skip := failure.Commit.Failure.Hook, failure
	same(f, "what has lapsed", f.unit("web/0").Goal().Secrets.Lapsed, failed)
	skip.Commit.Number, skip.Commit.Ran, skip.Commit.Failure = skip.Commit.Number+1, nil, nil
	skip.Commit.Progress = skip.Commit.Progress.After(failed, domain.UnitGoal{}, "")
	must(f, skip)
	f.wantSecretHook("web/1", "secret-remove 1")
	f.settle("web/1")
	f.wantSecretHook("web/1", "")
}

func TestRotationIsTriedAgainUntilItMakesARevision(t *testing.T) {
	f := newWebFixture(t, 1)
	add := adding("web", "")
	add.Edit.Rotate = "daily"
	must(f, f.secretCommit("web/0", firstSecret, add))
	same(f, "settled", f.unit("web/0").Settled(), true)
	var gaps []time.Duration
	for _, value := range []string{"one", "two", "two", "two", "two", "two", "two"} {
		due := f.secret(firstSecret).Rotates
		f.wantSecretHook("web/0", "secret-rotate")
		must(f, f.ranSecretHook("web/0", setting(value)))
		f.settle("web/0")
		gaps = append(gaps, f.secret(firstSecret).Rotates.Sub(due))
	}
	const soon, day = 5 * time.Minute, 24 * time.Hour
	same(f, "the gaps", gaps, []time.Duration{soon, day, soon, soon, soon, soon, day})
	must(f, f.secretCommit("web/0", firstSecret, domain.SecretChange{Edit: domain.SecretEdit{Rotate: domain.RotateNever}}))
	f.wantSecretHook("web/0", "")
}

func TestAnExpiryThatTheHookPutsOffComesAgain(t *testing.T) {
	f := newWebFixture(t, 1)
	add := adding("web/0", "")
	add.Edit.Expires = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	must(f, f.secretCommit("web/0", firstSecret, add))
	must(f, f.ranSecretHook("web/0", domain.SecretChange{Edit: domain.SecretEdit{Expires: add.Edit.Expires.Add(time.Hour)}}))
	f.wantSecretHook("web/0", "secret-expired 1")
	must(f, f.ranSecretHook("web/0", domain.SecretChange{}))
	f.wantSecretHook("web/0", "")
}

func TestAGrantEndsWithItsRelation(t *testing.T) {
	f := newWebFixture(t, 1)
	deploy := f.deployWeb(2, "1")
	deploy.Application.Name, deploy.UUID, deploy.Charm = "proxy", "proxy-uuid", webCharm("proxy", func(d *charm.Definition) {
		d.Endpoints = map[string]charm.Endpoint{"backend": {Role: charm.Requires, Interface: "http"}}
	})
	must(f, deploy)
	f.begin("proxy/0")
	f.settle("proxy/0")
	id := must(f, Integrate{Model: fixtureModel, Endpoints: [2]domain.EndpointRef{{Application: "web"}, {Application: "proxy"}}}).Relation.Key.ID
	// The units stay out of the relation, so that it goes as soon as it is removed.
	commit := func(unit domain.UnitName, change domain.SecretChange) CommitHook {
		c := f.secretCommit(unit, firstSecret, change)
		c.Commit.Progress = f.unit(unit).Unit.Progress
		return c
	}
	mayRead := func(unit domain.UnitName) bool {
		_, err := Read(f.Context(), f.Store, func(r Reader) (domain.Secret, error) {
			return r.ReadableSecret(domain.UnitKey{Model: fixtureModel, Name: unit}, firstSecret)
		})
		return err == nil
	}
	add := adding("web", "")
	add.Grant = []domain.SecretGrant{{To: "other", Relation: &id}}
	refused(f, commit("web/0", add), "does not join")
	add.Grant = []domain.SecretGrant{{To: "proxy/0", Relation: &id}, {To: "proxy/9", Relation: &id}, {To: "proxy", Relation: new(id + 1)}}
	must(f, commit("web/0", add))
	same(f, "who may read", []bool{mayRead("proxy/0"), mayRead("proxy/1")}, []bool{true, false})
	must(f, commit("proxy/0", domain.SecretChange{Track: 1}))
	must(f, commit("web/0", setting("two")))
	f.wantSecretHook("web/0", "")

	must(f, RemoveRelation{Model: fixtureModel, ID: &id})
	same(f, "may read", mayRead("proxy/0"), false)
	f.wantSecretHook("proxy/0", "")
	f.wantSecretHook("web/0", "secret-remove 1")
}

func TestSecretsGoWithTheirOwnersAndReaders(t *testing.T) {
	f := newWebFixture(t, 2)
	must(f, AddSecret{Key: domain.SecretKey{Model: fixtureModel, ID: firstSecret}, Name: "login", Content: secretHolding("one")})
	must(f, GrantSecret{Model: fixtureModel, Secret: "login", Applications: []domain.ApplicationName{"web"}})
	must(f, f.secretCommit("web/1", firstSecret, domain.SecretChange{Track: 1}))
	must(f, f.secretCommit("web/1", secondSecret, adding("web/1", "")))
	must(f, f.secretCommit("web/0", "third000000000000000", adding("web", "")))
	must(f, UpdateSecret{Model: fixtureModel, Secret: "login", Content: secretHolding("two"), AutoPrune: new(true)})
	same(f, "the revisions", f.secretRevisions(firstSecret), []int{1, 2})

	must(f, removeUnits("web/1"))
	f.finishUnit("web/1")
	same(f, "the revisions once the reader has gone", f.secretRevisions(firstSecret), []int{2})
	same(f, "the rows of two secrets and a grant", f.secretRows(), 5)

	// A reader whose first read is committed after that revision was pruned gets the latest, and is told.
	must(f, f.secretCommit("web/0", firstSecret, domain.SecretChange{Track: 1}))
	f.wantSecretHook("web/0", "secret-changed 2")

	must(f, RemoveUnits{Model: fixtureModel, Applications: []domain.ApplicationName{"web"}})
	f.finishUnit("web/0")
	same(f, "the rows of the user's secret", f.secretRows(), 2)
}

func TestSecretsKeepToTheirLimits(t *testing.T) {
	f := newFixture(t)
	add := AddSecret{Key: domain.SecretKey{Model: fixtureModel, ID: firstSecret}, Name: "login", Content: secretHolding(strings.Repeat("x", domain.MaxSecretSize))}
	refused(f, add, "the limit is 1000000")
	add.Content = secretHolding("0")
	for i := range domain.MaxOwnedSecrets {
		add.Key.ID, add.Name = domain.SecretID(fmt.Sprintf("%020d", i)), fmt.Sprint(i)
		must(f, add)
	}
	add.Key.ID, add.Name = firstSecret, "login"
	refused(f, add, "1000 secrets, which is the limit")

	// Making a thousand revisions by commands would take seconds.
	full := f.secret("00000000000000000000")
	latest := full.Latest()
	for full.Revisions = nil; len(full.Revisions) < domain.MaxSecretRevisions-1; {
		full.LastNumber++
		full.Revisions = append(full.Revisions, domain.SecretRevision{Number: full.LastNumber})
	}
	full.Revisions = append(full.Revisions, latest)
	record, err := json.Marshal(full)
	if err == nil {
		_, err = f.writer.Exec(`UPDATE secret SET record = ? WHERE id = ?`, string(record), full.Key.ID)
	}
	if err != nil {
		t.Fatal(err)
	}
	update := UpdateSecret{Model: fixtureModel, Secret: "0", Content: secretHolding("more")}
	refused(f, update, "muster remove-secret 00000000000000000000 --revision 2")
	update.AutoPrune = new(true)
	must(f, update)
}

func TestARemovedSecretIsInNoLaterSnapshot(t *testing.T) {
	f := newFixture(t)
	value := strings.Repeat("sesame", 5000)
	inSnapshot := func() bool {
		snapshot, err := f.Snapshot(f.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = snapshot.Close() }()
		var file bytes.Buffer
		if _, err := snapshot.WriteTo(&file); err != nil {
			t.Fatal(err)
		}
		return bytes.Contains(file.Bytes(), []byte(base64.StdEncoding.EncodeToString([]byte(value[:30]))))
	}
	add := AddSecret{Key: domain.SecretKey{Model: fixtureModel, ID: firstSecret}, Name: "login", Content: secretHolding(value)}
	if _, err := DoFor(f.Context(), f, Origin{User: "admin", Request: "one"}, add); err != nil {
		t.Fatal(err)
	}
	same(f, "in the snapshot", inSnapshot(), true)
	must(f, RemoveSecret{Model: fixtureModel, Secret: "login"})
	same(f, "in the snapshot", inSnapshot(), false)
}
