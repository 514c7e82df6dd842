package overview

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestTwoHundredMachinesFitOneScreen(t *testing.T) {
	s := harness.New(t)
	dir := s.StartMAAS(t, "testdata/site.yaml")
	s.MustRun(t, "add-cloud", "maas", "-f", filepath.Join(dir, "clouds.yaml"))
	s.MustRun(t, "add-credential", "maas", "-f", filepath.Join(dir, "credentials.yaml"))
	c := s.Bootstrap(t, "maas", "site")
	c.MustRun(t, "add-machine", "--label", "web", "--wait")
	s.Setenv("COLUMNS", "80")
	fitsAScreen(t, c.MustRun(t, "status").Stdout, `has-vote \(leader\)`, `\n1 +started .*frontend-r2-01 .* web\n`)

	c.MustRun(t, "add-machine", "-n", "200", "--label", "ceph")
	c.Node(t, "1").PowerCut(t)
	c.WaitForAgents(t, "down", "1")
	harness.Eventually(t, "every machine to have its reason", func() error {
		if waiting := strings.Count(c.Run(t, "doctor", "--format", "json").Stdout, `"waiting: `); waiting != 200 {
			return fmt.Errorf("doctor says that %d are waiting", waiting)
		}
		return nil
	})

	fitsAScreen(t, c.MustRun(t, "status").Stdout, `Needs attention: 1 of 202 machines`, `\n1 +down `, `\n2-201 +pending +\(200 machines\)`, `\n0 +started `)
	fitsAScreen(t, c.MustRun(t, "status", "--format", "summary").Stdout, `machine 1 down`, `200 machines \(2-201\) pending`, `ceph: +200 pending`, `web: +1 down`)
	fitsAScreen(t, c.MustFail(t, "doctor").Stdout, `problem +machine 1: `, `warning +200 machines \(2-201\): waiting`, `fencing +ok`)
	for _, command := range []string{"status", "doctor"} {
		if rows := strings.Count(c.Run(t, command, "--wide").Stdout, "\n"); rows < 202 {
			t.Errorf("%s --wide has %d rows", command, rows)
		}
	}

	t.Run("the dashboard", func(t *testing.T) { testDashboard(t, c) })
}

// fitsAScreen also wants the patterns, in order.
func fitsAScreen(t *testing.T, text string, patterns ...string) {
	t.Helper()
	t.Log("\n" + text)
	lines := strings.Split(text, "\n")
	if len(lines) > 40 {
		t.Errorf("there are %d lines", len(lines))
	}
	for _, line := range lines {
		if len(line) > 80 {
			t.Errorf("this line is too wide: %s", line)
		}
	}
	if pattern := strings.Join(patterns, `(?s:.*)`); !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("it does not match %s", pattern)
	}
}
