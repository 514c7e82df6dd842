package maas

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

var (
	// An allocation without an agent_name only waits for MAAS's lock.
	allocate = maassim.Match{Op: "allocate", Where: func(r maassim.Request) bool { return r.Params.Has("agent_name") }}
	deploy   = maassim.Match{Op: "deploy"}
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

func wantSet(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("%s: got %q; want %q", what, got, want)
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

// reached waits until a request is being held, and returns it.
func reached(t *testing.T, hold *maassim.Hold) (request maassim.Request) {
	t.Helper()
	harness.Eventually(t, "a request to be held", func() error {
		select {
		case request = <-hold.Reached():
			return nil
		default:
			return errors.New("none has come")
		}
	})
	return request
}

var createdLine = regexp.MustCompile(`created machine (\d+)`)

func (s *site) addMachines(t *testing.T, args ...string) (ids []string) {
	t.Helper()
	result := s.MustRun(t, append([]string{"add-machine"}, args...)...)
	for _, match := range createdLine.FindAllStringSubmatch(result.Output(), -1) {
		ids = append(ids, match[1])
	}
	if len(ids) == 0 {
		t.Fatalf("no machine was created:\n%s", result)
	}
	return ids
}

func (s *site) addMachine(t *testing.T, args ...string) string {
	t.Helper()
	return s.addMachines(t, args...)[0]
}

func (s *site) remove(t *testing.T, ids ...string) {
	t.Helper()
	s.MustRun(t, append([]string{"remove-machine", "--no-prompt", "--wait"}, ids...)...)
}

// machine is what show-machine prints.
type machine struct {
	harness.Machine
	Attempts []struct{ Node, Outcome, Kind, Reason string }
}

func (m machine) hostname() string {
	hostname, _, _ := strings.Cut(m.DisplayName, ".")
	return hostname
}

// history lists the attempts, as in "flaky failed, flaky succeeded".
func (m machine) history() string {
	var attempts []string
	for _, attempt := range m.Attempts {
		attempts = append(attempts, attempt.Node+" "+attempt.Outcome)
	}
	return strings.Join(attempts, ", ")
}

func (s *site) machine(t *testing.T, id string) machine {
	t.Helper()
	var shown struct{ Machines map[string]machine }
	must(t, json.Unmarshal([]byte(s.MustRun(t, "show-machine", id, "--format", "json").Stdout), &shown))
	return shown.Machines[id]
}

func (s *site) hostnames(t *testing.T, ids ...string) (hostnames []string) {
	t.Helper()
	status := s.Status(t)
	for _, id := range ids {
		hostnames = append(hostnames, machine{Machine: status.Machines[id]}.hostname())
	}
	return hostnames
}
