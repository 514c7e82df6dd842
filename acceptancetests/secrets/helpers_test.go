package secrets

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// marker is in every secret's content, so that one search finds any of it.
const marker = "xyzzy"

// noteSecretHooks writes down each secret hook with its environment.
const noteSecretHooks = `case $hook in secret-*) echo "$hook $JUJU_SECRET_ID ${JUJU_SECRET_LABEL:--} ${JUJU_SECRET_REVISION:--}" >> "$notes.secrets";; esac`

// site is a model with db/0, which leads, and db/1, related to web/0. All are on machine 0.
type site struct {
	*harness.Cluster
	testcharm.Recorder
}

func newSite(t *testing.T) site {
	t.Helper()
	c := harness.New(t).Bootstrap(t, "local", "vault")
	s := site{Cluster: c, Recorder: testcharm.NewRecorder(t, c.Home)}
	c.MustRun(t, "add-model", "prod")
	c.MustRun(t, "add-machine")
	c.MustRun(t, "deploy", s.Charm("db", noteSecretHooks).WithMetadata("provides: {server: sql}\n").Archive(t), "--to", "0", "--wait")
	c.MustRun(t, "add-unit", "db", "--to", "0")
	web := s.Charm("web", noteSecretHooks).WithMetadata("requires: {db: sql}\n").
		With(testcharm.Files{"config.yaml": "options: {greeting: {default: hi}, login: {type: secret}}\n"})
	c.MustRun(t, "deploy", web.Archive(t), "--to", "0")
	c.MustRun(t, "integrate", "web", "db", "--wait")
	return s
}

// in runs a script with a unit's hook tools, and returns what it prints.
func (s site) in(t *testing.T, unit, script string) string {
	t.Helper()
	return strings.TrimSpace(s.MustRun(t, "exec", "--unit", unit, "set -e; "+script).Stdout)
}

func (s site) refusedIn(t *testing.T, unit, script, reason string) {
	t.Helper()
	says(t, s.MustFail(t, "exec", "--unit", unit, script).Output(), reason)
}

func (s site) settle(t *testing.T, units ...string) {
	t.Helper()
	for _, unit := range units {
		s.MustRun(t, "wait-for", "unit", unit, "--query", "settled", "--timeout", "2m")
	}
}

// hooksAbout returns the hooks that a unit has run for a secret, each with its label and revision.
func (s site) hooksAbout(t *testing.T, unit, uri string) string {
	t.Helper()
	var hooks []string
	for line := range strings.Lines(s.Note(t, unit, "secrets")) {
		if before, after, found := strings.Cut(strings.TrimSpace(line), " secret:"+idOf(uri)); found {
			hooks = append(hooks, before+after)
		}
	}
	return strings.Join(hooks, ", ")
}

func (s site) waitForHooks(t *testing.T, unit, uri, want string) {
	t.Helper()
	harness.Eventually(t, unit+" to run "+want, func() error {
		if got := s.hooksAbout(t, unit, uri); got != want {
			return fmt.Errorf("it has run %q", got)
		}
		return nil
	})
}

func idOf(uri string) string { return uri[strings.LastIndexAny(uri, ":/")+1:] }

type shownSecret struct {
	Revision                 int
	Owner, Name, Description string
	Checksum                 string
	Content                  struct{ Data map[string]string }
	Revisions                []struct{ Revision int }
	Access                   []struct{ Target, Scope, Role string }
}

func (s site) shown(t *testing.T, args ...string) (byID map[string]shownSecret) {
	t.Helper()
	if err := json.Unmarshal([]byte(s.MustRun(t, append(args, "--format", "json")...).Stdout), &byID); err != nil {
		t.Fatal(err)
	}
	return byID
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

func says(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("want %q in:\n%s", part, text)
	}
}
