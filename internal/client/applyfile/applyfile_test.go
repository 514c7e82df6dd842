package applyfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/declaration"
)

func read(t *testing.T, texts ...string) (File, error) {
	t.Helper()
	layers := make([]yamlfile.Node, len(texts))
	for i, text := range texts {
		var err error
		if layers[i], err = yamlfile.Parse(fmt.Sprint("f", i), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return Read(layers[0], layers[1:]...)
}

func sample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func outline(groups []declaration.Group) string {
	var parts []string
	for _, g := range groups {
		text := fmt.Sprintf("%s*%d %s %s %s [%s]", g.Label, g.Count, g.Base.Channel, g.Constraints, g.Placement, outline(g.Containers))
		parts = append(parts, strings.Join(strings.Fields(strings.TrimSuffix(text, "[]")), " "))
	}
	return strings.Join(parts, "; ")
}

func TestFilesAndOverlays(t *testing.T) {
	fleet, bundle := sample(t, "fleet.yaml"), sample(t, "bundle.yaml")
	const fromBundle = "2*1 22.04 cores=4 [mysql*2 22.04 mem=2048M]; 10*1 22.04 [mysql*1 22.04 mem=2048M]"
	for _, c := range []struct {
		want   string
		layers []string
	}{
		{"db*1 22.04 zone=b; web*2 24.04 mem=4096M [cache*2 24.04]", []string{fleet}},
		{fromBundle, []string{bundle}},
		{fromBundle, []string{"\ufeff" + strings.NewReplacer("\n", "\r\n", `"`, "", "jammy", "22.04").Replace(bundle)}},
		{fromBundle, []string{bundle, "machines:\napplications: {mysql: {options: {a: b}}}"}},
		{"2*1 24.04 cores=4; 10*1 24.04", []string{bundle, "default-base: ubuntu@24.04\napplications:\n  mysql:"}},
		{"2*1 22.04 [mysql*1 22.04 mem=2048M]", []string{bundle, "machines: {2: }", "applications: {mysql: {num_units: 1, to: ['lxd:2']}}"}},
	} {
		file, err := read(t, c.layers...)
		if got := outline(file.Machines); got != c.want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
}

func TestWhatIsIgnoredIsSaid(t *testing.T) {
	file, err := read(t, sample(t, "bundle.yaml"), "# nothing\n")
	if diff := cmp.Diff([]string{
		"keys: relations, variables",
		"overlays that are empty: f1",
		"placements that are not N or lxd:N: proxy to lxd:mysql/0",
		"the annotations of machines: 2",
		"the charms and settings of applications: mysql, proxy",
	}, file.Ignored); diff != "" || err != nil {
		t.Fatalf("%v\n%s", err, diff)
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "f0:1: nothing is declared",
		"machines:\n":                           `f0:1: "machines" has nothing under it`,
		"machines: ~\ncontrollers: 3":           `an empty fleet is written "machines: {}"`,
		"machines:\n  # web: {}\n":              `an empty fleet is written "machines: {}"`,
		"model:\nmachines: {}":                  `f0:1: "" is not a model name`,
		"model: 'lab:'\nmachines: {}":           `f0:1: "" is not a model name`,
		"modle: prod\nmachines: {}":             `did you mean "model"?`,
		"machnes: {}":                           `f0:1: unknown key "machnes"; did you mean "machines"?`,
		"applications: {}\nmachnes: {}":         `f0:2: unknown key "machnes"`,
		"controllers: 2":                        "f0:1: the number of controllers must be odd",
		"machines:\n  a:\n    cuont: 2":         `f0:3: unknown key "cuont"; did you mean "count"?`,
		"machines:\n  a:\n    count:":           `f0:3: "count" must be a whole number`,
		"machines:\n  a: {count: -1}":           "f0:2: the count",
		"machines:\n  a b: {}":                  `f0:2: "a b" is not a label`,
		"machines:\n  a: {constraints: memm=1}": `f0:2: unknown constraint "memm"`,
		"machines:\n  a: {placement: 'lxd:0'}":  `f0:2: "a" cannot be placed in a container`,
		"machines:\n  a: {series: jamy}":        `did you mean "jammy"?`,
		"series: focal\ndefault-base: ubuntu@22.04\nmachines: {}": "f0:1: series focal is not base",
		"machines: {}\napplications:\n  a: {to: ['lxd:3']}":       `f0:3: "a" is placed on machine 3`,
		"machines:\napplications:\n  a: {num-units: 3}":           `did you mean "num_units"?`,
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestSignsOfAFileCutShort(t *testing.T) {
	const whole = "machines:\n  0: {}\n"
	for _, c := range []struct {
		want   string
		layers []string
	}{
		{`f0:3: the file ends with no value for "web"`, []string{whole + "  web:\n"}},
		{`no value for "constraints"`, []string{whole + "  web:\n    constraints: # large"}},
		{`f0:3: "containers" has nothing under it`, []string{"machines:\n  web:\n    containers:\n  db: {}\n"}},
		{`"applications" has nothing under it`, []string{"applications:\n" + whole}},
		{`no value for "mysql"`, []string{whole + "applications:\n  mysql:\n"}},
		{`no value for "to"`, []string{whole + "applications:\n  mysql:\n    to:\n    - lxd:0\n    -"}},
		{`f1:1: "machines" has nothing under it`, []string{whole, "machines:\n"}},
		{"f1:1: this overlay is empty", []string{whole, "# For the lab.\n"}},
		{"", []string{"machines: {}"}},
		{"", []string{"machines: {web: }"}},
		{"", []string{whole + "  web: ~\n"}},
		{"", []string{"machines:\n  web:\n  db: {}\n"}},
		{"", []string{whole, "{}"}},
		{"", []string{whole, "applications:\n  mysql:\n"}},
	} {
		file, err := read(t, c.layers...)
		if err != nil || (file.Incomplete == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(file.Incomplete), c.want) {
			t.Errorf("%q: got %v, %v; want %q", c.layers, file.Incomplete, err, c.want)
		}
	}
}

func TestWorkDoesNotGrowWithTheNumberOfUnits(t *testing.T) {
	allocations := func(units int) float64 {
		text := fmt.Sprintf("machines: {0: }\napplications: {a: {num_units: %d, to: [new]}}", units)
		return testing.AllocsPerRun(1, func() {
			if _, err := read(t, text); err != nil {
				t.Error(err)
			}
		})
	}
	if few, many := allocations(1), allocations(declaration.MaxCount); many > 2*few {
		t.Errorf("one unit takes %v allocations, and the most take %v", few, many)
	}
}
