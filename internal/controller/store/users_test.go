package store

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
)

// as commits a command for a user.
func as[R any](f *fixture, user domain.UserName, command Command[R]) R {
	f.Helper()
	result, err := DoFor(f.Context(), f, Origin{User: user}, command)
	if err != nil {
		f.Fatalf("%s: %v", KindOf(command), err)
	}
	return result
}

// registered adds an admin whose credential is their name.
func (f *fixture) registered(names ...domain.UserName) {
	f.Helper()
	for _, name := range names {
		must(f, RescueAdmin{domain.Invitation{User: name, Credential: domain.CredentialID(name)}})
		must(f, RegisterUser{User: name, Credential: domain.CredentialID(name), KeyDigest: "key"})
	}
}

// keysNamed makes a key for each comment, always the same one.
func keysNamed(f *fixture, comments ...string) (keys []sshkeys.Key) {
	f.Helper()
	for _, comment := range comments {
		seed := make([]byte, ed25519.SeedSize)
		copy(seed, comment)
		public, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(seed).Public())
		if err != nil {
			f.Fatal(err)
		}
		keys = append(keys, sshkeys.List(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))+" "+comment)...)
	}
	return keys
}

func keyConfig(f *fixture, comments ...string) config.Values {
	return config.Values{sshkeys.ConfigKey: strings.Join(sshkeys.Lines(keysNamed(f, comments...)), "\n")}
}

func (f *fixture) wantKeys(model domain.ModelUUID, want ...string) {
	f.Helper()
	setting := read(f, func(r Reader) (ModelContext, error) { return r.ModelContext(model) })
	var got []string
	for _, key := range sshkeys.List(setting.Model.EffectiveConfig(setting.Cluster)[sshkeys.ConfigKey]) {
		got = append(got, key.Comment)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("model %s has keys %q, want %q", model, got, want)
	}
}

func TestSSHKeysGoWithTheirLastOwner(t *testing.T) {
	f := newFixture(t)
	f.registered("admin", "alice", "bob")
	must(f, SetModelDefaults{ConfigChange{Set: keyConfig(f, "nobody's", "claimed")}})
	as(f, "alice", SetModelDefaults{ConfigChange{Set: keyConfig(f, "nobody's", "claimed", "by-default")}})
	as(f, "admin", AddModel{UUID: "inherits", Name: "inherits"})
	as(f, "alice", AddModel{UUID: "added", Name: "added", Config: keyConfig(f, "nobody's", "by-add-model")})
	as(f, "admin", AddModel{UUID: "set", Name: "set", Config: keyConfig(f, "admin's")})
	as(f, "alice", SetModelConfig{Model: "set", ConfigChange: ConfigChange{Set: keyConfig(f, "admin's", "by-config")}})
	// This copies the defaults into the model, with their owners.
	as(f, "bob", ChangeSSHKeys{Model: fixtureModel, Add: keysNamed(f, "shared")})
	as(f, "alice", ChangeSSHKeys{Model: fixtureModel, Add: keysNamed(f, "shared", "nobody's", "by-add-key")})
	as(f, "admin", ChangeSSHKeys{Model: fixtureModel, Add: keysNamed(f, "for-alice", "claimed"), For: "alice"})
	refused(f, ChangeSSHKeys{Model: fixtureModel, Add: keysNamed(f, "stray"), For: "carol"}, `"carol" not found`)

	must(f, ResetUser{domain.Invitation{User: "alice", Credential: "second"}})
	f.wantKeys("set", "admin's", "by-config")

	must(f, RemoveUser{User: "alice"})
	f.wantKeys(fixtureModel, "nobody's", "shared")
	f.wantKeys("inherits", "nobody's", "claimed")
	f.wantKeys("added", "nobody's")
	f.wantKeys("set", "admin's")

	if removal := must(f, RemoveUser{User: "bob"}); len(removal.Keys) != 1 {
		t.Errorf("bob's removal took %v, want the shared key", removal.Keys)
	}
	f.wantKeys(fixtureModel, "nobody's")
}

func TestARestoreSuspendsAllButItsOwnCertificate(t *testing.T) {
	f := newFixture(t)
	f.registered("admin", "alice", "bob")
	must(f, AddUser{Invitation: domain.Invitation{User: "carol", Credential: "carol"}, Access: domain.Superuser})
	for _, user := range []domain.UserName{"admin", "alice", "bob"} {
		as(f, user, ChangeSSHKeys{Model: fixtureModel, Add: keysNamed(f, string(user))})
	}
	must(f, StartGeneration{Generation: 2, Member: "m-new", Restoration: &Restoration{
		Attempt: domain.Attempt{Claim: "claim-new", Instance: nodeNamed("node-new")}, Admin: "restorer",
	}})
	want := func(name domain.UserName, credential domain.CredentialID, refusal string) {
		t.Helper()
		err := read(f, func(r Reader) (domain.User, error) { return r.User(name) }).CheckCredential(name, credential)
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Fatalf("certificate %s of %s: got %v, want %q", credential, name, err, refusal)
		}
	}
	want("admin", "restorer", "")
	want("admin", "admin", "muster enable-user admin")
	want("alice", "alice", "muster enable-user alice")
	register := RegisterUser{User: "carol", Credential: "carol", KeyDigest: "key"}
	refused(f, register, "muster enable-user carol")
	refused(f, RemoveUser{User: "admin"}, "last admin")
	refused(f, ChangeSSHKeys{Model: fixtureModel, Add: keysNamed(f, "more"), For: "alice"}, "muster enable-user alice")
	f.wantKeys(fixtureModel, "admin")

	must(f, ResetUser{domain.Invitation{User: "bob", Credential: "bob-again"}})
	must(f, RegisterUser{User: "bob", Credential: "bob-again", KeyDigest: "key"})
	for _, user := range []domain.UserName{"alice", "bob", "carol"} {
		must(f, EnableUser{User: user})
	}
	must(f, register)
	want("alice", "alice", "")
	want("bob", "bob", "revoked")
	want("bob", "bob-again", "")
	want("admin", "admin", "muster enable-user admin")
	f.wantKeys(fixtureModel, "admin", "alice")

	must(f, RemoveUser{User: "alice"})
	f.wantKeys(fixtureModel, "admin")
}
