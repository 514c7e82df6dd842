package site

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// simulate starts a MAAS that a sandbox's client knows. By the end of the test,
// muster must have given back all that it took.
func simulate(t *testing.T, sandbox *harness.Sandbox, config maassim.Config) *maassim.Sim {
	t.Helper()
	config.Dir = sandbox.MAASDir()
	sim, err := maassim.Start(context.WithoutCancel(t.Context()), config)
	must(t, err)
	t.Cleanup(func() {
		if held := sim.Owned(); t.Failed() {
			t.Log(sandbox.Run(t, "status", "--format", "yaml"))
		} else if len(held) > 0 {
			t.Errorf("nodes have leaked: %+v", held)
		}
		must(t, sim.Close())
	})
	sandbox.MustRun(t, "add-cloud", "maas", "-f", sim.CloudsFile())
	sandbox.MustRun(t, "add-credential", "maas", "-f", sim.CredentialsFile())
	return sim
}
