//go:build hosts

package hosts_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func failsWith(t *testing.T, err error, kind plugins.Kind, text string) {
	t.Helper()
	if plugins.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %q error %v, want %s with %q", plugins.KindOf(err), err, kind, text)
	}
}
