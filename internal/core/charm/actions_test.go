package charm_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/charm"
)

func parseActions(text string) (map[string]charm.Action, error) {
	definition, err := charm.Parse(map[string][]byte{charm.MetadataFile: []byte("name: web\n"), charm.ActionsFile: []byte(text)})
	return definition.Actions, err
}

func TestParametersGetTheirDefaultsAndAreChecked(t *testing.T) {
	actions, err := parseActions(`
backup:
  parallel: yes
  required: []
  params:
    description: {type: string, default: null, description: }
    force: {type: boolean, default: no}
    day: {type: string, default: 2026-01-02}
    size: {type: integer, maximum: 9007199254740993}
    tls: {type: object, properties: {verify: {type: boolean, default: true}}}
grouped: {parallel: true, execution-group: disk, required: [to], params: {to: {type: string, default: s3}}}
`)
	if err != nil || !actions["backup"].Parallel || actions["grouped"].Parallel {
		t.Fatalf("got %+v, %v", actions, err)
	}
	for _, row := range []struct {
		action      string
		given, want actionvalues.JSON
	}{
		{"grouped", ``, `{"to":"s3"}`},
		{"backup", ``, `{"day":"2026-01-02","description":null,"force":false,"tls":{"verify":true}}`},
		{"backup", `{"size":9007199254740993,"tls":{"verify":false},"more":[1.5]}`,
			`{"day":"2026-01-02","description":null,"force":false,"more":[1.5],"size":9007199254740993,"tls":{"verify":false}}`},
		{"backup", `{"force":"yes","tls":{"verify":1}}`, `parameter "force": got string, want boolean; parameter "tls.verify": got number, want boolean`},
		{"backup", `[]`, `the values are not one JSON object`},
	} {
		got, err := actions[row.action].Complete(row.given)
		if err != nil {
			got = actionvalues.JSON(err.Error())
		}
		if got != row.want {
			t.Errorf("%s %s:\n got %s\nwant %s", row.action, row.given, got, row.want)
		}
	}
}

func TestFaultyActionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"Backup:":                              "is not an action's name",
		"juju-run:":                            "is reserved",
		"a: words":                             "must be a mapping",
		"a: {params: [b]}":                     "must be a mapping",
		"a: {params: {b: {type: str}}}":        `key "properties.b.type"`,
		"a: {params: {b: {default: .inf}}}":    "finite number",
		"a: {params: {b: {$ref: other.json}}}": `"$ref" is not allowed`,
	} {
		if _, err := parseActions(text); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "actions.yaml:1") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
