package testcharm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FailureCode is the exit code of a hook that a [Recorder] makes fail.
const FailureCode = 7

// Recorder makes charms that write down each hook that they begin, and whose hooks a
// test can hold up or make fail. Its units must share the test's host, and have distinct names.
type Recorder struct{ dir string }

// NewRecorder keeps its files in a new folder under parent, which must outlive the units.
func NewRecorder(t testing.TB, parent string) Recorder {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "hooks-")
	must(t, err)
	return Recorder{dir: dir}
}

const dispatch = `#!/bin/sh
set -eu
hook=$JUJU_HOOK_NAME
notes='%s'/${JUJU_UNIT_NAME%%/*}-${JUJU_UNIT_NAME#*/}
echo "$hook" >> "$notes.hooks"
while [ -e "$notes.hold-$hook" ]; do sleep 0.1; done
%s
if [ -e "$notes.fail-$hook" ]; then
	echo "about to fail"
	echo "$hook was told to fail" >&2
	exit %d
fi
case $hook in config-changed | start)
	greeting=$(config-get greeting)
	if [ -e "$notes.blocked" ]; then status-set blocked "needs a database"; else status-set active "$greeting"; fi
esac
`

// Charm returns a charm with the option "greeting", which becomes its units' message once they are active.
// Every hook runs script, after any hold and before any failure, with its name in $hook.
// The script may write to "$notes.NAME", for [Recorder.Note].
func (r Recorder) Charm(name, script string) Files {
	return Named(name).With(Files{
		"config.yaml": "options:\n  greeting: {type: string, default: hi, description: What the units say}\n",
		"dispatch":    fmt.Sprintf(dispatch, r.dir, script, FailureCode),
	})
}

func (r Recorder) path(unit, name string) string {
	return filepath.Join(r.dir, strings.ReplaceAll(unit, "/", "-")+"."+name)
}

// Note returns what a unit's hooks have written to "$notes.NAME", if anything.
func (r Recorder) Note(t testing.TB, unit, name string) string {
	t.Helper()
	content, err := os.ReadFile(r.path(unit, name))
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return strings.TrimSpace(string(content))
}

// Hooks returns the hooks that a unit has begun, in order.
func (r Recorder) Hooks(t testing.TB, unit string) []string {
	t.Helper()
	return strings.Fields(r.Note(t, unit, "hooks"))
}

// Hold keeps a unit in a hook, once it begins that, until release is called or the test ends.
func (r Recorder) Hold(t testing.TB, unit, hook string) (release func()) {
	t.Helper()
	return r.mark(t, unit, "hold-"+hook)
}

// Fail makes a unit's hook fail, until mend is called or the test ends.
func (r Recorder) Fail(t testing.TB, unit, hook string) (mend func()) {
	t.Helper()
	return r.mark(t, unit, "fail-"+hook)
}

// Block makes a unit's hooks set the status blocked and not active, until unblock is called or the test ends.
func (r Recorder) Block(t testing.TB, unit string) (unblock func()) {
	t.Helper()
	return r.mark(t, unit, "blocked")
}

func (r Recorder) mark(t testing.TB, unit, name string) (unmark func()) {
	t.Helper()
	must(t, os.WriteFile(r.path(unit, name), nil, 0o600))
	unmark = func() { must(t, os.RemoveAll(r.path(unit, name))) }
	t.Cleanup(unmark)
	return unmark
}
