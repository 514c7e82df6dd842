//go:build hosts

package stock_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// step ends the test if it fails, since the later steps build on it.
func step(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func mentions(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from:\n%s", want, text)
	}
}

func eventuallyRuns(t *testing.T, c hosts.Container, script string) {
	t.Helper()
	hosts.Eventually(t, c.Name+" to pass: "+script, func() error {
		_, err := c.Try(t, script)
		return err
	})
}
