package relations

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// model is one model of a cluster, on which its commands act, and the record of its units' hooks.
type model struct {
	testcharm.Recorder
	cluster *harness.Cluster
	name    string
}

// addModel returns a new model. If the test passes it is destroyed, with whatever relations it has.
func addModel(t *testing.T, c *harness.Cluster, name string) model {
	t.Helper()
	c.MustRun(t, "add-model", name, "--no-switch", "--config", "automatically-retry-hooks=false")
	m := model{Recorder: testcharm.NewRecorder(t, c.Home), cluster: c, name: name}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Run(t, m.aimed([]string{"status", "--relations"})...))
			return
		}
		c.MustRun(t, "destroy-model", name, "--no-prompt")
	})
	return m
}

// aimed names the model in a command line.
func (m model) aimed(args []string) []string {
	at := 1
	if args[0] == "wait-for" {
		at = 2
	}
	return slices.Insert(slices.Clone(args), at, "-m", m.name)
}

func (m model) MustRun(t *testing.T, args ...string) harness.Result {
	t.Helper()
	result := m.cluster.MustRun(t, m.aimed(args)...)
	t.Log(result)
	return result
}

func (m model) MustFail(t *testing.T, args ...string) harness.Result {
	t.Helper()
	result := m.cluster.MustFail(t, m.aimed(args)...)
	t.Log(result)
	return result
}

// recordRelationHooks notes each relation hook, such as "joined:db/0", or "changed:db" for an application's
// data. It also notes the value of the key "word" that each changed hook finds.
const recordRelationHooks = `case $hook in *-relation-*)
	other=${JUJU_REMOTE_UNIT:-$JUJU_REMOTE_APP}
	echo "${hook##*-}:$other" >> "$notes.$JUJU_RELATION"
esac
case $hook in *-relation-changed)
	if [ -n "${JUJU_REMOTE_UNIT:-}" ]; then relation-get word; else relation-get --app word "$other"; fi > "$notes.word-of-$(echo "$other" | tr / -)"
esac
`

// deploy deploys a charm with some metadata, whose every hook also runs a script. Units are cheap and machines are not, so they share.
func (m model) deploy(t *testing.T, name, metadata, script string, flags ...string) {
	t.Helper()
	charm := m.Charm(name, recordRelationHooks+script).WithMetadata(metadata).Archive(t)
	m.MustRun(t, append([]string{"deploy", charm, "--wait"}, flags...)...)
}

// events returns the relation hooks that a unit has begun for an endpoint.
func (m model) events(t *testing.T, unit, endpoint string) []string {
	t.Helper()
	return strings.Fields(m.Note(t, unit, endpoint))
}

// during returns a check of the hooks that a unit begins for an endpoint from now on.
func (m model) during(t *testing.T, unit, endpoint string) (want func(t *testing.T, events string)) {
	t.Helper()
	before := len(m.events(t, unit, endpoint))
	return func(t *testing.T, events string) {
		t.Helper()
		equal(t, "the new hooks of "+unit, strings.Join(m.events(t, unit, endpoint)[before:], " "), events)
	}
}

// wantOrder checks that a unit's hooks for an endpoint keep Juju's order, and returns the units that have joined and not departed.
func (m model) wantOrder(t *testing.T, unit, endpoint string) (members string) {
	t.Helper()
	events := m.events(t, unit, endpoint)
	var joined []string
	for i, event := range events {
		kind, other, _ := strings.Cut(event, ":")
		known, ok := slices.Contains(joined, other), i > 0
		switch kind {
		case "created":
			ok = i == 0
		case "joined":
			ok, joined = ok && !known && i+1 < len(events) && events[i+1] == "changed:"+other, append(joined, other)
		case "changed":
			ok = ok && (known || !strings.Contains(other, "/"))
		case "departed":
			ok, joined = known, slices.DeleteFunc(joined, func(name string) bool { return name == other })
		case "broken":
			ok = ok && len(joined) == 0 && i == len(events)-1
		}
		if !ok {
			t.Fatalf("%s is out of order in the hooks of %s: %v", event, unit, events)
		}
	}
	slices.Sort(joined)
	return strings.Join(joined, " ")
}

// wordSeen returns what a unit's last changed hook for another unit, or for an application, found.
func (m model) wordSeen(t *testing.T, unit, other string) string {
	t.Helper()
	return m.Note(t, unit, "word-of-"+strings.ReplaceAll(other, "/", "-"))
}

// inUnit runs a script with a unit's hook tools, and returns what it prints.
func (m model) inUnit(t *testing.T, unit, script string) string {
	t.Helper()
	return strings.TrimSpace(m.MustRun(t, "exec", "--unit", unit, script).Stdout)
}

// settle waits until units have run every hook that they owe.
func (m model) settle(t *testing.T, units ...string) {
	t.Helper()
	for _, unit := range units {
		m.MustRun(t, "wait-for", "unit", unit, "--query", "settled", "--timeout", "2m")
	}
}

// waitForText repeats a command until its output has some text, and returns that output.
func (m model) waitForText(t *testing.T, text string, args ...string) (output string) {
	t.Helper()
	harness.Eventually(t, args[0]+" to say "+text, func() error {
		if output = m.cluster.Run(t, m.aimed(args)...).Output(); !strings.Contains(output, text) {
			return fmt.Errorf("it says:\n%s", output)
		}
		return nil
	})
	t.Log(output)
	return output
}

func decode[T any](t *testing.T, text string) (decoded T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return decoded
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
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

func omits(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}
