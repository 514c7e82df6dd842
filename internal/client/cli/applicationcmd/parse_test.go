package applicationcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// check compares a result with want, which is "error: " and part of the message if it is to fail.
func check(t *testing.T, input, want, got string, err error) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "error: "); fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != want {
		t.Errorf("%s: got %s, %v; want %s", input, got, err, want)
	}
}

func inFolderWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACharmIsAPathOrAName(t *testing.T) {
	inFolderWith(t, map[string]string{"web/metadata.yaml": "", "my_web/metadata.yaml": "", "web.charm": "", "site.yaml": "", "stack/bundle.yaml": ""})
	for text, want := range map[string]string{
		"ubuntu":    "name ubuntu",
		"ch:web":    "name web",
		"./web":     "path ./web",
		"web/":      "path web/",
		"my_web":    "path my_web",
		"local:web": "path web",
		"web.charm": "path web.charm",
		"web":       "error: ambiguous: write ./web",
		"db.charm":  "error: there is no charm",
		"./ubuntu":  "error: there is no charm",
		"ubuntu-24": "error: --revision",
		"":          "error: neither a path nor",
		"cs:ubuntu": "error: charm store",
		"site.yaml": "error: is a bundle",
		"./stack":   "error: is a bundle",
	} {
		reference, err := parseCharm(text)
		got := "name " + reference.name
		if reference.path != "" {
			got = "path " + reference.path
		}
		check(t, text, want, got, err)
	}
}

func TestPackingAFolderLeavesNoFileBehind(t *testing.T) {
	inFolderWith(t, map[string]string{"good/metadata.yaml": "name: web\n", "good/hooks/install": "#!/bin/sh\n", "bad/metadata.yaml": "name: [\n"})
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	prepared, err := charmReference{path: "good"}.prepare()
	if err != nil || prepared.definition.Name != "web" {
		t.Fatalf("got %+v, %v", prepared, err)
	}
	prepared.discard()
	_, err = charmReference{path: "bad"}.prepare()
	check(t, "bad", "error: metadata.yaml", "", err)
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Fatalf("left %v, %v", left, err)
	}
}

func TestBindings(t *testing.T) {
	for text, want := range map[string]string{
		"internal db=data": `map["":"internal" "db":"data"]`,
		`""=internal db=`:  `map["":"internal" "db":""]`,
		"a b":              "error: default space",
		"db=a db=b":        "error: bound twice",
		"db=a,admin=b":     "error: with blanks between",
	} {
		bindings, err := parseBindings([]string{text})
		check(t, text, want, fmt.Sprintf("%q", bindings), err)
	}
}

func TestStorage(t *testing.T) {
	for text, want := range map[string]string{
		"data":                 "map[data:1] []",
		"data=0 logs=3":        "map[data:0 logs:3] []",
		"data=1.5GiB,2,ebs-io": "map[data:2] [size 1.5GiB of data pool ebs-io of data]",
		"data=10G":             "map[data:1] [size 10G of data]",
		"data=1,2":             "error: at most once",
		"data=-1":              "error: bad --storage",
		"10G":                  "error: write name=count",
		"data=1 data=2":        "error: given twice",
	} {
		counts, ignored, err := parseStorage(strings.Fields(text))
		check(t, text, want, fmt.Sprint(counts, ignored), err)
	}
}

func TestResources(t *testing.T) {
	inFolderWith(t, map[string]string{"7": ""})
	for text, want := range map[string]string{
		"site=7":        "map[site:{ 7}]",
		"site=./7":      "map[site:{./7 0}]",
		"site=none":     "error: no such file",
		"site=.":        "error: not a regular file",
		"site=":         "error: write name=path",
		"site=1 site=2": "error: given twice",
	} {
		sources, err := parseResources(strings.Fields(text))
		check(t, text, want, fmt.Sprint(sources), err)
	}
}
