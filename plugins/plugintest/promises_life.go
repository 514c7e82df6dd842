package plugintest

import (
	"context"
	"fmt"

	"github.com/muster-ha/muster/plugins"
)

func (h *harness) starting(id plugins.InstanceID, mark plugins.Mark, files []plugins.File) func(context.Context) error {
	return func(ctx context.Context) error {
		return h.plugin.client.Start(ctx, plugins.StartRequest{Instance: id, Mark: mark, Spec: h.spec, UserData: []byte(userData), Files: files})
	}
}

func (h *harness) installing(id plugins.InstanceID, mark plugins.Mark, files []plugins.File) func(context.Context) error {
	return func(ctx context.Context) error {
		return h.plugin.client.Install(ctx, plugins.InstallRequest{Instance: id, Mark: mark, Spec: h.spec, Files: files})
	}
}

// awaitBoot waits for the boot to be over. It need not succeed, since no real
// agent is there to report back.
func (h *harness) awaitBoot(claimed *attempt) {
	h.Helper()
	h.plugin.must("waiting for the boot", func(context.Context) error {
		if instance := h.only(claimed); !bootIsOver(instance.State) {
			return fmt.Errorf("the instance is still %s: %s", instance.State, instance.Message)
		}
		return nil
	})
}

func bootIsOver(state plugins.State) bool {
	return state == plugins.StateRunning || state == plugins.StateStopped || state == plugins.StateFailed
}

func (h *harness) expectGone(claimed *attempt) {
	h.Helper()
	if found := h.lookup(claimed); len(found) > 0 {
		h.Fatalf("Release was done, yet the claim holds %+v", found)
	}
	if found := h.plugin.list(h.cluster); len(found) > 0 {
		h.Fatalf("Release was done, yet List shows %+v", found)
	}
}

func testStartUnderAnotherClaim(h *harness) {
	agent := h.newFakeAgent()
	claimed := h.marked()
	h.plugin.mustFail("Start under another claim", plugins.NotFound, h.starting(claimed.id, underAnotherClaim(claimed.Mark), agent.files))
	h.expectUnstarted(claimed, claimed.Mark)
}

func testStart(h *harness) {
	agent := h.newFakeAgent()
	claimed := h.marked()
	start := h.starting(claimed.id, claimed.Mark, agent.files)
	h.plugin.must("Start", start)
	h.plugin.restart()
	h.plugin.must("Start, repeated at once", start)
	h.awaitBoot(claimed)
	agent.awaitRunning()

	h.plugin.restart()
	h.plugin.must("Start, repeated after the boot", start)
	if instance := h.only(claimed); !bootIsOver(instance.State) || instance.Mark != claimed.Mark {
		h.Fatalf("after a repeated Start, the instance is %s with mark %+v; want it left alone", instance.State, instance.Mark)
	}
	if instance := h.acquire(claimed); instance.ID != claimed.id {
		h.Fatalf("after Start, Acquire returned %s; want %s", instance.ID, claimed.id)
	}
	agent.awaitRunning()

	h.plugin.release(claimed.id, claimed.Mark)
	h.expectGone(claimed)
	agent.expectRanOnceAndEnded()
}

func testInstallUnderAnotherClaim(h *harness) {
	agent := h.newFakeAgent()
	claimed := h.marked()
	h.plugin.mustFail("Install under another claim", plugins.NotFound, h.installing(claimed.id, underAnotherClaim(claimed.Mark), agent.files))
	h.expectUnstarted(claimed, claimed.Mark)
}

func testInstall(h *harness) {
	agent := h.newFakeAgent()
	claimed := h.marked()
	h.plugin.must("Start with no files", h.starting(claimed.id, claimed.Mark, nil))
	h.plugin.restart()
	install := h.installing(claimed.id, claimed.Mark, agent.files)
	h.plugin.must("Install", install)
	agent.awaitRunning()
	h.plugin.restart()
	h.plugin.must("Install, repeated", install)
	h.awaitBoot(claimed)
	agent.awaitRunning()

	h.plugin.release(claimed.id, claimed.Mark)
	h.expectGone(claimed)
	agent.expectRanOnceAndEnded()
}

func testRelease(h *harness) {
	// An attempt can be given up before it has marked its instance.
	claimed := h.prepare()
	h.acquire(claimed)
	h.plugin.must("Release", h.plugin.releasing(claimed.id, claimed.Mark))
	h.plugin.restart()
	h.plugin.release(claimed.id, claimed.Mark)
	h.expectGone(claimed)
	h.plugin.release(claimed.id, claimed.Mark)
	h.plugin.mustFail("Mark after Release", plugins.NotFound, h.plugin.marking(claimed.id, claimed.Mark))
	h.expectGone(claimed)
}

func testReleaseUnderAnotherClaim(h *harness) {
	claimed := h.marked()
	h.plugin.release(claimed.id, underAnotherClaim(claimed.Mark))
	h.expectUnstarted(claimed, claimed.Mark)
}

func testReleaseFenced(h *harness) {
	claimed, mark := h.recovered()
	h.plugin.mustFail("Release with an older generation", plugins.Fenced, h.plugin.releasing(claimed.id, claimed.Mark))
	h.expectUnstarted(claimed, mark)
}

func testReleaseSparesKept(h *harness) {
	if !h.plugin.sparesKept {
		h.Skip("the site does not set SparesKept, so muster reads the mark before each release")
	}
	claimed := h.marked()
	kept, restored := claimed.Mark, claimed.Mark
	kept.Keep, restored.Generation = true, newer
	h.plugin.mark(claimed.id, kept)
	h.plugin.must("Release of a kept instance", func(ctx context.Context) error {
		progress, err := h.plugin.client.Release(ctx, claimed.id, restored)
		if err == nil && (!progress.Done || !progress.Kept) {
			return fmt.Errorf("it reports %+v; want Done and Kept", progress)
		}
		return err
	})
	h.expectUnstarted(claimed, kept)
}

// The same instance may come back, with calls for its last holder still on their way.
func testLateCalls(h *harness) {
	agent := h.newFakeAgent()
	last := h.marked()
	h.plugin.release(last.id, last.Mark)
	next := h.marked()

	h.plugin.release(last.id, last.Mark)
	h.plugin.mustFail("Mark by the last holder", plugins.NotFound, h.plugin.marking(last.id, last.Mark))
	h.plugin.mustFail("Start by the last holder", plugins.NotFound, h.starting(last.id, last.Mark, agent.files))
	h.expectUnstarted(next, next.Mark)
}
