package actions

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/core/charm"
)

// awkward is text that a command line, a file or YAML could take for something else.
var awkward = []string{
	"plain", "@/etc/hostname", "--force", "null", "~", "true", "no", "010", "1e3", "2026-01-02", "a: b", "[a]", "{a", "- a", "a #b", "&a", "*a", "!!binary a", "<<",
	`"a"`, "'a'", `a\nb\`, " a ", "\ta", "\n a\n\n", "\n", "a\n---\nb", "END", "a=b", "😀é", "\x00\x01\a\v\x1b[0m\x7f", "a\u0085b\u009f", "\u2028\u00a0\ufeff\uffff", "a\rb",
	strings.Repeat("word ", 100),
}

func TestConfigValuesArriveAsTyped(t *testing.T) {
	for _, option := range []string{"greeting", "a.b", "null", "<<"} {
		for _, typed := range append(awkward, "") {
			planned, err := planConfigure(t.Context(), nil, form{url.Values{
				TargetField: {"web"}, ValuePrefix + option: {strings.ReplaceAll(typed, "\n", "\r\n")}, ShownPrefix + option: {"old"},
				ValuePrefix + "unedited": {"a\r\nb"}, ShownPrefix + "unedited": {"a\nb"},
				ValuePrefix + "port": {"81"}, ShownPrefix + "port": {"80"}, ResetPrefix + "port": {"on"},
			}})
			if err != nil {
				t.Fatal(err)
			}
			file, err := yamlfile.Parse("stdin", []byte(planned.Input))
			if err != nil {
				t.Fatalf("%q: %v", typed, err)
			}
			change, err := configinput.CharmSources{Files: []yamlfile.Node{file}}.For("web", charm.Options{option: {Type: charm.String}})
			if got, set := change.Values[option]; err != nil || !set || got != typed || len(change.Values) != 1 || !slices.Equal(change.Reset, []string{"port"}) {
				t.Errorf("%s=%q sets %q and resets %q: %v", option, typed, change.Values, change.Reset, err)
			}
		}
	}
}

func runForm(field, value string) form {
	return form{url.Values{TargetField: {"web/0"}, "action": {"greet"}, TextPrefix + "empty": {""}, field: {value}}}
}

func TestTextParametersArriveAsTyped(t *testing.T) {
	for _, typed := range awkward {
		planned, err := planRunAction(t.Context(), nil, runForm(TextPrefix+"name", typed))
		if err != nil || len(planned.Arguments) != 3 {
			t.Fatalf("%q gives %q: %v", typed, planned.Arguments, err)
		}
		node, err := yamlfile.Parse("value", []byte(strings.TrimPrefix(planned.Arguments[2], "name=")))
		if err != nil {
			t.Fatalf("%q: %v", typed, err)
		}
		if got, err := node.Value(); got != typed {
			t.Errorf("%q arrives as %#v: %v", typed, got, err)
		}
	}
}

func TestYAMLParametersKeepTheirIndentation(t *testing.T) {
	for typed, want := range map[string]string{" 3 ": "size=3", "  - a\r\n  - b": "size=  - a\n  - b"} {
		if planned, err := planRunAction(t.Context(), nil, runForm(YAMLPrefix+"size", typed)); !slices.Contains(planned.Arguments, want) {
			t.Errorf("%q gives %q: %v", typed, planned.Arguments, err)
		}
	}
}

func TestAnActionThatWouldBeMisreadIsRefused(t *testing.T) {
	for _, f := range []form{runForm(TextPrefix+"a.b", "c"), runForm(YAMLPrefix+"a=b", "c"), runForm(TargetField, "web/0 purge"), runForm("action", " ")} {
		if planned, err := planRunAction(t.Context(), nil, f); err == nil {
			t.Errorf("%v gives %q", f, planned.Arguments)
		}
	}
}

func TestNothingTypedBecomesAFlag(t *testing.T) {
	planned, err := planAddMachine(t.Context(), nil, form{url.Values{"label": {"a --wait"}, "placement": {"--debug"}, "model": {"other"}}})
	want := []string{"add-machine", "-m", "site:prod", "--label=a --wait", "--", "--debug"}
	if got := planned.args("site:prod", false); err != nil || !slices.Equal(got, want) {
		t.Errorf("the command is %q: %v", got, err)
	}
}

func TestScaleRemovesTheNewestFirstAndTheLeaderLast(t *testing.T) {
	web := &musterv1.Application{Name: "web", Units: []*musterv1.Unit{
		{Name: "web/0"}, {Name: "web/1", Life: musterv1.Life_LIFE_DYING}, {Name: "web/2"}, {Name: "web/3", Leader: true},
	}}
	for wanted, want := range map[int]string{
		0: "remove-unit -m m --no-prompt -- web/3 web/0 web/2",
		1: "remove-unit -m m --no-prompt -- web/0 web/2",
		2: "remove-unit -m m --no-prompt -- web/2",
		5: "add-unit -m m --num-units=2 -- web",
	} {
		planned := scale(web, wanted, form{})
		if got := strings.Join(planned.args("m", false), " "); got != want || planned.Destructive != (wanted < 3) {
			t.Errorf("to %d: %s, with destructive %t", wanted, got, planned.Destructive)
		}
	}
	if planned := scale(web, 3, form{}); planned.Unneeded == "" {
		t.Errorf("to the present number: %+v", planned)
	}
}
