package applyfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readBundleFrom(t *testing.T, files map[string]string, overlays ...string) (File, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return ReadBundle("b/bundle.yaml", overlays...)
}

func TestOverlaysMergeSettingsAndKeepTheirOwnPaths(t *testing.T) {
	file, err := readBundleFrom(t, map[string]string{
		"b/bundle.yaml": `variables: {port: &port 80}
saas: {far: {url: a/b.c}}
applications:
  web: {charm: ./web, options: {port: *port, motd: "include-file://text", gone: 1, unset: ~}, resources: {a: a.tgz, b: 3}}
  db: {charm: "ch:db", channel: 14/stable, revision: 7}
  old: {charm: old}
relations: [[web, old], ["web:x", far]]
`,
		"b/text": "near", "o/text": "far",
		"o/site.yaml": "applications:\n  old:\n  web: {options: {cert: 'include-base64://text', gone: ~}, resources: {c: c.tgz}}\nrelations: [[web, 'db:main']]\n",
	}, "o/site.yaml")
	if err != nil {
		t.Fatal(err)
	}
	db, web := file.Bundle.Applications[0], file.Bundle.Applications[1]
	got := fmt.Sprintln(db.Charm.Name, *db.Charm.Revision, web.Options, web.Reset, web.Resources["b"].Revision, file.Bundle.Local["web"], file.Bundle.Relations, file.Ignored)
	const want = "db 7 map[cert:ZmFy motd:near port:80] [unset] 3 {b/web map[a:b/a.tgz c:o/c.tgz]} [[web db:main]] [relations to saas: web:x far saas: far]\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestMistakesInABundle(t *testing.T) {
	for text, want := range map[string]string{
		"machines: {0: {}}":                                                     "nothing to deploy",
		"applications: {a: {num_units: 1}}":                                     `bundle.yaml:1: application a has no "charm"`,
		"applications: {a: {charm: 'cs:a'}}":                                    "charm store",
		"applications: {a: {charm: a, to: ['kvm:0']}}":                          "no KVM",
		"applications: {a: {charm: a, to: [b]}}":                                "under neither",
		"applications: {a: {charm: a, to: [a]}}":                                "cycle",
		"applications: {a: {charm: a, option: {x: y}}}":                         `unknown key "option"`,
		"applications: {a: {charm: a, options: {x: [y]}}}":                      "single value",
		"applications: {a: {charm: a, options: {x: 'include-file://nowhere'}}}": "cannot be read",
		"applications: {a: {charm: a}}\nrelations: [[a, b]]":                    "bundle.yaml:2: the relation names b",
		"applications: {a: {charm: a}}\nrelations: [a]":                         "two endpoints",
		"applications: {a: {charm: a}}\nbundle: kubernetes":                     "Kubernetes",
	} {
		if _, err := readBundleFrom(t, map[string]string{"b/bundle.yaml": text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnOverlayDoesNotStandInForAnEmptyBundle(t *testing.T) {
	_, err := readBundleFrom(t, map[string]string{"b/bundle.yaml": "", "site.yaml": "applications: {a: {charm: a}}"}, "site.yaml")
	if err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}

func TestApplyDeploysOnlyIfTheFileSaysSo(t *testing.T) {
	const text = "machines: {0: {}}\napplications: {a: {charm: a, num_units: 2, to: ['lxd:0']}}"
	for overlay, deploys := range map[string]bool{"{}": false, "deploy: false": false, "deploy: true": true} {
		file, err := read(t, text, overlay)
		if got := outline(file.Machines); err != nil || got != "0*1 [a*2]" || (file.Bundle != nil) != deploys {
			t.Errorf("%s: got %s, %v, %v", overlay, got, file.Bundle, err)
		}
	}
}
