package bootstrap

import (
	"context"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
)

func TestTheFirstMachineOutlastsEmptyListings(t *testing.T) {
	for name, inspects := range map[string]bool{"by asking about its node": true, "by waiting": false} {
		t.Run(name, func(t *testing.T) {
			nodes := []cloudtest.Node{{ID: "first", Unlisted: 6}, {ID: "second"}}
			r := newRig(t, nodes...)
			if !inspects {
				r.Provider = cloudtest.StartBasic(t, nodes...)
				r.Info = must(r.Provider.Info(t.Context()))
			}
			if err := r.Provision(t.Context(), r); err != nil {
				t.Fatal(err)
			}
			if r.attempt.Number != 1 || r.attempt.Instance.ID != "first" {
				t.Errorf("ended on %s at attempt %d", r.attempt.Instance.ID, r.attempt.Number)
			}
		})
	}
}

func TestANodeThatWasSentTheKeysIsErasedByWhoeverReleasesIt(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "node", Secret: true})
	r.await = func(context.Context) error { return errors.New("no agent") }
	wantError(t, r.Provision(t.Context(), r), "no agent")
	if _, err := r.Provider.Release(t.Context(), "node", r.File.Mark(r.File.Claims[0])); err != nil {
		t.Fatal(err)
	}
}
