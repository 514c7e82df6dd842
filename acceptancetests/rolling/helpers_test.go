package rolling

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// site has three controllers, and the model prod with a unit of web on each of its machines 0, 1 and 2.
type site struct {
	*harness.Cluster
	hooks testcharm.Recorder
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func says(t *testing.T, result harness.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(result.Output(), part) {
			t.Errorf("%q is missing from:\n%s", part, result)
		}
	}
}

// journal is a file in which the machines' commands note that they ran.
type journal string

func (s site) newJournal(t *testing.T) journal {
	t.Helper()
	dir, err := os.MkdirTemp(s.Home, "journal-")
	if err != nil {
		t.Fatal(err)
	}
	return journal(filepath.Join(dir, "notes"))
}

// note returns a command that notes a word, with its machine's id.
func (j journal) note(word string) string {
	return fmt.Sprintf("echo %s$MUSTER_MACHINE_ID >> %s", word, j)
}

// isOpen returns a command that fails on a machine which has been shut.
func (j journal) isOpen() string { return fmt.Sprintf("test ! -e %s.$MUSTER_MACHINE_ID", j) }

func (j journal) shut(t *testing.T, machine string) (open func()) {
	t.Helper()
	path := string(j) + "." + machine
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return func() { _ = os.Remove(path) }
}

func (j journal) check(want string) error {
	content, _ := os.ReadFile(string(j))
	if got := strings.Join(strings.Fields(string(content)), " "); got != want {
		return fmt.Errorf("the commands noted %q; want %q", got, want)
	}
	return nil
}

func (j journal) has(t *testing.T, want string) {
	t.Helper()
	if err := j.check(want); err != nil {
		t.Fatal(err)
	}
}

type operation struct {
	ID, Status string
	Tasks      map[string]struct{ Host, Status, Step, Waiting, Message string }
}

func decode[T any](t *testing.T, result harness.Result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, result)
	}
	return value
}

// latest returns the number of prod's last operation.
func (s site) latest(t *testing.T) (id string) {
	t.Helper()
	for id = range decode[map[string]operation](t, s.MustRun(t, "operations", "--limit", "1", "--format", "json")) {
		return id
	}
	t.Fatal("there is no operation")
	return ""
}

// awaitTask waits until a machine's task waits for something.
func (s site) awaitTask(t *testing.T, id, machine, waiting string) {
	t.Helper()
	harness.Eventually(t, "machine "+machine+" to be "+waiting, func() error {
		shown := decode[operation](t, s.MustRun(t, "show-operation", id, "--format", "json"))
		for _, task := range shown.Tasks {
			if task.Host == machine && strings.Contains(task.Waiting, waiting) {
				return nil
			}
		}
		return fmt.Errorf("the operation is %+v", shown)
	})
}

func (s site) boots(t *testing.T, model string) map[string]string {
	t.Helper()
	boots := map[string]string{}
	for id, machine := range s.ModelStatus(t, model).Machines {
		boots[id] = machine.BootID
	}
	return boots
}

// rebooted checks how often web/0, web/1 and web/2 have run start since they were deployed, which each does once for a boot.
func (s site) rebooted(t *testing.T, want ...int) {
	t.Helper()
	for number, times := range want {
		if hooks := s.hooks.Hooks(t, fmt.Sprintf("web/%d", number)); strings.Count(strings.Join(hooks, " "), "start") != times+1 {
			t.Fatalf("web/%d should have had %d reboots, and ran %v", number, times, hooks)
		}
	}
}
