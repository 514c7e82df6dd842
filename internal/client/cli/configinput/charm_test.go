package configinput

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
)

func TestAnApplicationsConfig(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"cert": "\ufeffline\r\n", "port": "81\n", "wide": "\xff\xfeh\x00", "big": strings.Repeat("x", maxValueSize+1)} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	options := charm.Options{"name": {Type: charm.String}, "port": {Type: charm.Int}, "debug": {Type: charm.Boolean}}
	const listing = `application: other
charm: web
application-config: {trust: {value: true}}
settings:
  debug: {default: false, source: default, type: boolean, value: false}
  name: {source: unset, type: string}
  port: {default: 80, source: default, type: int, value: 8080}
`
	for _, test := range []struct {
		file  string
		pairs config.Values
		reset []string
		want  string
	}{
		{file: "web: {name: 22.10, port: 81}\ndb: {port: 1}", want: `map["name":"22.10" "port":"81"] []`},
		{file: "web: {name: yes, debug: yes}", want: `map["debug":"true" "name":"yes"] []`},
		{file: "web: {name: '', port: ~}", want: `map["name":""] [port]`},
		{file: "web: {name: '@cert'}", want: `map["name":"@cert"] []`},
		{file: "web: {name: a, port: ~, debug: true}", pairs: config.Values{"port": "1"}, reset: []string{"debug"}, want: `map["name":"a" "port":"1"] [debug]`},
		{file: listing, want: `map["port":"8080"] [debug name]`},
		{file: "web: {trust: on}", want: `map[] [] trust=true`},
		{reset: []string{"trust"}, want: `map[] [] trust=false`},
		{pairs: config.Values{"name": "@cert", "port": "@port"}, want: `map["name":"line\r\n" "port":"81"] []`},

		{file: "port: 81", want: `error: f.yaml:1: nothing here is for application "web"`},
		{file: "web:\nport: 81", want: `error: f.yaml:2: "port" is under no application`},
		{file: "web:\n  name: [a]", want: `error: f.yaml:2: "name" must be a single value`},
		{file: "web:\n  port: 0644", want: `error: f.yaml:2: "port" starts with 0`},
		{file: "charm: web\nsettings: {name: {value: " + config.Hidden + "}}", want: `error: f.yaml:2: the value of "name" was hidden`},
		{file: "web:\n  trust: maybe", want: `error: trust must be true or false (trust is set at f.yaml:2)`},
		{pairs: config.Values{"port": "1"}, reset: []string{"port"}, want: `error: key "port" cannot be both`},
		{pairs: config.Values{"name": "@wide"}, want: `error: option "name": wide is not UTF-8`},
		{pairs: config.Values{"name": "@big"}, want: `error: option "name": big is larger than 1 MiB`},
		{pairs: config.Values{"name": "@none"}, want: `error: option "name": a value that starts with @ names a file`},
	} {
		file, err := yamlfile.Parse("f.yaml", []byte(test.file))
		if err != nil {
			t.Fatal(err)
		}
		change, err := CharmSources{Files: []yamlfile.Node{file}, Pairs: test.pairs, Reset: test.reset}.For("web", options)
		got := fmt.Sprintf("%q %v", change.Values, change.Reset)
		if change.Trust != nil {
			got += fmt.Sprintf(" trust=%t", *change.Trust)
		}
		if got != test.want && (err == nil || !strings.HasPrefix("error: "+err.Error(), test.want)) {
			t.Errorf("%+v: got %s, %v", test, got, err)
		}
	}
}

func TestACharmsOwnOptionNamedTrustGrantsNothing(t *testing.T) {
	change, err := CharmSources{Pairs: config.Values{"trust": "true"}}.For("web", charm.Options{"trust": {Type: charm.String}})
	if err != nil || change.Trust != nil || change.Values["trust"] != "true" {
		t.Fatalf("got %+v, %v", change, err)
	}
}
