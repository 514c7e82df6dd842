package secrets

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// The steps share one cluster, and each needs those before it to have passed.
func TestSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, site)
	}{
		{"a user's secret", usersSecret},
		{"limits", limits},
		{"a charm's secret", charmsSecret},
		{"expiry outlasts a restart and a change of leader", expiry},
		{"content is written nowhere else", contentIsNowhereElse},
		{"secrets go with their owners", removal},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, s) }) {
			t.Fatal(s.Run(t, "status"))
		}
	}
}

func usersSecret(t *testing.T, s site) {
	file := filepath.Join(t.TempDir(), "login.yaml")
	if err := os.WriteFile(file, []byte("password: xyzzy-1\r\nport: 0123\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	uri := strings.TrimSpace(s.MustRun(t, "add-secret", "login", "--file", file, "blob#base64=/wA=", "--info", "for web").Stdout)
	id := idOf(uri)
	says(t, s.MustFail(t, "add-secret", "login", "key=xyzzy").Stderr, "already exists")
	says(t, s.MustRun(t, "secrets").Stdout, id+"  login  <model>  never")
	revealed := s.shown(t, "show-secret", "login", "--reveal")[id]
	equal(t, "the content", revealed.Content.Data, map[string]string{"password": "xyzzy-1", "port": "0123", "blob#base64": "/wA="})
	says(t, s.MustRun(t, "audit-log", "--action", "reveal-secret").Stdout, id)

	s.MustRun(t, "config", "web", "login="+uri, "--wait")
	const read = `secret-get "$(config-get login)" password`
	s.refusedIn(t, "web/0", read, "permission denied")
	s.MustRun(t, "grant-secret", "login", "web")
	equal(t, "the password", s.in(t, "web/0", read), "xyzzy-1")
	s.refusedIn(t, "db/0", "secret-get "+uri, "permission denied")

	s.MustRun(t, "update-secret", uri, "password=xyzzy-2", "--auto-prune", "--name", "db-login")
	s.MustRun(t, "update-secret", "db-login", "password=xyzzy-2")
	s.settle(t, "web/0")
	equal(t, "the reader's hooks", s.hooksAbout(t, "web/0", uri), "secret-changed - -")
	equal(t, "the revisions", s.shown(t, "show-secret", id, "--revisions")[id].Revisions, "[{1} {2}]")
	equal(t, "the old password", s.shown(t, "show-secret", id, "--reveal", "--revision", "1")[id].Content.Data["password"], "xyzzy-1")
	equal(t, "the passwords", s.in(t, "web/0", read+" --peek; "+read+"; "+read+" --refresh; "+read), "xyzzy-2\nxyzzy-1\nxyzzy-2\nxyzzy-2")
	equal(t, "the revisions, once pruned", s.shown(t, "show-secret", id, "--revisions")[id].Revisions, "[{2}]")

	s.MustRun(t, "revoke-secret", "db-login", "web")
	s.refusedIn(t, "web/0", read, "permission denied")
	s.MustRun(t, "remove-secret", "db-login")
	s.refusedIn(t, "web/0", read, "not found")
}

func limits(t *testing.T, s site) {
	largest := strings.Repeat("x", 1_000_000-len("key"))
	if result := s.RunWithInput(t, largest, "add-secret", "large", "key#file=-"); !strings.HasPrefix(result.Stdout, "secret:") {
		t.Fatal(result)
	}
	says(t, s.RunWithInput(t, largest+"x", "update-secret", "large", "key#file=-").Stderr, "the limit is 1000000")
	s.MustRun(t, "remove-secret", "large", "--revision", "1")
	equal(t, "the secrets", s.shown(t, "list-secrets"), "map[]")
	equal(t, "the size that a charm reads back", s.in(t, "db/0", `id=$(head -c 999997 /dev/urandom | secret-add key#file=-); echo $id > large`)+
		s.in(t, "db/0", `secret-get $(cat large) key#base64 | base64 -d | wc -c; secret-remove $(cat large)`), len(largest))
}

func charmsSecret(t *testing.T, s site) {
	s.refusedIn(t, "db/0", "secret-add --label root password=xyzzy-0; echo ended early >&2; exit 1", "ended early")
	s.refusedIn(t, "db/1", "secret-add password=xyzzy-0", "this unit is not the leader")
	uri := s.in(t, "db/0", `id=$(secret-add --label root password=xyzzy-1); secret-grant $id -r $(relation-ids server); echo $id`)
	equal(t, "the grants", s.shown(t, "show-secret", uri)[idOf(uri)].Access, "[{application-web relation-web.db#db.server view}]")
	equal(t, "the application's secrets", len(s.shown(t, "secrets", "--owner", "application-db")), 1)
	says(t, s.MustFail(t, "remove-secret", uri).Stderr, "only its charm")
	equal(t, "what a follower reads", s.in(t, "db/1", "secret-get --label root --peek password"), "xyzzy-1")
	equal(t, "what the reader reads", s.in(t, "web/0", "secret-get "+uri+" --label theirs password"), "xyzzy-1")
	s.refusedIn(t, "web/0", "secret-set "+uri+" password=xyzzy-0", "permission denied")

	release := s.Hold(t, "web/0", "secret-changed")
	s.in(t, "db/0", "secret-set "+uri+" password=xyzzy-2")
	says(t, s.MustRun(t, "show-unit", "web/0").Stdout, "secret-changed")
	release()
	s.settle(t, "web/0", "db/0")
	equal(t, "the reader's hooks", s.hooksAbout(t, "web/0", uri), "secret-changed theirs -")
	equal(t, "the owner's hooks, while revision 1 is in use", s.hooksAbout(t, "db/0", uri), "")
	equal(t, "the new password", s.in(t, "web/0", "secret-get --label theirs --refresh password"), "xyzzy-2")
	s.settle(t, "db/0")
	equal(t, "the owner's hooks", s.hooksAbout(t, "db/0", uri), "secret-remove root 1")

	s.in(t, "db/0", "secret-set "+uri+" password=xyzzy-3")
	s.MustRun(t, "remove-relation", "web", "db", "--wait")
	s.refusedIn(t, "web/0", "secret-get "+uri, "permission denied")
	s.settle(t, "db/0")
	equal(t, "the owner's hooks, once the reader has left", s.hooksAbout(t, "db/0", uri), "secret-remove root 1, secret-remove root 2")
}

func expiry(t *testing.T, s site) {
	uri := s.in(t, "db/0", "secret-add --label brief --expire 1s token=xyzzy-1")
	s.waitForHooks(t, "db/0", uri, "secret-expired brief 1")
	s.settle(t, "db/0")
	s.in(t, "db/0", "secret-add --owner unit token=xyzzy-1")
	node := s.ModelNode(t, "prod", "0")
	node.PowerCut(t)
	s.MustRun(t, "remove-unit", "db/0", "--no-prompt")
	node.PowerOn(t)
	s.WaitForModel(t, "prod", "db/1 to lead alone", func(status harness.Status) error {
		if units := status.Units(); len(units) != 2 || !units["db/1"].Leader {
			return fmt.Errorf("the units are %+v", units)
		}
		return nil
	})
	s.in(t, "db/1", "secret-set "+uri+" --expire 2020-01-01T00:00:00Z token=xyzzy-2")
	s.waitForHooks(t, "db/1", uri, "secret-remove brief 1, secret-expired brief 2")
	equal(t, "the first leader's hooks", s.hooksAbout(t, "db/0", uri), "secret-expired brief 1")
}

// holdsContent looks for the marker as it is, and as the start of a value in base64.
func holdsContent(text []byte) bool {
	return bytes.Contains(text, []byte(marker)) || bytes.Contains(text, []byte(base64.StdEncoding.EncodeToString([]byte(marker+"-"))))
}

func contentIsNowhereElse(t *testing.T, s site) {
	// No hook follows this commit, so only the agent's own care takes it off the disk.
	s.in(t, "web/0", "secret-add token=xyzzy-1")
	for _, args := range [][]string{
		{"status", "--format", "yaml"}, {"show-unit", "db/1", "web/0"}, {"audit-log", "--format", "json"}, {"secrets", "--revisions", "--format", "yaml"},
		{"debug-log", "--replay", "--no-tail", "--level", "DEBUG"}, {"debug-log", "-m", "controller", "--replay", "--no-tail", "--level", "DEBUG"},
		{"show-status-log", "db/1"}, {"engine-report", "0"},
	} {
		if result := s.MustRun(t, args...); holdsContent([]byte(result.Output())) {
			t.Errorf("a secret is in %v", result)
		}
	}
	harness.Eventually(t, "the machine's disk to hold no secret", func() error {
		return filepath.WalkDir(s.ModelNode(t, "prod", "0").Dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			// The binaries are large, and never change.
			if info, err := entry.Info(); err != nil || info.Mode()&0o100 != 0 {
				return err
			}
			content, err := os.ReadFile(path)
			if holdsContent(content) {
				return fmt.Errorf("%s holds one", path)
			}
			return err
		})
	})
}

func removal(t *testing.T, s site) {
	equal(t, "the secrets of the unit that has gone", s.shown(t, "secrets", "--owner", "db/0"), "map[]")
	s.MustRun(t, "remove-application", "db", "--no-prompt", "--wait")
	equal(t, "the secrets that are left, which are web's", len(s.shown(t, "secrets")), 1)
	uri := strings.TrimSpace(s.MustRun(t, "add-secret", "last", "key=xyzzy-1").Stdout)
	s.MustRun(t, "grant-secret", "last", "web")
	s.in(t, "web/0", "secret-get "+uri)
	s.MustRun(t, "destroy-model", "prod", "--no-prompt")
}
