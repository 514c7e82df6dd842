package relations

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// subordinates returns those of each unit of web, as status nests them.
func (m model) subordinates(t *testing.T) map[string][]string {
	t.Helper()
	type unit struct{ Subordinates map[string]any }
	status := decode[struct {
		Applications map[string]struct{ Units map[string]unit }
	}](t, m.MustRun(t, "status", "--format", "json").Stdout)
	found := map[string][]string{}
	for name, principal := range status.Applications["web"].Units {
		found[name] = slices.Sorted(maps.Keys(principal.Subordinates))
	}
	return found
}

func subordinatesFollowTheirPrincipals(t *testing.T, m model) {
	const metadata = "subordinate: true\nrequires: {host: {interface: juju-info, scope: container}}"
	m.deploy(t, "web", "", "")

	step(t, "a subordinate has no units of its own", func(t *testing.T) {
		says(t, m.MustFail(t, "deploy", m.Charm("probe", "").WithMetadata(metadata).Archive(t), "-n", "2").Stderr, "subordinate")
		m.deploy(t, "probe", metadata, `if [ $hook = install ]; then echo "$JUJU_PRINCIPAL_UNIT" > "$notes.principal"; fi`)
		says(t, m.MustRun(t, "status", "--format", "json").Stdout, "waiting for a relation to a principal; to add one: muster integrate -m subordinates probe APPLICATION")
		says(t, m.MustFail(t, "add-unit", "probe").Stderr, "subordinate")
	})
	step(t, "each principal gets one, and the two see only each other", func(t *testing.T) {
		m.MustRun(t, "integrate", "probe", "web", "--wait")
		m.MustRun(t, "add-unit", "web", "--to", "0", "--wait")
		equal(t, "the subordinates", fmt.Sprint(m.subordinates(t)), "map[web/0:[probe/0] web/1:[probe/1]]")
		for probe, web := range map[string]string{"probe/0": "web/0", "probe/1": "web/1"} {
			equal(t, "the principal of "+probe, m.Note(t, probe, "principal"), web)
			equal(t, "those that "+probe+" sees", m.wantOrder(t, probe, "host"), web)
			// As in Juju, the implicit endpoint has no hooks.
			omits(t, m.Note(t, web, "hooks"), "relation")
		}
		shown := m.MustRun(t, "show-unit", "web/1").Stdout
		says(t, shown, "probe/1")
		omits(t, shown, "probe/0")
		says(t, m.MustFail(t, "remove-unit", "probe/0", "--no-prompt").Stderr, "subordinate")
	})
	step(t, "it goes with its principal, or with the relation", func(t *testing.T) {
		m.MustRun(t, "remove-unit", "web/1", "--no-prompt", "--wait")
		equal(t, "the subordinates", fmt.Sprint(m.subordinates(t)), "map[web/0:[probe/0]]")
		says(t, m.MustRun(t, "remove-relation", "probe", "web", "--wait").Output(), "probe/0")
		equal(t, "the subordinates", fmt.Sprint(m.subordinates(t)), "map[web/0:[]]")
		for _, probe := range []string{"probe/0", "probe/1"} {
			says(t, strings.Join(m.Hooks(t, probe), " "), "host-relation-departed host-relation-broken stop remove")
		}
	})
	step(t, "a new relation brings a new one", func(t *testing.T) {
		m.MustRun(t, "integrate", "probe:host", "web:juju-info", "--wait")
		equal(t, "the subordinates", fmt.Sprint(m.subordinates(t)), "map[web/0:[probe/2]]")
	})
}
