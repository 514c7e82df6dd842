package logging

import (
	"strings"
	"testing"

	"github.com/juju/errors"
)

func TestAnErrorIsLoggedAsItsMessage(t *testing.T) {
	var out strings.Builder
	New(&out).For("reaper").Warn("failed", "error", errors.Annotate(errors.New("no space"), "saving"))
	if want := `error="saving: no space"` + "\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %q; want it to end with %q", out.String(), want)
	}
}
