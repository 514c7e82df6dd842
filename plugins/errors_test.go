package plugins_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestOnlyAnUnsettledTransientFailureIsInDoubt(t *testing.T) {
	settled := plugins.Settled(errors.New("refused"))
	for name, c := range map[string]struct {
		err   error
		kind  plugins.Kind
		doubt bool
	}{
		"none":                {plugins.Settled(nil), "", false},
		"no kind":             {errors.New("timeout"), plugins.Transient, true},
		"another kind":        {plugins.Settled(plugins.Errorf(plugins.NotFound, "gone")), plugins.NotFound, false},
		"settled":             {fmt.Errorf("starting: %w", settled), plugins.Transient, false},
		"given a kind afresh": {plugins.Errorf(plugins.Transient, "%w", settled), plugins.Transient, true},
	} {
		if kind, doubt := plugins.KindOf(c.err), plugins.InDoubt(c.err); kind != c.kind || doubt != c.doubt {
			t.Errorf("%s: got %q, in doubt: %t; want %q, %t", name, kind, doubt, c.kind, c.doubt)
		}
	}
}
