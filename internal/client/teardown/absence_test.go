package teardown_test

import (
	"context"
	"strings"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
	"github.com/muster-ha/muster/plugins"
)

// untilTold returns a context that ends once the progress says a text.
func untilTold(t *testing.T, progress *cloudtest.Progress, text string) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	t.Cleanup(func() { cancel(nil) })
	progress.OnSet = func(state string) {
		if strings.Contains(state, text) {
			cancel(errors.New("timed out"))
		}
	}
	return ctx
}

func TestKillLeavesNothingThatSomeListingsMissed(t *testing.T) {
	first := saved("controller")
	first.Instance = "controller"
	for name, test := range map[string]struct {
		saved        []teardown.Claim
		first, later int
	}{
		"at the start":                          {saved: []teardown.Claim{first}, first: 5},
		"at the start, with no claim saved":     {first: 5},
		"once the controller has been released": {later: 5},
	} {
		t.Run(name, func(t *testing.T) {
			r, pool, _ := releaser(t,
				cloudtest.Node{ID: "controller", Mark: mark(controllerModel, "controller"), Unlisted: test.first},
				cloudtest.Node{ID: "worker", Mark: mark("a-model", "worker"), Unlisted: test.first, UnlistedLater: test.later},
			)
			r.Resources.Stage, r.Resources.Claims = teardown.Running, test.saved
			if err := kill(t.Context(), r); err != nil {
				t.Fatal(err)
			}
			for _, id := range []plugins.InstanceID{"controller", "worker"} {
				if _, err := pool.Inspect(t.Context(), id, plugins.Claim(id)); plugins.KindOf(err) != plugins.NotFound {
					t.Errorf("%s is still held (%v)", id, err)
				}
			}
		})
	}
}

func TestKillDoesNotBelieveOneEmptyListing(t *testing.T) {
	r, _, progress := releaser(t)
	r.Resources.Stage = teardown.Running
	wantError(t, kill(untilTold(t, progress, "lists none"), r), "that is believed if it lasts until")
}

func TestWithoutInspectAReleaseWaitsForLookupsToStayEmpty(t *testing.T) {
	r, _, progress := releaser(t)
	r.Providers[cloudtest.Type] = cloudtest.StartBasic(t, cloudtest.Node{ID: "node", Mark: mark(controllerModel, "node"), Unlisted: -1})
	claim := saved("node")
	claim.Instance = "node"
	outcomes := r.Release(untilTold(t, progress, "does not list"), []teardown.Claim{claim})
	wantError(t, teardown.Failure(outcomes), "it counts as gone if that lasts for 1h")
}

func TestAnOldUnansweredCreationIsNotForgottenOnOneEmptyLookup(t *testing.T) {
	r, pool, _ := releaser(t, cloudtest.Node{ID: "made", Mark: mark(controllerModel, "made"), Unlisted: 3})
	claim := saved("made")
	claim.Candidate.Create, claim.Unanswered = true, 1
	if err := teardown.Failure(r.Release(t.Context(), []teardown.Claim{claim})); err != nil {
		t.Fatal(err)
	}
	if _, err := pool.Inspect(t.Context(), "made", "made"); plugins.KindOf(err) != plugins.NotFound {
		t.Errorf("the instance is still held (%v)", err)
	}
}

func TestKillErasesAControllerThatItKnowsOnlyByAddress(t *testing.T) {
	r, pool, _ := releaser(t, cloudtest.Node{ID: "controller", Mark: mark(controllerModel, "controller"), Secret: true})
	r.APIAddresses = []string{"127.0.0.1:17070"}
	if err := kill(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	cloudtest.WantMarked(t, pool, cluster)
}
