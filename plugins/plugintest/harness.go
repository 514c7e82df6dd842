package plugintest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

const (
	pollInterval = 20 * time.Millisecond
	// The suite's marks bear generation, or newer when it tests fencing.
	generation = 1
	newer      = generation + 1
)

var allArches = []string{"amd64", "arm64", "ppc64el", "s390x", "riscv64"}

// harness is one test's plugin and cluster.
type harness struct {
	*testing.T
	// sparesKept is what the last Configure said.
	sparesKept bool
	config     Config
	client     *plugins.Client
	spec       plugins.Spec
	cluster    plugins.ClusterID
}

// holding is a claim, and the instance that it holds once acquired.
type holding struct {
	plugins.AcquireRequest
	id plugins.InstanceID
}

// newHarness launches the plugin. It is configured only when first needed.
func newHarness(t *testing.T, config Config) *harness {
	t.Helper()
	h := &harness{T: t, config: config, spec: config.Spec, cluster: plugins.ClusterID(newUUID())}
	h.launch()
	t.Cleanup(func() { h.client.Close() })

	if len(h.spec.Arches) == 0 {
		h.spec.Arches = allArches
	}
	h.spec.Settings = map[string]string{}
	for _, setting := range h.client.Description().Settings {
		h.spec.Settings[setting.Key] = setting.Default
	}
	maps.Copy(h.spec.Settings, config.Spec.Settings)
	return h
}

func (h *harness) launch() {
	h.Helper()
	ctx, cancel := h.deadline()
	defer cancel()
	logger := slog.New(slog.NewTextHandler(h.Output(), nil))
	client, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: h.config.Binary, Logger: logger})
	if err != nil {
		h.Fatal(err)
	}
	h.client = client
}

func (h *harness) configure() {
	h.Helper()
	h.must("Configure", func(ctx context.Context) error {
		site, err := h.client.Configure(ctx, h.config.Cloud)
		h.sparesKept = site.SparesKept
		if site.RequestLifetime < 0 {
			h.Errorf("RequestLifetime is %s; want it not negative", site.RequestLifetime)
		}
		return err
	})
}

// restart kills the plugin, which loses all that it kept only in memory.
func (h *harness) restart() {
	h.Helper()
	h.client.Close()
	h.launch()
	h.configure()
}

// deadline does not derive from the test's context, which ends before clean-up.
func (h *harness) deadline() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), h.config.Timeout)
}

// try repeats a call for as long as it is Transient, as muster would.
func (h *harness) try(call func(context.Context) error) error {
	giveUp := time.Now().Add(h.config.Timeout)
	for wait := pollInterval; ; wait = min(2*wait, time.Second) {
		ctx, cancel := h.deadline()
		err := call(ctx)
		cancel()
		if plugins.KindOf(err) != plugins.Transient || time.Now().After(giveUp) || h.exited() {
			return err
		}
		time.Sleep(wait)
	}
}

func (h *harness) exited() bool {
	select {
	case <-h.client.Exited():
		return true
	default:
		return false
	}
}

func (h *harness) must(what string, call func(context.Context) error) {
	h.Helper()
	if err := h.try(call); err != nil {
		h.Fatalf("%s failed as %s: %v", what, plugins.KindOf(err), err)
	}
}

func (h *harness) mustFail(what string, want plugins.Kind, call func(context.Context) error) {
	h.Helper()
	if err := h.try(call); plugins.KindOf(err) != want {
		h.Fatalf("%s returned %v, of kind %q; want kind %q", what, err, plugins.KindOf(err), want)
	}
}

func newClaim() plugins.Claim {
	var random [16]byte
	_, _ = rand.Read(random[:])
	return plugins.Claim(hex.EncodeToString(random[:]))
}

func newUUID() string {
	c := newClaim()
	return fmt.Sprintf("%s-%s-4%s-8%s-%s", c[:8], c[8:12], c[13:16], c[17:20], c[20:])
}

// prepare commits to a claim and a candidate, and arranges to release whatever
// the claim comes to hold.
func (h *harness) prepare() *holding {
	h.Helper()
	held := &holding{AcquireRequest: plugins.AcquireRequest{
		Mark:      plugins.Mark{Cluster: h.cluster, Generation: generation, Claim: newClaim(), Model: newUUID(), Machine: "0"},
		Spec:      h.spec,
		Candidate: h.choose(),
	}}
	h.Cleanup(func() {
		if h.exited() {
			h.restart()
		}
		mark := held.Mark
		mark.Generation = newer
		if held.id != "" {
			h.dispose(held.id, mark)
		}
		for _, instance := range h.lookup(held) {
			h.dispose(instance.ID, mark)
		}
	})
	return held
}

// choose picks a candidate as muster would. It waits for one, since the
// instance that the last test released may take a while to come free.
func (h *harness) choose() plugins.Candidate {
	h.Helper()
	switch abilities := h.client.Abilities(); {
	case abilities.Candidates:
		return h.offer().Candidates[0]
	case abilities.Zones:
		return plugins.Candidate{Create: true, Hardware: plugins.Hardware{Zone: h.chooseZone()}}
	default:
		return plugins.Candidate{Create: true}
	}
}

func (h *harness) offer() (offer plugins.Offer) {
	h.Helper()
	h.must("waiting for a candidate", func(ctx context.Context) (err error) {
		if offer, err = h.client.Candidates(ctx, h.spec); err == nil && len(offer.Candidates) == 0 {
			return fmt.Errorf("there is none: %s", offer.Shortfall)
		}
		return err
	})
	return offer
}

func (h *harness) chooseZone() string {
	h.Helper()
	if h.spec.Placement.Zone != "" {
		return h.spec.Placement.Zone
	}
	wanted := h.spec.Constraints.Zones
	// From the end, to tell a provider that obeys from one that takes its first.
	for _, zone := range slices.Backward(h.zones()) {
		if (len(wanted.Include) == 0 || slices.Contains(wanted.Include, zone)) && !slices.Contains(wanted.Exclude, zone) {
			return zone
		}
	}
	return ""
}

func (h *harness) zones() (zones []string) {
	h.Helper()
	h.must("Zones", func(ctx context.Context) (err error) {
		zones, err = h.client.Zones(ctx)
		return err
	})
	return zones
}

func (h *harness) acquire(held *holding) (instance plugins.Instance) {
	h.Helper()
	h.must("Acquire", func(ctx context.Context) (err error) {
		instance, err = h.client.Acquire(ctx, held.AcquireRequest)
		if held.id == "" && plugins.KindOf(err) == plugins.NoCapacity {
			return plugins.Errorf(plugins.Transient, "still no capacity: %w", err)
		}
		return err
	})
	if held.id == "" {
		held.id = instance.ID
	}
	return instance
}

// marked returns an instance that is acquired and marked, as one is before its start.
func (h *harness) marked() *holding {
	h.Helper()
	held := h.prepare()
	h.acquire(held)
	h.must("Mark", h.marking(held.id, held.Mark))
	return held
}

func (h *harness) marking(id plugins.InstanceID, mark plugins.Mark) func(context.Context) error {
	return func(ctx context.Context) error { return h.client.Mark(ctx, id, mark) }
}

func (h *harness) lookup(held *holding) (instances []plugins.Instance) {
	h.Helper()
	h.must("Lookup", func(ctx context.Context) (err error) {
		instances, err = h.client.Lookup(ctx, plugins.LookupRequest{Claim: held.Mark.Claim, Candidate: held.Candidate})
		return err
	})
	return instances
}

// only returns the one instance that the claim must hold.
func (h *harness) only(held *holding) plugins.Instance {
	h.Helper()
	found := h.lookup(held)
	if len(found) != 1 || found[0].ID != held.id {
		h.Fatalf("Lookup found %+v; want only %s", found, held.id)
	}
	return found[0]
}

// list leaves out instances with unreadable marks, which may be anyone's.
func (h *harness) list(cluster plugins.ClusterID) (instances []plugins.Instance) {
	h.Helper()
	h.must("List", func(ctx context.Context) (err error) {
		instances, err = h.client.List(ctx, cluster)
		return err
	})
	return slices.DeleteFunc(instances, func(i plugins.Instance) bool {
		return i.State == plugins.StateUnknown && i.Mark == plugins.Mark{}
	})
}

// expectHeld checks that the instance is unstarted, and bears exactly this mark.
func (h *harness) expectHeld(held *holding, mark plugins.Mark) {
	h.Helper()
	if got := h.only(held); got.Mark != mark || got.State != plugins.StateHeld {
		h.Fatalf("Lookup shows %s as %s with mark %+v; want it held with %+v", got.ID, got.State, got.Mark, mark)
	}
	if got := h.list(mark.Cluster); len(got) != 1 || got[0].ID != held.id || got[0].Mark != mark {
		h.Fatalf("List shows %+v; want only %s, with mark %+v", got, held.id, mark)
	}
}

func (h *harness) release(id plugins.InstanceID, mark plugins.Mark) (progress plugins.ReleaseProgress) {
	h.Helper()
	h.must("Release", func(ctx context.Context) (err error) {
		progress, err = h.client.Release(ctx, id, mark)
		if err == nil && !progress.Done {
			return errors.New("it is not done: " + progress.Message)
		}
		return err
	})
	return progress
}

// underAnotherClaim returns the mark of a different attempt at the same machine.
func underAnotherClaim(mark plugins.Mark) plugins.Mark {
	mark.Claim = newClaim()
	return mark
}
