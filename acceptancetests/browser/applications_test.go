//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/internal/browser"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

const webOptions = `options:
  greeting: {type: string, default: hi, description: What the units say}
  banner: {type: string, default: "", description: Shown at login}
  contact: {type: string, default: nobody, description: Whom to call}
  threads: {type: int, default: 4, description: How many requests are served at once}
  debug: {type: boolean, default: false, description: Whether to log each request}
`

const webActions = `backup:
  description: Copy the site's files
echo:
  description: Give back the parameters
  params:
    text: {type: string, description: Any text}
    times: {type: integer, default: 1}
  required: [text]
`

const webScript = `if [ "${JUJU_ACTION_NAME:-}" = echo ]; then
	action-get text > "$notes.text"
	action-get times > "$notes.times"
	action-set said="$(action-get text)"
	action-get text
fi`

func (s site) applicationsAppear(t *testing.T) {
	web := s.hooks.Charm("web", webScript).With(testcharm.Files{"config.yaml": webOptions, "actions.yaml": webActions}).WithMetadata("requires: {db: {interface: sql}}")
	db := s.hooks.Charm("db", "").WithMetadata("provides: {server: {interface: sql}}")
	s.open(t, "/models/shop/applications")
	sameDocument := s.mark(t)
	for _, node := range []string{"oak", "birch", "maple"} {
		s.MustRun(t, "add-machine", node)
	}
	s.MustRun(t, "deploy", web.Folder(t), "-n", "2", "--to", "0,1")
	s.MustRun(t, "deploy", db.Folder(t), "--to", "2", "--config", "greeting="+markup)
	s.lists(t, "svg.graph .name", "db", "web")
	s.lists(t, "svg.graph .arrow text")
	s.MustRun(t, "integrate", "web", "db")
	s.lists(t, "svg.graph .arrow text", "sql")
	s.row("db/0").sees(t, "active", markup)
	s.hasUnits(t, "web/0", "web/1")
	s.hasMachines(t, "0", "1", "2")
	s.row("web/1").sees(t, "active", "hi")
	sameDocument()
	s.inspect(t, "applications")

	s.in("section", "Relations").follow(t, "web")
	s.heading().sees(t, "web", "active")
	s.row("db:server").sees(t, "sql")
	s.inspect(t, "application")
	s.follow(t, "db:server")
	s.follow(t, "db/0")
	s.in("section", "Timeline").sees(t, "Workload: active", markup)
	s.inspect(t, "unit")
}

func (s site) scale(t *testing.T) {
	s.open(t, "/models/shop/applications/web")
	s.follow(t, "Scale")
	s.holds(t, "Units", "2")
	s.inspect(t, "form-scale")
	s.fill(t, "Units", "4")
	s.fill(t, "Placement of new units", "3,4")
	s.follow(t, "Scale")
	s.done(t, "add-unit")
	s.row("web/3").sees(t, "active")
	s.hasUnits(t, "web/0", "web/1", "web/2", "web/3")

	s.follow(t, "Scale")
	s.fill(t, "Units", "3")
	s.follow(t, "Scale")
	s.sees(t, "This is what will happen")
	s.hasUnits(t, "web/0", "web/1", "web/2", "web/3")
	s.agree(t, "Scale", "web/3")
	s.done(t, "remove-unit")
	s.hasUnits(t, "web/0", "web/1", "web/2")
	s.in("section", "Workload").lacks(t, "web/3")
}

func (s site) option(t *testing.T, name string) string {
	t.Helper()
	var config struct {
		Settings map[string]struct{ Value any }
	}
	must(t, json.Unmarshal([]byte(s.MustRun(t, "config", "web", "--format", "json").Stdout), &config))
	return fmt.Sprint(config.Settings[name].Value)
}

func (s site) configure(t *testing.T) {
	const banner = "\n  first: line\n" + markup + "\n"
	s.open(t, "/models/shop/applications/web")
	s.follow(t, "Configure")
	sameDocument := s.mark(t)
	s.fill(t, "banner", strings.ReplaceAll(banner, "\n", "\r"))
	s.fill(t, "contact", "@/etc/host")
	s.MustRun(t, "config", "web", "threads=9")
	s.holds(t, "threads", "9")
	// The focus and the caret are where they were.
	s.press(t, "name")
	s.holds(t, "banner", banner)
	sameDocument()
	s.follow(t, "Save")
	s.done(t, "muster config")
	for name, want := range map[string]string{"banner": banner, "contact": "@/etc/hostname", "threads": "9", "greeting": "hi", "debug": "false"} {
		equal(t, name, s.option(t, name), want)
	}

	s.follow(t, "Configure")
	s.holds(t, "banner", banner)
	s.inspect(t, "form-configure")
	// A field that was edited and put back is not a change, and must not undo someone else's.
	s.fill(t, "greeting", "hi")
	s.MustRun(t, "config", "web", "greeting=hello", "threads=5")
	s.holds(t, "threads", "5")
	s.click(t, "Reset to the default, nobody")
	s.follow(t, "Save")
	s.done(t, "muster config")
	for name, want := range map[string]string{"banner": banner, "contact": "nobody", "threads": "5", "greeting": "hello"} {
		equal(t, name, s.option(t, name), want)
	}
	s.hasUnits(t, "web/0", "web/1", "web/2")
}

func (s site) resolve(t *testing.T) {
	s.open(t, "/models/shop/units/web/0")
	sameDocument := s.mark(t)
	mend := s.hooks.Fail(t, "web/0", "config-changed")
	s.MustRun(t, "config", "web", "greeting=welcome")
	s.heading().sees(t, "error")
	s.in("li", "config-changed was told to fail").sees(t, fmt.Sprint("it exited with status ", testcharm.FailureCode))
	sameDocument()
	s.inspect(t, "unit-failed")

	mend()
	s.follow(t, "Overview")
	s.in("li", "the config-changed hook has failed").follow(t, "Resolve unit web/0")
	s.done(t, "muster resolved -m site:shop web/0")
	s.heading().sees(t, "Unit web/0", "active")
	s.hasUnits(t, "web/0", "web/1", "web/2")
	equal(t, "the message of web/0", s.shop(t).Unit("web/0").Workload.Message, "welcome")
	s.in("section", "Timeline").sees(t, "config-changed was told to fail")

	s.hooks.Fail(t, "web/0", "config-changed")
	s.MustRun(t, "config", "web", "greeting=skipped")
	s.follow(t, "Skip the hook")
	s.sees(t, "This is what will happen")
	equal(t, "the state of web/0", s.shop(t).Unit("web/0").Workload.Current, "error")
	s.agree(t, "Resolve", "web/0")
	s.done(t, "--no-retry")
	s.hasUnits(t, "web/0", "web/1", "web/2")
	equal(t, "the message of web/0", s.shop(t).Unit("web/0").Workload.Message, "welcome")
}

func (s site) runAction(t *testing.T) {
	const text = "yes: " + markup
	s.open(t, "/models/shop/units/web/2")
	s.follow(t, "Run an action")
	s.click(t, "echo")
	s.sees(t, "Give back the parameters")
	s.holds(t, "Units", "web/2")
	s.inspect(t, "form-action")
	s.fill(t, "text", text)
	s.fill(t, "times", "many")
	s.follow(t, "Run")
	s.sees(t, "The command failed", "times")
	s.holds(t, "text", text)
	s.fill(t, "times", "3")
	s.follow(t, "Run")

	s.heading().sees(t, "Operation", "completed")
	s.in(".output", "Standard output").sees(t, text)
	s.in(".output", "Results").sees(t, "said", text)
	s.inspect(t, "operation")
	equal(t, "the text", s.hooks.Note(t, "web/2", "text"), text)
	equal(t, "the times", s.hooks.Note(t, "web/2", "times"), "3")
	says(t, s.MustRun(t, "show-operation", browser.Eval[string](t, s.tab, `location.pathname.split("/").pop()`)), "completed", "web/2")
}
