package hooktool_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

// A new secret's id is random, so it has no place in a transcript.
func TestAHookUsesTheSecretsThatItAdds(t *testing.T) {
	u := &unit{input: strings.Repeat("x", domain.MaxSecretSize-len("key"))}
	config := u.config()
	config.Environment.Model = "uuid"
	hook := hooktool.NewContext(config)
	call := func(want string, args ...string) string {
		t.Helper()
		reply := hook.Call(t.Context(), args[0], args[1:], u)
		if !strings.Contains(reply.Stdout+reply.Stderr, want) || want == "" && reply.ExitCode != 0 {
			t.Fatalf("%q gave %+v; want %q", args, reply, want)
		}
		return strings.TrimSpace(reply.Stdout)
	}
	uri := call("secret://uuid/", "secret-add", "--label", "new", "--rotate", "daily", "--expire", "2020-01-01T00:00:00", "key=one")
	id := domain.SecretID(strings.TrimPrefix(uri, "secret://uuid/"))
	call("", "secret-set", id.URI(), "key=two")
	call("two", "secret-get", "--label", "new", "key")
	call(`{"revision":1,"label":"new","owner":"application","rotation":"daily","expiry":"2020-01-01T00:00:00Z"}`, "secret-info-get", uri, "--format=json")
	call(string(id), "secret-ids")
	call("already exists", "secret-add", "--owner", "unit", "--label", "new", "key=one")
	var large []string
	for range 3 {
		large = append(large, call("secret:", "secret-add", "key#file=in"))
	}
	call("the limit is 4000000", "secret-add", "key#file=in")
	for _, uri := range large {
		call("", "secret-remove", uri, "--revision", "1")
		call("", "secret-remove", uri)
	}
	changes, _ := hook.Outcome(true)
	if added := changes.Secrets.Secrets[id]; len(changes.Secrets.Secrets) != 1 || added.AddFor != "web" || added.Reads() || changes.LeaderEpoch != u.epoch {
		t.Errorf("the hook changed %+v in epoch %d", changes.Secrets, changes.LeaderEpoch)
	}
}
