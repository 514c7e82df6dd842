package charms

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

const dataResource = "resources: {data: {type: file, filename: data.txt}}"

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

func wantRefusal(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if result.Code <= 0 || !strings.Contains(result.Stderr, text) {
			t.Errorf("not refused with %q:\n%s", text, result)
		}
	}
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

type application struct {
	Origin   string `json:"charm-origin"`
	Channel  string `json:"charm-channel"`
	Revision int    `json:"charm-rev"`
}

// applications leaves out the one that stands for the controllers.
func applications(t *testing.T, c *harness.Cluster) map[string]application {
	t.Helper()
	var status struct{ Applications map[string]application }
	must(t, json.Unmarshal([]byte(c.MustRun(t, "status", "--format", "json").Stdout), &status))
	delete(status.Applications, "controller")
	return status.Applications
}

func wantApplications(t *testing.T, c *harness.Cluster, names ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(applications(t, c))); !slices.Equal(got, names) {
		t.Fatalf("applications: got %q, want %q", got, names)
	}
}

func storedAt(node harness.Node, content []byte) string {
	return filepath.Join(node.Dir, "binaries", testcharm.SHA256(content))
}

func holds(node harness.Node, content []byte) bool {
	_, err := os.Stat(storedAt(node, content))
	return err == nil
}

func waitUntilHeld(t *testing.T, want bool, nodes []harness.Node, contents ...[]byte) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("the files' being held to be ", want), func() error {
		for _, node := range nodes {
			for _, content := range contents {
				if holds(node, content) != want {
					return fmt.Errorf("not so for %s", storedAt(node, content))
				}
			}
		}
		return nil
	})
}
