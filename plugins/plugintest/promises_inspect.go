package plugintest

import (
	"context"

	"github.com/muster-ha/muster/plugins"
)

func (h *harness) inspecting(id plugins.InstanceID, claim plugins.Claim) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := h.plugin.client.Inspect(ctx, id, claim)
		return err
	}
}

func testInspect(h *harness) {
	claimed := h.prepare()
	h.acquire(claimed)
	h.plugin.must("Inspect before Mark", h.inspecting(claimed.id, claimed.Mark.Claim))
	h.plugin.mark(claimed.id, claimed.Mark)
	h.plugin.restart()
	got := fetch(h.plugin, "Inspect", func(ctx context.Context) (plugins.Instance, error) {
		return h.plugin.client.Inspect(ctx, claimed.id, claimed.Mark.Claim)
	})
	if got.ID != claimed.id || got.Mark != claimed.Mark || got.State != plugins.StateHeld {
		h.Fatalf("Inspect shows %s as %s with mark %+v; want %s held with %+v", got.ID, got.State, got.Mark, claimed.id, claimed.Mark)
	}
	h.plugin.mustFail("Inspect under another claim", plugins.NotFound, h.inspecting(claimed.id, newClaim()))
	h.expectUnstarted(claimed, claimed.Mark)

	h.plugin.release(claimed.id, claimed.Mark)
	h.plugin.mustFail("Inspect after Release", plugins.NotFound, h.inspecting(claimed.id, claimed.Mark.Claim))
}

// While listings are empty a call may work, or fail as Transient. It may not
// say that the claim holds nothing.
func testEmptyListings(h *harness) {
	agent := h.newFakeAgent()
	claimed := h.marked()
	once := func(what string, call func(context.Context) error) {
		ctx, cancel := h.plugin.deadline()
		defer cancel()
		if err := call(ctx); err != nil && plugins.KindOf(err) != plugins.Transient {
			h.Errorf("while listings were empty, %s failed as %s: %v", what, plugins.KindOf(err), err)
		}
	}
	restore := h.config.EmptyListings()
	once("Inspect", h.inspecting(claimed.id, claimed.Mark.Claim))
	once("Mark", h.plugin.marking(claimed.id, claimed.Mark))
	if !claimed.Candidate.Create {
		// A repeat that creates an instance makes a surplus, which Lookup shows later.
		once("a repeated Acquire", func(ctx context.Context) error {
			_, err := h.plugin.client.Acquire(ctx, claimed.AcquireRequest)
			return err
		})
	}
	once("Start", h.starting(claimed.id, claimed.Mark, agent.files))
	var progress plugins.ReleaseProgress
	once("Release", func(ctx context.Context) (err error) {
		progress, err = h.plugin.client.Release(ctx, claimed.id, claimed.Mark)
		return err
	})
	restore()
	if progress.Done {
		h.expectGone(claimed)
	}
}

func testEraseOnRelease(h *harness) {
	claimed, mark := h.recovered()
	erasing := func(mark plugins.Mark) func(context.Context) error {
		return func(ctx context.Context) error { return h.plugin.client.EraseOnRelease(ctx, claimed.id, mark) }
	}
	h.plugin.mustFail("EraseOnRelease under another claim", plugins.NotFound, erasing(underAnotherClaim(mark)))
	h.plugin.mustFail("EraseOnRelease with an older generation", plugins.Fenced, erasing(claimed.Mark))
	// The suite orders no erase, which can take hours on real disks.
	h.expectUnstarted(claimed, mark)
}

func testCheckReinstall(h *harness) {
	claimed := h.marked()
	checking := func(claim plugins.Claim) func(context.Context) error {
		return func(ctx context.Context) error {
			return h.plugin.client.CheckReinstall(ctx, plugins.ReinstallRequest{Instance: claimed.id, Claim: claim, Spec: claimed.Spec})
		}
	}
	h.plugin.must("CheckReinstall", checking(claimed.Mark.Claim))
	h.plugin.must("CheckReinstall under another claim", checking(underAnotherClaim(claimed.Mark).Claim))
	h.expectUnstarted(claimed, claimed.Mark)
}
