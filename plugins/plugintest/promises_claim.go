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
	h.configure()
	held := h.prepare()
	instance := h.acquire(held)
	if instance.ID == "" || instance.State != plugins.StateHeld {
		h.Fatalf("Acquire returned %+v; want an instance with an id, in state held", instance)
	}
	if arch := instance.Hardware.Arch; arch != "" && !slices.Contains(h.spec.Arches, arch) {
		h.Errorf("the instance's architecture is %q; want one of %q", arch, h.spec.Arches)
	}
	// The reply may have been lost, and Mark never called.
	h.restart()
	if state := h.only(held).State; state != plugins.StateHeld {
		h.Fatalf("the instance is %s; want it held", state)
	}
}

func testAcquireRepeated(h *harness) {
	h.configure()
	held := h.prepare()
	h.acquire(held)
	again := func(when string) {
		if instance := h.acquire(held); instance.ID != held.id {
			h.Fatalf("the claim got %s, and %s %s; want one instance", held.id, instance.ID, when)
		}
	}
	again("when it asked again")
	h.restart()
	again("after the plugin restarted")

	mark := held.Mark
	mark.Keep = true
	h.must("Mark", h.marking(held.id, mark))
	again("after Mark")
	h.expectHeld(held, mark)
}

func testAcquireConcurrently(h *harness) {
	h.configure()
	held := h.prepare()
	var (
		calls     sync.WaitGroup
		instances [4]plugins.Instance
		failures  [len(instances)]error
	)
	for i := range instances {
		calls.Go(func() {
			ctx, cancel := h.deadline()
			defer cancel()
			instances[i], failures[i] = h.client.Acquire(ctx, held.AcquireRequest)
		})
	}
	calls.Wait()
	someWorked := slices.Contains(failures[:], nil)
	h.acquire(held)
	for i, err := range failures {
		switch kind := plugins.KindOf(err); {
		case err == nil && instances[i].ID != held.id:
			h.Errorf("one claim got both %s and %s", held.id, instances[i].ID)
		case err != nil && kind != plugins.Transient && (someWorked || kind != plugins.NoCapacity):
			h.Errorf("a call failed as %s while its claim was getting an instance: %v", kind, err)
		}
	}
	h.only(held)
}

func testAcquireAbandoned(h *harness) {
	h.configure()
	held := h.prepare()
	// Ever longer deadlines cut the call off at different steps.
	for patience := time.Millisecond; patience < 100*time.Millisecond; patience *= 2 {
		ctx, cancel := context.WithTimeout(h.Context(), patience)
		_, err := h.client.Acquire(ctx, held.AcquireRequest)
		cancel()
		if kind := plugins.KindOf(err); kind != "" && kind != plugins.Transient && kind != plugins.NoCapacity {
			h.Fatalf("Acquire failed as %s when it ran out of time: %v", kind, err)
		}
	}
	h.restart()
	h.acquire(held)
	if found := h.lookup(held); !slices.ContainsFunc(found, func(i plugins.Instance) bool { return i.ID == held.id }) {
		h.Fatalf("Lookup found %+v; want %s among them", found, held.id)
	}
}

func testArches(h *harness) {
	h.configure()
	rare := "s390x"
	if runtime.GOARCH == rare {
		rare = "riscv64"
	}
	spec := h.spec
	spec.Arches = []string{rare}

	var supplied []plugins.Hardware
	held := h.prepare()
	held.Spec = spec
	err := h.try(func(ctx context.Context) error {
		if !h.client.Abilities().Candidates {
			instance, err := h.client.Acquire(ctx, held.AcquireRequest)
			if err == nil {
				held.id, supplied = instance.ID, []plugins.Hardware{instance.Hardware}
			}
			return err
		}
		offer, err := h.client.Candidates(ctx, spec)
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
	if found := h.lookup(held); err != nil && len(found) > 0 {
		h.Errorf("the refused claim holds %+v", found)
	}
}

func testLookup(h *harness) {
	h.configure()
	held := h.prepare()
	if found := h.lookup(held); len(found) > 0 {
		h.Fatalf("before Acquire, the claim holds %+v", found)
	}
	h.acquire(held)
	stranger := *held
	stranger.Mark = underAnotherClaim(held.Mark)
	if found := h.lookup(&stranger); len(found) > 0 {
		h.Fatalf("another claim on the same candidate holds %+v", found)
	}
	h.only(held)
}

func testMark(h *harness) {
	h.configure()
	held := h.marked()
	h.expectHeld(held, held.Mark)

	mark := held.Mark
	mark.Generation, mark.Machine, mark.Keep = newer, "3/lxd/0", true
	h.must("Mark", h.marking(held.id, mark))
	h.restart()
	h.expectHeld(held, mark)

	mark.Keep = false
	h.must("Mark", h.marking(held.id, mark))
	h.must("Mark, repeated", h.marking(held.id, mark))
	h.expectHeld(held, mark)
}

func testMarkUnderAnotherClaim(h *harness) {
	h.configure()
	held := h.marked()
	h.mustFail("Mark under another claim", plugins.NotFound, h.marking(held.id, underAnotherClaim(held.Mark)))
	h.expectHeld(held, held.Mark)
}

// recovered returns an instance that a newer generation has taken over, and its mark.
func (h *harness) recovered() (*holding, plugins.Mark) {
	h.Helper()
	held := h.marked()
	mark := held.Mark
	mark.Generation = newer
	h.must("Mark with a newer generation", h.marking(held.id, mark))
	h.restart()
	return held, mark
}

func testMarkFenced(h *harness) {
	h.configure()
	held, mark := h.recovered()
	h.mustFail("Mark with an older generation", plugins.Fenced, h.marking(held.id, held.Mark))
	h.expectHeld(held, mark)
}

func testList(h *harness) {
	h.configure()
	if found := h.list(h.cluster); len(found) > 0 {
		h.Fatalf("a new cluster has %+v", found)
	}
	held := h.marked()
	h.restart()
	h.expectHeld(held, held.Mark)
	if found := h.list(plugins.ClusterID(newUUID())); len(found) > 0 {
		h.Fatalf("another cluster has %+v", found)
	}
}
