package plugintest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

const (
	// The suite's marks have generation, or newer when it tests fencing.
	generation = 1
	newer      = generation + 1
)

var allArches = []string{"amd64", "arm64", "ppc64el", "s390x", "riscv64"}

// harness is one test's plugin and cluster.
type harness struct {
	*testing.T
	config  Config
	plugin  *plugin
	spec    plugins.Spec
	cluster plugins.ClusterID
}

// attempt is a claim, and the instance that it holds once acquired.
type attempt struct {
	plugins.AcquireRequest
	id plugins.InstanceID
}

// newHarness launches the plugin. The caller configures it.
func newHarness(t *testing.T, config Config) *harness {
	t.Helper()
	h := &harness{T: t, config: config, plugin: &plugin{T: t, config: config}, spec: config.Spec, cluster: plugins.ClusterID(newUUID())}
	h.plugin.launch()
	t.Cleanup(func() { h.plugin.client.Close() })

	if len(h.spec.Arches) == 0 {
		h.spec.Arches = allArches
	}
	h.spec.Settings = map[string]string{}
	for _, setting := range h.plugin.client.Description().Settings {
		h.spec.Settings[setting.Key] = setting.Default
	}
	maps.Copy(h.spec.Settings, config.Spec.Settings)
	return h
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
func (h *harness) prepare() *attempt {
	h.Helper()
	claimed := &attempt{AcquireRequest: plugins.AcquireRequest{
		Mark:      plugins.Mark{Cluster: h.cluster, Generation: generation, Claim: newClaim(), Model: newUUID(), Machine: "0"},
		Spec:      h.spec,
		Candidate: h.choose(),
	}}
	h.Cleanup(func() {
		if h.plugin.exited() {
			h.plugin.restart()
		}
		mark := claimed.Mark
		mark.Generation = newer
		if claimed.id != "" {
			h.plugin.dispose(claimed.id, mark)
		}
		for _, instance := range h.lookup(claimed) {
			h.plugin.dispose(instance.ID, mark)
		}
	})
	return claimed
}

// choose picks a candidate as muster would. It waits for one, since the
// instance that the last test released may take a while to come free.
func (h *harness) choose() plugins.Candidate {
	h.Helper()
	switch abilities := h.plugin.client.Abilities(); {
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
	h.plugin.must("waiting for a candidate", func(ctx context.Context) (err error) {
		if offer, err = h.plugin.client.Candidates(ctx, h.spec); err == nil && len(offer.Candidates) == 0 {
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
	// From the end, to tell a provider that obeys from one that takes its first.
	for _, zone := range slices.Backward(fetch(h.plugin, "Zones", h.plugin.client.Zones)) {
		if providerutil.ZoneAllowed(h.spec.Constraints.Zones, zone) {
			return zone
		}
	}
	return ""
}

func (h *harness) acquire(claimed *attempt) (instance plugins.Instance) {
	h.Helper()
	h.plugin.must("Acquire", func(ctx context.Context) (err error) {
		instance, err = h.plugin.client.Acquire(ctx, claimed.AcquireRequest)
		if claimed.id == "" && plugins.KindOf(err) == plugins.NoCapacity {
			return plugins.Errorf(plugins.Transient, "still no capacity: %w", err)
		}
		return err
	})
	if claimed.id == "" {
		claimed.id = instance.ID
	}
	return instance
}

// marked returns an instance that is acquired and marked, as one is before its start.
func (h *harness) marked() *attempt {
	h.Helper()
	claimed := h.prepare()
	h.acquire(claimed)
	h.plugin.mark(claimed.id, claimed.Mark)
	return claimed
}

func (h *harness) lookup(claimed *attempt) []plugins.Instance {
	h.Helper()
	return fetch(h.plugin, "Lookup", func(ctx context.Context) ([]plugins.Instance, error) {
		return h.plugin.client.Lookup(ctx, plugins.LookupRequest{Claim: claimed.Mark.Claim, Candidate: claimed.Candidate})
	})
}

// only returns the one instance that the claim must hold.
func (h *harness) only(claimed *attempt) plugins.Instance {
	h.Helper()
	found := h.lookup(claimed)
	if len(found) != 1 || found[0].ID != claimed.id {
		h.Fatalf("Lookup found %+v; want only %s", found, claimed.id)
	}
	return found[0]
}

// expectUnstarted checks that the instance is unstarted, and has exactly this mark.
func (h *harness) expectUnstarted(claimed *attempt, mark plugins.Mark) {
	h.Helper()
	if got := h.only(claimed); got.Mark != mark || got.State != plugins.StateHeld {
		h.Fatalf("Lookup shows %s as %s with mark %+v; want it held with %+v", got.ID, got.State, got.Mark, mark)
	}
	if got := h.plugin.list(mark.Cluster); len(got) != 1 || got[0].ID != claimed.id || got[0].Mark != mark {
		h.Fatalf("List shows %+v; want only %s, with mark %+v", got, claimed.id, mark)
	}
}

// underAnotherClaim returns the mark of a different attempt at the same machine.
func underAnotherClaim(mark plugins.Mark) plugins.Mark {
	mark.Claim = newClaim()
	return mark
}
