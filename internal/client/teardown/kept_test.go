package teardown_test

import (
	"testing"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
	"github.com/muster-ha/muster/plugins"
)

// The pool's plugin only stores Keep, as those built on release 0.1.0 do.
func TestAKeptInstanceIsSparedWhateverThePlugin(t *testing.T) {
	mark := plugins.Mark{Cluster: "kept", Generation: 1, Claim: "claim"}
	kept := mark
	kept.Keep = true
	pool := cloudtest.Start(t, cloudtest.Node{ID: "node", Mark: kept})

	if progress, err := pool.Release(t.Context(), "node", mark); err != nil || !progress.Done || !progress.Kept {
		t.Fatalf("got %+v, %v; want it done and kept", progress, err)
	}
	cloudtest.WantMarked(t, pool, "kept", "node")

	mark.Tenure = plugins.Surrendered
	if progress, err := pool.Release(t.Context(), "node", mark); err != nil || !progress.Done || progress.Kept {
		t.Fatalf("after a surrender, got %+v, %v; want it released", progress, err)
	}
	cloudtest.WantMarked(t, pool, "kept")
}

func TestNoEraseIsOrderedForAKeptController(t *testing.T) {
	// The newer generation makes the pool refuse any change, so an order would show as an error.
	kept := mark(controllerModel, "kept")
	kept.Keep, kept.Generation = true, 2
	r, pool, _ := releaser(t, cloudtest.Node{ID: "node", Mark: kept})
	claim := saved("kept")
	claim.Instance, claim.Controller = "node", true
	if outcome := r.Release(t.Context(), []teardown.Claim{claim})[0]; outcome.Err != nil || !outcome.Claim.Keep {
		t.Errorf("got %+v, want it kept, with no error", outcome)
	}
	cloudtest.WantMarked(t, pool, cluster, "node")
}
