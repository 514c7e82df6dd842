package inventory

import (
	"strings"
	"testing"
	"time"
)

const sample = `deploy-time: 3s
spaces: {first: 127.71.1.0/24}
nodes:
  - {name: a, cores: 8, mem: 32768, spaces: [first], fail-deploys: 2}
`

func TestReadsFilesSavedOnWindows(t *testing.T) {
	inv, err := parse([]byte("\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	if inv.DeployTime != 3*time.Second || inv.Spaces["first"].String() != "127.71.1.0/24" || inv.Nodes[0].FailDeploys != 2 {
		t.Fatalf("read %+v", inv)
	}
}

func TestErrorsNameTheCauseOnOneLine(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(sample, old, replacement, 1) }
	for text, want := range map[string]string{
		"":                                 "empty",
		sample + "---\n" + sample:          "more than one",
		edit("cores", "cpus"):              `line 4: unknown key "cpus"`,
		edit("3s", "3"):                    "line 1: cannot unmarshal !!int `3` into a time",
		edit("  - ", "\t- "):               "such as a tab",
		edit(": 3s", ":\u00a03s"):          "a plain space",
		edit("32768", "32G"):               "`32G` into a number",
		edit("cores: 8", "cores: 0"):       "cores and mem must be positive",
		edit("name: a", "name: ../a"):      "must be a hostname",
		edit("[first]", "[second]"):        `node "a": unknown space "second"`,
		edit("1.0/24", "1.0"):              "127.71.1.0",
		edit("1.0/24", "1.7/24"):           "write 127.71.1.0/24",
		edit("24}", "24, b: 127.0.0.0/8}"): "overlap",
		sample + "  - {name: a}\n":         "listed twice",
	} {
		_, err := parse([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v; want one line with %q", text, err, want)
		}
	}
}
