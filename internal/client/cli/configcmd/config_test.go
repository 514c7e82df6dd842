package configcmd

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/config"
)

func entries() []*musterv1.ConfigEntry {
	return []*musterv1.ConfigEntry{
		{Key: "api-port", Value: "17070", Type: "int", Fixed: true},
		{Key: "default-space", Value: "", Type: "string"},
		{Key: "release", Value: "22.10", Type: "string", Set: true},
		{Key: "upgrade", Value: "true", Type: "bool"},
		{Key: "userdata", Value: "packages:\n  - jq\n", Type: "string", Set: true},
	}
}

func TestOutputFedBackChangesNothing(t *testing.T) {
	for _, format := range []string{"yaml", "json"} {
		for _, sources := range []bool{false, true} {
			var text bytes.Buffer
			if err := listingFormats()[format](&text, listing{entries: entries(), sources: sources}); err != nil {
				t.Fatal(err)
			}
			root, err := yamlfile.Parse("listing", text.Bytes())
			if err != nil {
				t.Fatal(err)
			}
			var input configinput.Input
			err = input.AddFile(root)
			values := input.Values
			if err != nil || len(values) != len(entries()) {
				t.Fatalf("%s read as %v, %v", &text, values, err)
			}
			if change, err := (edit{fromFiles: values}).against(entries()); err != nil || len(change.GetSet()) > 0 {
				t.Errorf("%s would set %v, %v", &text, change.GetSet(), err)
			}
		}
	}
}

func TestCommandLineOverridesFileAndSkipsReadOnlyKeys(t *testing.T) {
	change, err := edit{
		fromFiles: config.Values{"api-port": "1", "uuid": "x", "release": "24.04", "upgrade": "false"},
		pairs:     config.Values{"release": "22.10"},
		reset:     []string{"upgrade"},
	}.against(entries())
	if err != nil {
		t.Fatal(err)
	}
	skipped := dropReadOnly(change, entries(), []string{"uuid"})
	if diff := cmp.Diff([]string{"uuid", "api-port"}, skipped) + cmp.Diff(map[string]string{"release": "22.10"}, change.GetSet()); diff != "" {
		t.Fatal(diff)
	}
}

func TestTableKeepsLinesOfAValueInItsColumn(t *testing.T) {
	var got strings.Builder
	if err := writeListing(&got, listing{entries: entries()[3:], sources: true}); err != nil {
		t.Fatal(err)
	}
	want := `Attribute  From     Value
upgrade    default  true
userdata   model    packages:
                      - jq
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Fatal(diff)
	}
}

func TestConstraintsAreTypedInJSON(t *testing.T) {
	var got strings.Builder
	if err := describe.ConstraintsFormats()["json"](&got, "tags=a,^b mem=4G cores=2 zones="); err != nil {
		t.Fatal(err)
	}
	if want := `{"cores":2,"mem":4096,"tags":["a","^b"],"zones":[]}` + "\n"; got.String() != want {
		t.Fatalf("got %s", got.String())
	}
}
