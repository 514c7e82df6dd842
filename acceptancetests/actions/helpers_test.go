package actions

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

const actionsYAML = `
echo:
  description: Give back the parameters.
  params:
    text: {type: string, description: What to say}
    count: {type: integer, default: 3, minimum: 1}
    tls: {type: object, properties: {verify: {type: boolean, default: true}, name: {type: string}}}
  required: [text]
  additionalProperties: false
shell:
  params: {script: {type: string}}
beside:
  parallel: true
  params: {script: {type: string}}
absent:
`

// model is one model of a cluster, with the application "web" on its machine 0.
type model struct {
	cluster *harness.Cluster
	name    string
	// dir is the test's own, and is $dir in a script.
	dir string
}

func deployWeb(t *testing.T, c *harness.Cluster, name string, units int) model {
	t.Helper()
	m := model{cluster: c, name: name, dir: filepath.Join(c.Home, "notes-"+name)}
	if err := os.Mkdir(m.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	prelude := "#!/bin/sh\ndir='" + m.dir + "'\n"
	shell := prelude + `eval "$(action-get script)"` + "\n"
	charm := testcharm.Named("web").With(testcharm.Files{
		"actions.yaml":         actionsYAML,
		"config.yaml":          "options: {script: {type: string, default: ''}}\n",
		"hooks/config-changed": prelude + `eval "$(config-get script)"` + "\n",
		"actions/shell":        shell,
		"actions/beside":       shell,
		"actions/echo": prelude + `action-log starting
action-set params="$(action-get --format=json)" env.name=$JUJU_ACTION_NAME env.tag=$JUJU_ACTION_TAG env.path=$JUJU_DISPATCH_PATH
echo to stdout; echo to stderr >&2
`,
	})
	c.MustRun(t, "add-model", name, "--no-switch")
	m.mustRun(t, "deploy", charm.Folder(t), "--wait")
	for range units - 1 {
		m.mustRun(t, "add-unit", "web", "--to", "0", "--wait")
	}
	return m
}

func (m model) aimed(args []string) []string {
	return slices.Insert(slices.Clone(args), 1, "-m", m.name)
}

func (m model) mustRun(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return m.cluster.MustRun(t, m.aimed(args)...)
}

func (m model) mustFail(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return m.cluster.MustFail(t, m.aimed(args)...)
}

// task is what is printed of one.
type task struct {
	ID, Status, Message, Waiting string
	Log                          []string
	Results                      map[string]any
}

func decode[T any](t *testing.T, result harness.Result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("%v in %s", err, result)
	}
	return value
}

// start runs a script as an action in the background, and returns the task's id.
func (m model) start(t *testing.T, unit, action, script string) string {
	t.Helper()
	return decode[map[string]task](t, m.mustRun(t, "run", unit, action, "--string-args", "script="+script, "--background", "--format", "json"))[unit].ID
}

// await waits until a task, as Go prints it, has some text.
func (m model) await(t *testing.T, id, text string) (seen task) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("task %s to have %q", id, text), func() error {
		if seen = decode[task](t, m.mustRun(t, "show-task", id, "--format", "json")); !strings.Contains(fmt.Sprintf("%+v", seen), text) {
			return fmt.Errorf("it is %+v", seen)
		}
		return nil
	})
	return seen
}

// note returns what scripts have written to a file in $dir.
func (m model) note(name string) string {
	content, _ := os.ReadFile(filepath.Join(m.dir, name))
	return string(content)
}

func (m model) awaitNote(t *testing.T, name, want string) {
	t.Helper()
	harness.Eventually(t, "the note "+name, func() error {
		if got := m.note(name); got != want {
			return fmt.Errorf("it is %q, not %q", got, want)
		}
		return nil
	})
}

func (m model) write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(m.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// until is a script that waits for a file in $dir, for as long as that folder lasts.
func until(name string) string {
	return fmt.Sprintf(`while [ -d "$dir" ] && [ ! -e "$dir/%s" ]; do sleep 0.05; done`, name)
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
