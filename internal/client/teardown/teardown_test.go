package teardown_test

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

const (
	cluster         = "ours"
	controllerModel = "z-controller"
)

func mark(model string, claim plugins.Claim) plugins.Mark {
	return plugins.Mark{Cluster: cluster, Generation: 1, Claim: claim, Model: model, Machine: "0"}
}

func saved(claim plugins.Claim) teardown.Claim {
	return teardown.Claim{Cloud: cloudtest.Type, Claim: claim, Machine: domain.MachineKey{Model: controllerModel, ID: "0"}}
}

func releaser(t *testing.T, nodes ...cloudtest.Node) (teardown.Releaser, *pluginhost.Host, *cloudtest.Progress) {
	pool, progress := cloudtest.Start(t, nodes...), &cloudtest.Progress{}
	return teardown.Releaser{
		Resources: teardown.Resources{Cluster: cluster, Generation: 1, ControllerModel: controllerModel},
		Providers: teardown.Providers{cloudtest.Type: pool}, Progress: progress,
	}, pool, progress
}

func kill(ctx context.Context, r teardown.Releaser) error {
	plan, err := r.Plan(ctx)
	if err != nil {
		return err
	}
	return r.Kill(ctx, plan)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func TestReleaseTakesOnlyWhatItsClaimsHold(t *testing.T) {
	kept := mark(controllerModel, "marked-keep")
	kept.Keep = true
	r, pool, _ := releaser(t,
		cloudtest.Node{ID: "slow", Mark: mark(controllerModel, "slow"), Erasing: 3},
		cloudtest.Node{ID: "marked-keep", Mark: kept},
		cloudtest.Node{ID: "recorded-keep", Mark: mark(controllerModel, "recorded-keep")},
		cloudtest.Node{ID: "reused", Mark: mark(controllerModel, "newer")},
	)
	recordedKeep, former := saved("recorded-keep"), saved("former")
	recordedKeep.Keep, former.Instance = true, "reused"
	if err := teardown.Failure(r.Release(t.Context(), []teardown.Claim{saved("slow"), saved("marked-keep"), recordedKeep, former})); err != nil {
		t.Fatal(err)
	}
	cloudtest.WantMarked(t, pool, cluster, "marked-keep", "recorded-keep", "reused")
}

func TestReleaseWaitsForARequestThatLandsLate(t *testing.T) {
	r, pool, _ := releaser(t, cloudtest.Node{ID: "late", Mark: mark(controllerModel, "late"), LateAfter: 3})
	claim := saved("late")
	claim.Unanswered, claim.DoubtUntil = 1, time.Now().Add(cloudtest.RequestLifetime)
	if err := teardown.Failure(r.Release(t.Context(), []teardown.Claim{claim})); err != nil {
		t.Fatal(err)
	}
	cloudtest.WantMarked(t, pool, cluster)
}

func TestAnUnfinishedReleaseSaysWhatItWaitedFor(t *testing.T) {
	r, pool, progress := releaser(t, cloudtest.Node{ID: "stuck", Mark: mark(controllerModel, "stuck"), Erasing: -1})
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	progress.OnSet = func(string) { cancel(errors.New("timed out")) }
	wantError(t, kill(ctx, r), "stuck: timed out while releasing: erasing its disks")
	cloudtest.WantMarked(t, pool, cluster, "stuck")
}

func TestKillReleasesControllersFirstAndLooksAgain(t *testing.T) {
	kept, foreign := mark("a-model", "kept"), mark(controllerModel, "foreign")
	kept.Keep, foreign.Cluster = true, "theirs"
	r, pool, progress := releaser(t,
		cloudtest.Node{ID: "worker", Mark: mark("a-model", "worker")},
		cloudtest.Node{ID: "controller", Mark: mark(controllerModel, "controller"), Erasing: 3},
		cloudtest.Node{ID: "last-minute", Mark: mark("a-model", "last-minute"), Appears: true},
		cloudtest.Node{ID: "kept", Mark: kept},
		cloudtest.Node{ID: "stale", Mark: mark("a-model", "stale"), Stale: true},
		cloudtest.Node{ID: "foreign", Mark: foreign},
	)
	if err := kill(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	if first := progress.Ended()[0]; first != "controller: released" {
		t.Errorf("first came %q, want the controller", first)
	}
	cloudtest.WantMarked(t, pool, cluster, "kept", "stale")
	cloudtest.WantMarked(t, pool, "theirs", "foreign")
}

func TestKillReleasesASavedClaimThatWasNeverMarked(t *testing.T) {
	r, pool, _ := releaser(t, cloudtest.Node{ID: "unmarked", Mark: plugins.Mark{Claim: "unmarked"}})
	r.Resources.Put(saved("unmarked"))
	if err := kill(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	if held, err := pool.Lookup(t.Context(), plugins.LookupRequest{Claim: "unmarked"}); err != nil || len(held) > 0 {
		t.Errorf("the claim holds %v (%v), want nothing", held, err)
	}
}

func TestKillTouchesNothingOfARecoveredCluster(t *testing.T) {
	newer := mark("a-model", "newer")
	newer.Generation = 2
	r, pool, _ := releaser(t, cloudtest.Node{ID: "old", Mark: mark(controllerModel, "old")}, cloudtest.Node{ID: "newer", Mark: newer})
	if err := kill(t.Context(), r); plugins.KindOf(err) != plugins.Fenced {
		t.Fatalf("got %v, want Fenced", err)
	}
	cloudtest.WantMarked(t, pool, cluster, "old", "newer")
}

func TestKillFailsWhileAMarkCannotBeRead(t *testing.T) {
	r, pool, _ := releaser(t,
		cloudtest.Node{ID: "damaged", Mark: mark(controllerModel, "damaged"), Unreadable: true},
		cloudtest.Node{ID: "plain", Mark: mark(controllerModel, "plain")},
	)
	wantError(t, kill(t.Context(), r), "cannot tell whose damaged is")
	cloudtest.WantMarked(t, pool, cluster, "damaged")
}

func TestADrainedClusterKnowsBestWhatItWasSeededWith(t *testing.T) {
	seeded := saved("machine-0-since-kept")
	seeded.Seeded = true
	before := teardown.Resources{
		Generation: 1, Claims: []teardown.Claim{seeded, saved("never-seeded")},
		Clouds: map[domain.CloudName]teardown.Cloud{"maas": {Type: "maas", Credential: "admin"}},
	}
	drained := &musterv1.DestroyResponse{
		Instances: []*musterv1.HeldInstance{{Cloud: "maas", CloudType: "maas", Claim: "controller", Generation: 2}},
	}
	_, err := before.Inherit(drained)
	wantError(t, err, `how to reach cloud "maas"`)

	drained.Clouds = map[string][]byte{"maas": []byte(`{"Endpoint": "moved"}`)}
	after, err := before.Inherit(drained)
	if err != nil {
		t.Fatal(err)
	}
	var claims []plugins.Claim
	for _, claim := range after.Claims {
		claims = append(claims, claim.Claim)
	}
	if !slices.Equal(claims, []plugins.Claim{"never-seeded", "controller"}) {
		t.Errorf("got claims %v", claims)
	}
	if cloud := after.Clouds["maas"]; after.Stage != teardown.Drained || after.Generation != 2 || cloud.Spec.Endpoint != "moved" || cloud.Credential != "admin" {
		t.Errorf("got %+v", after)
	}
}

func TestAResourceFileLeavesAloneAClusterThatTookItsName(t *testing.T) {
	store, err := clientstore.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	begin := func(id plugins.ClusterID) *teardown.ResourceFile {
		file, err := teardown.Begin(store, clientstore.Controller{Name: "demo", UUID: id}, teardown.Resources{Cluster: id})
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	old := begin("old")
	if err := old.Forget(); err != nil {
		t.Fatal(err)
	}
	begin("new")
	wantError(t, old.Save(), "belongs to another")
	if err := old.Forget(); err != nil {
		t.Fatal(err)
	}
	if file, err := teardown.Open(store, clientstore.Controller{Name: "demo"}); err != nil || file.Cluster != "new" {
		t.Errorf("got %+v, %v; want the new cluster's resources", file, err)
	}
}

func TestTheClaimsThatRelease010SavedAreReleasedAndThenForgotten(t *testing.T) {
	const written = `{"cluster": "ours", "generation": 1, "controller-model": "m", "stage": "bootstrapping", "clouds": {}, "claims": [
		{"cloud": "pool", "claim": "asked", "machine": {"model": "m", "id": "0"}, "candidate": {"ID": "asked"}, "unanswered": 1, "doubt-until": "2999-01-01T00:00:00Z"},
		{"cloud": "pool", "claim": "seeded", "machine": {"model": "m", "id": "0"}, "instance": "seeded", "name": "seeded", "seeded": true},
		{"cloud": "pool", "claim": "kept", "machine": {"model": "m", "id": "1"}, "instance": "kept", "keep": true}]}`
	r, pool, _ := releaser(t,
		cloudtest.Node{ID: "asked", Mark: mark("m", "asked")},
		cloudtest.Node{ID: "seeded", Mark: mark("m", "seeded"), Secret: true},
		cloudtest.Node{ID: "kept", Mark: mark("m", "kept")},
	)
	controller := clientstore.Controller{Name: "demo", UUID: cluster}
	store, err := clientstore.Open(t.TempDir())
	if err == nil {
		err = cmp.Or(store.Add(controller), store.WriteRecord("demo", "ledger", json.RawMessage(written)))
	}
	if err == nil {
		r.File, err = teardown.Open(store, controller)
	}
	if err == nil {
		err = teardown.Failure(r.Release(t.Context(), r.File.Claims))
	}
	if err != nil {
		t.Fatal(err)
	}
	cloudtest.WantMarked(t, pool, cluster, "kept")
	if file, err := teardown.Open(store, controller); err != nil || len(file.Claims) != 1 || file.Claims[0].Claim != "kept" {
		t.Errorf("saved %+v, %v; want only the kept claim", file, err)
	}
}

func TestEveryInstanceUnderAControllersClaimIsErased(t *testing.T) {
	r, pool, _ := releaser(t,
		cloudtest.Node{ID: "first", Mark: mark(controllerModel, "twice"), Secret: true},
		cloudtest.Node{ID: "second", Mark: mark(controllerModel, "twice"), Secret: true},
	)
	claim := saved("twice")
	claim.Controller = true
	if err := teardown.Failure(r.Release(t.Context(), []teardown.Claim{claim})); err != nil {
		t.Fatal(err)
	}
	cloudtest.WantMarked(t, pool, cluster)
}
