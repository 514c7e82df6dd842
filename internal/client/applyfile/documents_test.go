package applyfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func written(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLaterDocumentsOfABundleAreOverlays(t *testing.T) {
	const exported = "testdata/exported-bundle.yaml"
	file, err := ReadFiles(exported)
	if got := outline(file.Machines); err != nil || got != "0*1 22.04 arch=amd64" || !slices.Contains(file.Ignored, "offers: store") || file.Incomplete != nil {
		t.Errorf("got %+v, %v", file, err)
	}
	file, err = ReadFiles(exported, written(t, "series: focal\n---\nseries: noble\napplications: {store: {to: ['lxd:0']}}\n---\n"))
	if got := outline(file.Machines); err != nil || got != "0*1 24.04 arch=amd64 [store*1 24.04]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestJoinedDeclarationsAreRefused(t *testing.T) {
	_, err := ReadFiles(written(t, "machines: {web: {}}\n---\nmachines: {db: {}}\n"))
	if err == nil || !strings.Contains(err.Error(), "f.yaml:3: this is a second YAML document") {
		t.Errorf("got %v", err)
	}
}

func TestABundleWithoutMachinesCountsItsUnits(t *testing.T) {
	for text, want := range map[string]string{
		sample(t, "unplaced-bundle.yaml"):                                 "3 units of worker have no placement",
		"applications: {a: {num_units: 1}, sub: {charm: sub}}":            "the unit of a has no placement",
		"applications: {a: {num_units: 2, to: [new]}, b: {num_units: 1}}": "3 units of a, b have no placement",
		"applications: {a: {num_units: 1, to: ['0']}}":                    `machine 0, which is not under "machines"`,
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
