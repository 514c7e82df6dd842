package units

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// The hooks of a new unit that has no storage.
const (
	leaderSetup   = "install leader-elected config-changed start"
	followerSetup = "install leader-settings-changed config-changed start"
)

// model is one model of a cluster, on which its commands act, and the record of its units' hooks.
type model struct {
	testcharm.Recorder
	cluster *harness.Cluster
	name    string
}

// addModel returns a new model. It is destroyed, with any units that it has, if the test passes.
func addModel(t *testing.T, c *harness.Cluster, name string) model {
	t.Helper()
	c.MustRun(t, "add-model", name, "--no-switch")
	m := modelNamed(t, c, name)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(m.Run(t, "status"))
			return
		}
		c.MustRun(t, "destroy-model", name, "--no-prompt")
	})
	return m
}

func modelNamed(t *testing.T, c *harness.Cluster, name string) model {
	t.Helper()
	return model{Recorder: testcharm.NewRecorder(t, c.Home), cluster: c, name: name}
}

// aimed names the model in a command line.
func (m model) aimed(args []string) []string {
	switch args = slices.Clone(args); args[0] {
	case "destroy-model":
		return slices.Insert(args, 1, m.name)
	case "wait-for":
		return slices.Insert(args, 2, "-m", m.name)
	default:
		return slices.Insert(args, 1, "-m", m.name)
	}
}

func (m model) Start(t *testing.T, args ...string) *harness.Command {
	t.Helper()
	return m.cluster.Start(t, m.aimed(args)...)
}

func (m model) Run(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return m.cluster.Run(t, m.aimed(args)...)
}

func (m model) RunWithInput(t *testing.T, input string, args ...string) harness.Result {
	t.Helper()
	return m.cluster.RunWithInput(t, input, m.aimed(args)...)
}

func (m model) MustRun(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return logged(t, m.cluster.MustRun(t, m.aimed(args)...))
}

func (m model) MustFail(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return logged(t, m.cluster.MustFail(t, m.aimed(args)...))
}

// logged keeps a transcript, for a test that fails later.
func logged(t *testing.T, result harness.Result) harness.Result {
	t.Helper()
	t.Log(result)
	return result
}

// deployTogether deploys a charm with all its units on one new machine, and waits for them. Units are cheap, and machines are not.
func (m model) deployTogether(t *testing.T, charm testcharm.Files, count int, flags ...string) {
	t.Helper()
	m.MustRun(t, "add-machine")
	on := strings.Join(slices.Repeat([]string{"0"}, count), ",")
	m.MustRun(t, append([]string{"deploy", charm.Archive(t), "-n", fmt.Sprint(count), "--to", on, "--wait"}, flags...)...)
}

// inUnit runs a script with a unit's hook tools, and returns what it prints.
func (m model) inUnit(t *testing.T, unit, script string) string {
	t.Helper()
	return strings.TrimSpace(m.MustRun(t, "exec", "--unit", unit, script).Stdout)
}

func (m model) status(t *testing.T) harness.Status {
	t.Helper()
	return m.cluster.ModelStatus(t, m.name)
}

func (m model) nodeOf(t *testing.T, unit string) harness.Node {
	t.Helper()
	return m.cluster.ModelNode(t, m.name, m.status(t).Unit(unit).Machine)
}

// waitForUnit waits until status shows a unit as wanted, and returns it.
func (m model) waitForUnit(t *testing.T, name, what string, wanted func(harness.Unit) bool) harness.Unit {
	t.Helper()
	return m.cluster.WaitForModel(t, m.name, name+" "+what, func(s harness.Status) error {
		if unit := s.Unit(name); !wanted(unit) {
			return fmt.Errorf("it is %+v", unit)
		}
		return nil
	}).Unit(name)
}

// settle waits until units have run every hook that they owe.
func (m model) settle(t *testing.T, units ...string) {
	t.Helper()
	for _, unit := range units {
		m.MustRun(t, "wait-for", "unit", unit, "--query", "settled", "--timeout", "2m")
	}
}

// waitForHook waits until a hook is the last that a unit has begun.
func (m model) waitForHook(t *testing.T, unit, hook string) {
	t.Helper()
	harness.Eventually(t, unit+" to begin "+hook, func() error {
		if hooks := m.Hooks(t, unit); len(hooks) == 0 || hooks[len(hooks)-1] != hook {
			return fmt.Errorf("it has begun %v", hooks)
		}
		return nil
	})
}

// wantHooks checks all the hooks that a unit has begun, but for update-status, which may come at any time.
func (m model) wantHooks(t *testing.T, unit string, want ...string) {
	t.Helper()
	got := slices.DeleteFunc(m.Hooks(t, unit), func(hook string) bool { return hook == "update-status" })
	equal(t, "the hooks of "+unit, strings.Join(got, " "), strings.Join(want, " "))
}

func (m model) timesRun(t *testing.T, unit, hook string) int {
	t.Helper()
	return len(slices.DeleteFunc(m.Hooks(t, unit), func(begun string) bool { return begun != hook }))
}

// timesOut repeats a command that waits, with a short timeout, until it has had the time to give the reason.
func (m model) timesOut(t *testing.T, reason string, args ...string) string {
	t.Helper()
	var result harness.Result
	harness.Eventually(t, args[0]+" to say "+reason, func() error {
		if result = m.MustFail(t, append(args, "--timeout", "1s")...); !strings.Contains(result.Stderr, reason) {
			return errors.New(result.String())
		}
		return nil
	})
	return result.Stderr
}

// follow runs the command that a message suggests, which the first group of pattern finds.
func (m model) follow(t *testing.T, message, pattern string, more ...string) {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(message)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, message)
	}
	logged(t, m.cluster.MustRun(t, append(strings.Fields(match[1])[1:], more...)...))
}

// shownUnit is what show-unit prints.
type shownUnit struct {
	Charm   string
	Life    string
	Leader  bool
	Ports   []string `json:"opened-ports"`
	Storage []string
	Waiting string
	Running struct{ Hook, Since, Elapsed string } `json:"running-hook"`
	Failure struct {
		Hook     string
		ExitCode int `json:"exit-code"`
		Tries    int
		NextTry  string `json:"next-try"`
		Output   []string
	} `json:"failed-hook"`
}

func (m model) showUnit(t *testing.T, name string) shownUnit {
	t.Helper()
	return decode[map[string]shownUnit](t, m.MustRun(t, "show-unit", name, "--format", "json"))[name]
}

func decode[T any](t *testing.T, result harness.Result) (decoded T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &decoded); err != nil {
		t.Fatalf("%v:\n%s", err, result)
	}
	return decoded
}

// file writes a temporary file, and returns its path.
func file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func succeeds(t *testing.T, command *harness.Command) harness.Result {
	t.Helper()
	result := logged(t, command.Wait())
	equal(t, "the exit code", result.Code, 0)
	return result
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

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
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

func omits(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}
