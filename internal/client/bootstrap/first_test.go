package bootstrap

import (
	"context"
	stderrors "errors"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

const cluster = "ours"

type rig struct {
	*FirstMachine
	store    *clientstore.Store
	progress *cloudtest.Progress

	attempt domain.Attempt
	await   func(context.Context) error
}

func (r *rig) Files(attempt domain.Attempt) ([]plugins.File, error) {
	r.attempt = attempt
	return nil, nil
}

func (r *rig) Await(ctx context.Context) error { return r.await(ctx) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func newRig(t *testing.T, nodes ...cloudtest.Node) *rig {
	pool, store, progress := cloudtest.Start(t, nodes...), must(clientstore.Open(t.TempDir())), &cloudtest.Progress{}
	file := must(teardown.Begin(store, clientstore.Controller{Name: "demo", UUID: cluster}, teardown.Resources{Cluster: cluster, Generation: 1}))
	return &rig{store: store, progress: progress, await: func(context.Context) error { return nil }, FirstMachine: &FirstMachine{
		File: file, Cloud: cloudtest.Type, Provider: pool, Info: must(pool.Info(t.Context())),
		Key: domain.MachineKey{ID: "0"}, Spec: plugins.Spec{Arches: []string{"amd64"}}, Model: config.ModelOf(nil),
		Signer: must(ClientKey(store)), RetryDelay: 50 * time.Millisecond, Progress: progress,
	}}
}

func (r *rig) savedClaims() []teardown.Claim {
	return must(teardown.Open(r.store, clientstore.Controller{Name: "demo"})).Claims
}

func (r *rig) forgotten() bool {
	_, err := r.store.Controller("demo")
	return errors.Is(err, errors.NotFound)
}

func TestTheFirstMachineEndsOnOneGoodNode(t *testing.T) {
	good := cloudtest.Node{ID: "good"}
	for name, test := range map[string]struct {
		nodes   []cloudtest.Node
		attempt int
	}{
		"after a lost reply":                       {[]cloudtest.Node{{ID: "good", LostReplies: 1}, {ID: "spare"}}, 1},
		"after its candidate was taken":            {[]cloudtest.Node{{ID: "taken", Snatched: true}, good}, 1},
		"after a failed deployment":                {[]cloudtest.Node{{ID: "bad", FailedDeploys: 9, Erasing: 2}, good}, 2},
		"after a node that refuses to start":       {[]cloudtest.Node{{ID: "bad", RefusedStarts: startTries}, good}, 2},
		"on a node that starts at the last try":    {[]cloudtest.Node{{ID: "good", RefusedStarts: startTries - 1, Silent: true}, {ID: "spare"}}, 1},
		"after the wrong hardware":                 {[]cloudtest.Node{{ID: "wrong", Arch: "s390x"}, good}, 2},
		"on the failed node, if there is no other": {[]cloudtest.Node{{ID: "good", FailedDeploys: 2}}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.nodes...)
			if err := r.Provision(t.Context(), r); err != nil {
				t.Fatal(err)
			}
			cloudtest.WantMarked(t, r.Provider, cluster, "good")
			// A start that got no answer may yet land, and take the node again after its release.
			doubt := domain.Doubt{Acquire: test.nodes[0].Silent}
			if a := r.attempt; a.Instance.ID != "good" || a.Number != test.attempt || a.Doubt != doubt {
				t.Errorf("got %+v, want attempt %d on good, with doubt %+v", a, test.attempt, doubt)
			}
			if claims := r.savedClaims(); len(claims) != 1 || claims[0].Claim != r.attempt.Claim {
				t.Errorf("saved %+v, want just the last claim", claims)
			}
		})
	}
}

func TestTheClaimIsSavedBeforeTheCloudAnswers(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "node", LostReplies: 1})
	var claims []teardown.Claim
	r.progress.OnSet = func(state string) {
		if strings.Contains(state, "connection reset") {
			claims = r.savedClaims()
		}
	}
	if err := r.Provision(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	if len(claims) != 1 || claims[0].Candidate.ID != "node" || !claims[0].InDoubt(time.Now()) {
		t.Errorf("saved %+v, want a claim in doubt, with its candidate", claims)
	}
}

func TestNothingIsAcquiredIfTheClaimCannotBeSaved(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "node"})
	if err := r.store.Remove("demo"); err != nil {
		t.Fatal(err)
	}
	wantError(t, r.Provision(t.Context(), r), "saving the claim")
	cloudtest.WantMarked(t, r.Provider, cluster)
}

func TestAFailedBootstrapLeavesNothing(t *testing.T) {
	for want, nodes := range map[string][]cloudtest.Node{
		"no node for the controller: 0 nodes ready":     nil,
		"attempt 4: starting bad: no power":             {{ID: "bad", RefusedStarts: 99}},
		"attempt 4: bad failed to deploy: no boot disk": {{ID: "bad", FailedDeploys: 9}},
	} {
		r := newRig(t, nodes...)
		wantError(t, undo(t.Context(), r.FirstMachine, false, r.Provision(t.Context(), r)), want)
		cloudtest.WantMarked(t, r.Provider, cluster)
		if !r.forgotten() {
			t.Errorf("after %q the controller is still known", want)
		}
	}
}

func TestAnInterruptedBootstrapLeavesNothing(t *testing.T) {
	for _, step := range []string{"acquiring", "connection reset", "installing the agent", "waiting for the agent"} {
		t.Run(step, func(t *testing.T) {
			r := newRig(t, cloudtest.Node{ID: "node", LostReplies: 1})
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			r.await = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
			r.progress.OnSet = func(state string) {
				if strings.Contains(state, step) {
					interrupt()
				}
			}
			if err := undo(ctx, r.FirstMachine, false, r.Provision(ctx, r)); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want the interruption", err)
			}
			cloudtest.WantMarked(t, r.Provider, cluster)
			if !r.forgotten() {
				t.Error("the controller is still known")
			}
		})
	}
}

func TestKeepBrokenKeepsTheLastNodeAndItsClaim(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "first", FailedDeploys: 9}, cloudtest.Node{ID: "last", FailedDeploys: 9})
	r.Model.ProvisioningRetries = 1
	wantError(t, undo(t.Context(), r.FirstMachine, true, r.Provision(t.Context(), r)), `last is kept for inspection, until you run "muster destroy-controller demo"`)
	cloudtest.WantMarked(t, r.Provider, cluster, "last")
	if claims := r.savedClaims(); len(claims) != 1 || claims[0].Instance != "last" {
		t.Errorf("saved %+v, want the claim on last", claims)
	}
}

func TestAFailedCleanUpKeepsTheClaim(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "node"})
	r.await = func(ctx context.Context) error {
		fence := r.File.Mark(r.File.Claims[0])
		fence.Generation++
		return stderrors.Join(errors.New("no agent"), r.Provider.Mark(ctx, "node", fence))
	}
	wantError(t, undo(t.Context(), r.FirstMachine, false, r.Provision(t.Context(), r)), `the claim is saved, so run "muster destroy-controller demo"`)
	if claims := r.savedClaims(); len(claims) != 1 {
		t.Errorf("saved %+v, want the claim", claims)
	}
}

func TestWaitingForTheAgentEndsWhenItsNodeGoes(t *testing.T) {
	r := newRig(t, cloudtest.Node{ID: "node"})
	r.Model.ProvisioningRetries = 0
	r.await = func(ctx context.Context) error {
		// The watcher may end ctx before the reply comes.
		if _, err := r.Provider.Release(t.Context(), "node", r.File.Mark(r.File.Claims[0])); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}
	wantError(t, r.Provision(t.Context(), r), "node was released by someone else")
}
