package bootstrap

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
)

const outwaiting = "could still land"

func TestNoNodeIsTakenWhileASentReleaseCanLand(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "node"})
	r.Late.Until = time.Now().Add(time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.progress.OnSet = func(state string) {
		if strings.Contains(state, outwaiting) {
			cancel()
		}
	}
	wantError(t, r.Provision(ctx, r), outwaiting)
	cloudtest.WantMarked(t, r.Provider, cluster)
	if claims := r.savedClaims(); len(claims) > 0 {
		t.Errorf("claimed %+v", claims)
	}
}

func TestALateReleaseCostsOnlyAnAttempt(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "wiped"}, cloudtest.Node{ID: "good"})
	r.Late.Window = time.Hour
	r.progress.OnSet = func(state string) {
		if !strings.HasPrefix(state, "wiped") || !strings.Contains(state, outwaiting) {
			return
		}
		if r.attempt.Claim != "" {
			t.Error("the node was given its payload first")
		}
		must(r.Provider.Release(t.Context(), "wiped", r.File.Mark(r.File.Claims[0])))
		r.Late.Window = time.Nanosecond
	}
	if err := r.Provision(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	if a := r.attempt; a.Instance.ID != "good" || a.Number != 2 {
		t.Errorf("got %+v, want attempt 2 on good", a)
	}
}
