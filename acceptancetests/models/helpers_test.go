package models

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

type machine struct {
	harness.Machine
	Label      string             `json:"label"`
	Hostname   string             `json:"hostname"`
	Containers map[string]machine `json:"containers"`
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func decode[T any](t *testing.T, c *harness.Cluster, args ...string) (value T) {
	t.Helper()
	result := c.MustRun(t, args...)
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("%v\n%s", err, result)
	}
	return value
}

func machinesOf(t *testing.T, c *harness.Cluster, model string) map[string]machine {
	t.Helper()
	return decode[struct{ Machines map[string]machine }](t, c, "status", "-m", model, "--format", "json").Machines
}

func modelNames(t *testing.T, c *harness.Cluster) (names []string) {
	t.Helper()
	for _, model := range decode[struct{ Models []struct{ Name string } }](t, c, "models", "--format", "json").Models {
		names = append(names, model.Name)
	}
	return names
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func wantOutput(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(result.Output()), " "), text) {
			t.Errorf("the output lacks %q:\n%s", text, result)
		}
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
