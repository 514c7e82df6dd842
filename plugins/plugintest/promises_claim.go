package plugintest

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/plugins"
)

func testAcquire(h *harness) {
	claimed := h.prepare()
	instance := h.acquire(claimed)
	if instance.ID == "" || instance.State != plugins.StateHeld {
		h.Fatalf("Acquire returned %+v; want an instance with an id, in state held", instance)
	}
	if arch := instance.Hardware.Arch; arch != "" && !slices.Contains(h.spec.Arches, arch) {
		h.Errorf("the instance's architecture is %q; want one of %q", arch, h.spec.Arches)
	}
	// The reply may have been lost, and Mark never called.
	h.plugin.restart()
	if state := h.only(claimed).State; state != plugins.StateHeld {
		h.Fatalf("the instance is %s; want it held", state)
	}
}

func testAcquireRepeated(h *harness) {
	claimed := h.prepare()
	h.acquire(claimed)
	again := func(when string) {
		if instance := h.acquire(claimed); instance.ID != claimed.id {
			h.Fatalf("the claim got %s, and %s %s; want one instance", claimed.id, instance.ID, when)
		}
	}
	again("when it asked again")
	h.plugin.restart()
	again("after the plugin restarted")

	mark := claimed.Mark
	mark.Keep = true
	h.plugin.mark(claimed.id, mark)
	again("after Mark")
	h.expectUnstarted(claimed, mark)
}

func testAcquireConcurrently(h *harness) {
	claimed := h.prepare()
	var (
		calls     sync.WaitGroup
		instances [4]plugins.Instance
		failures  [len(instances)]error
	)
	for i := range instances {
		calls.Go(func() {
			ctx, cancel := h.plugin.deadline()
			defer cancel()
			instances[i], failures[i] = h.plugin.client.Acquire(ctx, claimed.AcquireRequest)
		})
	}
	calls.Wait()
	someWorked := slices.Contains(failures[:], nil)
	h.acquire(claimed)
	for i, err := range failures {
		switch kind := plugins.KindOf(err); {
		case err == nil && instances[i].ID != claimed.id:
			h.Errorf("one claim got both %s and %s", claimed.id, instances[i].ID)
		case err != nil && kind != plugins.Transient && (someWorked || kind != plugins.NoCapacity):
			h.Errorf("a call failed as %s while its claim was getting an instance: %v", kind, err)
		}
	}
	h.only(claimed)
}

func testAcquireAbandoned(h *harness) {
	claimed := h.prepare()
	// Ever longer deadlines cut the call off at different steps.
	for timeout := time.Millisecond; timeout < 100*time.Millisecond; timeout *= 2 {
		ctx, cancel := context.WithTimeout(h.Context(), timeout)
		_, err := h.plugin.client.Acquire(ctx, claimed.AcquireRequest)
		cancel()
		if kind := plugins.KindOf(err); kind != "" && kind != plugins.Transient && kind != plugins.NoCapacity {
			h.Fatalf("Acquire failed as %s when it ran out of time: %v", kind, err)
		}
	}
	h.plugin.restart()
	h.acquire(claimed)
	if found := h.lookup(claimed); !slices.ContainsFunc(found, func(i plugins.Instance) bool { return i.ID == claimed.id }) {
		h.Fatalf("Lookup found %+v; want %s among them", found, claimed.id)
	}
}

func testArches(h *harness) {
	rare := "s390x"
	if runtime.GOARCH == rare {
		rare = "riscv64"
	}
	spec := h.spec
	spec.Arches = []string{rare}

	var supplied []plugins.Hardware
	claimed := h.prepare()
	claimed.Spec = spec
	err := h.plugin.try(func(ctx context.Context) error {
		if !h.plugin.client.Abilities().Candidates {
			instance, err := h.plugin.client.Acquire(ctx, claimed.AcquireRequest)
			if err == nil {
				claimed.id, supplied = instance.ID, []plugins.Hardware{instance.Hardware}
			}
			return err
		}
		offer, err := h.plugin.client.Candidates(ctx, spec)
		if err == nil && len(offer.Candidates) == 0 && offer.Shortfall == "" {
			h.Error("there is no candidate, and no shortfall says why")
		}
		for _, candidate := range offer.Candidates {
			supplied = append(supplied, candidate.Hardware)
		}
		return err
	})
	for _, hardware := range supplied {
		if hardware.Arch != rare {
			h.Errorf("asked for %s only, the provider supplied %q", rare, hardware.Arch)
		}
	}
	if kind := plugins.KindOf(err); err != nil && kind != plugins.NoCapacity && kind != plugins.Invalid {
		h.Errorf("asking for %s failed as %s: %v; want no-capacity or invalid", rare, kind, err)
	}
	if found := h.lookup(claimed); err != nil && len(found) > 0 {
		h.Errorf("the refused claim holds %+v", found)
	}
}

func testLookup(h *harness) {
	claimed := h.prepare()
	if found := h.lookup(claimed); len(found) > 0 {
		h.Fatalf("before Acquire, the claim holds %+v", found)
	}
	h.acquire(claimed)
	stranger := *claimed
	stranger.Mark = underAnotherClaim(claimed.Mark)
	if found := h.lookup(&stranger); len(found) > 0 {
		h.Fatalf("another claim on the same candidate holds %+v", found)
	}
	h.only(claimed)
}

func testMark(h *harness) {
	claimed := h.marked()
	h.expectUnstarted(claimed, claimed.Mark)

	mark := claimed.Mark
	mark.Generation, mark.Machine, mark.Keep = newer, "3/lxd/0", true
	h.plugin.mark(claimed.id, mark)
	h.plugin.restart()
	h.expectUnstarted(claimed, mark)

	mark.Keep = false
	h.plugin.mark(claimed.id, mark)
	h.plugin.must("Mark, repeated", h.plugin.marking(claimed.id, mark))
	h.expectUnstarted(claimed, mark)
}

func testMarkUnderAnotherClaim(h *harness) {
	claimed := h.marked()
	h.plugin.mustFail("Mark under another claim", plugins.NotFound, h.plugin.marking(claimed.id, underAnotherClaim(claimed.Mark)))
	h.expectUnstarted(claimed, claimed.Mark)
}

// recovered returns an instance that a newer generation has taken over, and its mark.
func (h *harness) recovered() (*attempt, plugins.Mark) {
	h.Helper()
	claimed := h.marked()
	mark := claimed.Mark
	mark.Generation = newer
	h.plugin.must("Mark with a newer generation", h.plugin.marking(claimed.id, mark))
	h.plugin.restart()
	return claimed, mark
}

func testMarkFenced(h *harness) {
	claimed, mark := h.recovered()
	h.plugin.mustFail("Mark with an older generation", plugins.Fenced, h.plugin.marking(claimed.id, claimed.Mark))
	h.expectUnstarted(claimed, mark)
}

func testList(h *harness) {
	if found := h.plugin.list(h.cluster); len(found) > 0 {
		h.Fatalf("a new cluster has %+v", found)
	}
	claimed := h.marked()
	h.plugin.restart()
	h.expectUnstarted(claimed, claimed.Mark)
	if found := h.plugin.list(plugins.ClusterID(newUUID())); len(found) > 0 {
		h.Fatalf("another cluster has %+v", found)
	}
}
