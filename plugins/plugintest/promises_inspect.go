package plugintest

import (
	"context"

	"github.com/muster-ha/muster/plugins"
)

func (h *harness) inspecting(id plugins.InstanceID, claim plugins.Claim) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := h.client.Inspect(ctx, id, claim)
		return err
	}
}

func testInspect(h *harness) {
	h.configure()
	held := h.prepare()
	h.acquire(held)
	h.must("Inspect before Mark", h.inspecting(held.id, held.Mark.Claim))
	h.must("Mark", h.marking(held.id, held.Mark))
	h.restart()
	var got plugins.Instance
	h.must("Inspect", func(ctx context.Context) (err error) {
		got, err = h.client.Inspect(ctx, held.id, held.Mark.Claim)
		return err
	})
	if got.ID != held.id || got.Mark != held.Mark || got.State != plugins.StateHeld {
		h.Fatalf("Inspect shows %s as %s with mark %+v; want %s held with %+v", got.ID, got.State, got.Mark, held.id, held.Mark)
	}
	h.mustFail("Inspect under another claim", plugins.NotFound, h.inspecting(held.id, newClaim()))
	h.expectHeld(held, held.Mark)

	h.release(held.id, held.Mark)
	h.mustFail("Inspect after Release", plugins.NotFound, h.inspecting(held.id, held.Mark.Claim))
}

// While listings are empty a call may work, or fail as Transient. It may not
// say that the claim holds nothing.
func testEmptyListings(h *harness) {
	h.configure()
	agent := h.newStandIn()
	held := h.marked()
	once := func(what string, call func(context.Context) error) {
		ctx, cancel := h.deadline()
		defer cancel()
		if err := call(ctx); err != nil && plugins.KindOf(err) != plugins.Transient {
			h.Errorf("while listings were empty, %s failed as %s: %v", what, plugins.KindOf(err), err)
		}
	}
	restore := h.config.EmptyListings()
	once("Inspect", h.inspecting(held.id, held.Mark.Claim))
	once("Mark", h.marking(held.id, held.Mark))
	if !held.Candidate.Create {
		// A repeat that creates an instance makes a surplus, which Lookup shows later.
		once("a repeated Acquire", func(ctx context.Context) error {
			_, err := h.client.Acquire(ctx, held.AcquireRequest)
			return err
		})
	}
	once("Start", h.starting(held.id, held.Mark, agent.files))
	var progress plugins.ReleaseProgress
	once("Release", func(ctx context.Context) (err error) {
		progress, err = h.client.Release(ctx, held.id, held.Mark)
		return err
	})
	restore()
	if progress.Done {
		h.expectGone(held)
	}
}

func testEraseOnRelease(h *harness) {
	h.configure()
	held, mark := h.recovered()
	erasing := func(mark plugins.Mark) func(context.Context) error {
		return func(ctx context.Context) error { return h.client.EraseOnRelease(ctx, held.id, mark) }
	}
	h.mustFail("EraseOnRelease under another claim", plugins.NotFound, erasing(underAnotherClaim(mark)))
	h.mustFail("EraseOnRelease with an older generation", plugins.Fenced, erasing(held.Mark))
	// The suite orders no erase, which can take hours on real disks.
	h.expectHeld(held, mark)
}
