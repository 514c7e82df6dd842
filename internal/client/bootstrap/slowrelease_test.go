package bootstrap

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
)

func TestANodeThatIsSlowToGoKeepsItsClaimAndHoldsNothingUp(t *testing.T) {
	for name, bad := range map[string]cloudtest.Node{
		"its release never ends":     {ID: "bad", RefusedStarts: 99, Erasing: -1},
		"a start may yet land on it": {ID: "bad", RefusedStarts: 99, Silent: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, bad, cloudtest.Node{ID: "good"})
			r.ReleasePatience = time.Millisecond
			if err := r.Provision(t.Context(), r); err != nil {
				t.Fatal(err)
			}
			claims := r.savedClaims()
			if len(claims) != 2 || claims[0].Instance != "bad" || claims[0].InDoubt(time.Now()) != bad.Silent || r.attempt.Instance.ID != "good" {
				t.Errorf("started on %s and saved %+v; want good, and the claims on both", r.attempt.Instance.ID, claims)
			}
			if said := strings.Join(r.progress.Ended(), "\n"); !strings.Contains(said, "cannot release bad") {
				t.Errorf("said %q; want a warning that names the node", said)
			}
		})
	}
}

func TestTheOnlyNodeIsAwaitedHoweverSlowlyItGoes(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "only", FailedDeploys: 1, Erasing: 4})
	r.ReleasePatience = time.Millisecond
	if err := r.Provision(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	if claims := r.savedClaims(); len(claims) != 1 || r.attempt.Number != 2 {
		t.Errorf("attempt %d saved %+v; want the second, and its claim alone", r.attempt.Number, claims)
	}
}

func TestANodeIsNotTakenAgainWhileAnEarlierStartCanLandOnIt(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "only", RefusedStarts: startTries, Silent: true})
	r.ReleasePatience = time.Nanosecond
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	const waiting = "may still take a node"
	sweeps := 0
	r.progress.OnSet = func(state string) {
		// The next attempt is due by the end of the first sweep, and so has had its turn by the fifth.
		if strings.Contains(state, waiting) {
			if sweeps++; sweeps == 5 {
				cancel()
			}
		}
	}
	wantError(t, r.Provision(ctx, r), waiting)
	cloudtest.WantMarked(t, r.Provider, cluster)
}
