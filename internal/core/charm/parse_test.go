package charm_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/plugins"
)

const (
	fullMetadata = `name: web
summary: |
  Serves pages
maintainers: [someone]
series: [focal]
assumes: [juju, {any-of: [k8s-api, {all-of: [juju >= 3.1, juju<4]}]}]
provides: {site: http}
requires:
  db: {interface: pgsql, limit: 1, optional: yes}
  logs: {interface: juju-info, scope: container, limit: }
peers: {cluster: {interface: web}}
extra-bindings: {public: , admin: }
storage:
  data: {type: filesystem, location: /srv/data, minimum-size: 1G}
  disks: {type: block, multiple: {range: 0-}}
  caches: {type: filesystem, multiple: {range: 1-3}}
resources: {theme: {filename: theme.tgz}}
`
	fullManifest = `bases:
- {name: ubuntu, channel: 22.10/stable, architectures: [amd64]}
- {name: ubuntu, channel: 24.10, architectures: [all]}
- {name: ubuntu, channel: "22.10", architectures: [aarch64]}
`
	fullConfig = `options:
  bare:
  empty: {type: string, default: ""}
  unset: {type: int, default: }
  mode: {type: int, default: 0644}
  ratio: {type: float, default: 2}
  debug: {type: boolean, default: Off}
  twice: {default: first}
  twice: {default: 1.10, description: Which}
`
)

func parse(pairs ...string) (charm.Definition, error) {
	files := map[string][]byte{charm.MetadataFile: []byte("name: web\n")}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = []byte(pairs[i+1])
	}
	return charm.Parse(files)
}

func ubuntu(channel string) plugins.Base { return plugins.Base{OS: "ubuntu", Channel: channel} }

func TestParse(t *testing.T) {
	want := charm.Definition{
		Name: "web", Summary: "Serves pages", Revision: 7, Version: "v1.2",
		Platforms: []charm.Platform{{Base: ubuntu("22.10"), Arches: []string{"amd64", "arm64"}}, {Base: ubuntu("24.10")}},
		Options: charm.Options{
			"bare": {Type: charm.String}, "empty": {Type: charm.String, Default: new("")}, "unset": {Type: charm.Int},
			"mode": {Type: charm.Int, Default: new("420")}, "ratio": {Type: charm.Float, Default: new("2")},
			"debug": {Type: charm.Boolean, Default: new("false")}, "twice": {Type: charm.String, Default: new("1.10"), Description: "Which"},
		},
		Endpoints: map[string]charm.Endpoint{
			"site": {Role: charm.Provides, Interface: "http"}, "cluster": {Role: charm.Peers, Interface: "web"},
			"db":   {Role: charm.Requires, Interface: "pgsql", Limit: 1, Optional: true},
			"logs": {Role: charm.Requires, Interface: "juju-info", ContainerScoped: true},
		},
		ExtraBindings: []string{"admin", "public"},
		Storage: map[string]charm.StorageSpec{
			"data": {Location: "/srv/data", Min: 1, Max: 1}, "disks": {Block: true, Max: -1}, "caches": {Min: 1, Max: 3},
		},
		Resources:  map[string]charm.ResourceSpec{"theme": {Filename: "theme.tgz"}},
		LXDProfile: &charm.LXDProfile{Config: map[string]string{"security.nesting": "true"}, Devices: map[string]map[string]string{"kvm": {"type": "unix-char"}}},
	}
	onWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, saved := range []func(string) string{strings.Clone, onWindows} {
		got, err := parse(charm.MetadataFile, saved(fullMetadata), charm.ManifestFile, saved(fullManifest), charm.ConfigFile, saved(fullConfig),
			charm.RevisionFile, saved("7\n"), charm.VersionFile, saved("v1.2\nmore\n"),
			charm.ProfileFile, saved("config: {security.nesting: true}\ndevices: {kvm: {type: unix-char}}\n"))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

func TestAnOlderSubordinate(t *testing.T) {
	got, err := parse(charm.MetadataFile, "name: a\nsubordinate: true\nseries: [jammy, win2019, focal]\nrequires: {juju-info: {interface: juju-info, scope: container}}")
	if err != nil || !got.Subordinate || !cmp.Equal(got.Platforms, []charm.Platform{{Base: ubuntu("22.04")}, {Base: ubuntu("20.04")}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for file, cases := range map[string]map[string]string{
		charm.MetadataFile: {
			"name:":                             `no "name"`,
			"name: ../web":                      "not a charm's name",
			"containers: {a: {}}":               "Kubernetes charm",
			"series: [kubernetes]":              "Kubernetes charm",
			"resources: {a: {type: oci-image}}": "Kubernetes charm",
			"assumes: [k8s-api]":                "Kubernetes charm",
			"assumes: [juju >= 3.10]":           "assumes juju >= 3.10",
			"assumes: [juju < 3.6.14]":          "assumes juju < 3.6.14",
			"assumes: [juju > 3]":               "not a feature",
			"assumes: [{one-of: []}]":           "any-of or all-of",
			"assumes: [{any-of: [juju < 3, {all-of: [juju, juju >= 4.0-beta1]}]}]": "one of (juju < 3; juju >= 4.0-beta1)",
			"min-juju-version: 4.0.0":                                "needs juju >= 4.0.0",
			"series: [win2019]":                                      "none of the charm's series",
			"subordinate: true":                                      "scope: container",
			"provides: {a: }":                                        "no interface",
			"provides: {juju-a: b}":                                  "reserved",
			"provides: {a: b}\npeers: {a: b}":                        "under both",
			"storage: {a: {type: block}}":                            `requires block storage "a"`,
			"storage: {../a: {type: filesystem}}":                    "not a plain name",
			"storage: {a: {type: filesystem, location: ../a}}":       `holds ".."`,
			"storage: {a: {type: filesystem, multiple: {range: 0}}}": "at least one",
			"resources: {a: {filename: ../a}}":                       "not a plain name",
			"resources: {a: {filename: ..}}":                         "not a plain name",
			"resources: {a/b: {filename: a}}":                        "not a plain name",
			bomb:                                                     "too large once its aliases are expanded",
		},
		charm.ConfigFile: {
			"a: {type: int}":                                                `no "options"`,
			"options: {a: {type: list}}":                                    "unknown type",
			"options: {a: {type: int, default: x}}":                         `config.yaml:1: the default of option "a"`,
			"options: {a: {default: [x]}}":                                  "single value",
			"options: {a: {default: " + strings.Repeat("x", 600<<10) + "}}": "more than 512 KiB",
		},
		charm.ManifestFile: {"bases: [{name: ubuntu}]": "a base needs"},
		charm.ProfileFile:  {"config: {limits.cpu: 2}": "may not set", "devices: {root: {type: disk}}": `the type "disk"`},
		charm.RevisionFile: {"seven": "whole number"},
	} {
		for text, want := range cases {
			if file == charm.MetadataFile {
				text = "name: web\n" + text
			}
			if _, err := parse(file, text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.80q: got %v, want %q", text, err, want)
			}
		}
	}
}

// FuzzParse checks that a definition is the same after it has been stored, and that its defaults are canonical.
func FuzzParse(f *testing.F) {
	f.Add(fullMetadata, fullConfig, fullManifest, "devices: {a: {type: gpu}}")
	f.Fuzz(func(t *testing.T, metadata, config, manifest, profile string) {
		parsed, err := parse(charm.MetadataFile, metadata, charm.ConfigFile, config, charm.ManifestFile, manifest, charm.ProfileFile, profile)
		if err != nil {
			return
		}
		var stored charm.Definition
		if text, err := json.Marshal(parsed); err != nil || json.Unmarshal(text, &stored) != nil {
			t.Fatalf("cannot store %+v", parsed)
		}
		if defaults := parsed.Options.Effective(nil); !cmp.Equal(defaults, stored.Options.Effective(defaults)) || !cmp.Equal(parsed.Bindable(), stored.Bindable()) {
			t.Errorf("%+v was stored as %+v", parsed, stored)
		}
	})
}
