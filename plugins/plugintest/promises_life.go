package plugintest

import (
	"context"
	"fmt"

	"github.com/muster-ha/muster/plugins"
)

func (h *harness) starting(id plugins.InstanceID, mark plugins.Mark, files []plugins.File) func(context.Context) error {
	return func(ctx context.Context) error {
		return h.client.Start(ctx, plugins.StartRequest{Instance: id, Mark: mark, Spec: h.spec, UserData: []byte(userData), Files: files})
	}
}

func (h *harness) installing(id plugins.InstanceID, mark plugins.Mark, files []plugins.File) func(context.Context) error {
	return func(ctx context.Context) error {
		return h.client.Install(ctx, plugins.InstallRequest{Instance: id, Mark: mark, Spec: h.spec, Files: files})
	}
}

// awaitBoot waits for the boot to be over. It need not succeed, since no real
// agent is there to report back.
func (h *harness) awaitBoot(held *holding) {
	h.Helper()
	h.must("waiting for the boot", func(context.Context) error {
		if instance := h.only(held); !bootIsOver(instance.State) {
			return fmt.Errorf("the instance is still %s: %s", instance.State, instance.Message)
		}
		return nil
	})
}

func bootIsOver(state plugins.State) bool {
	return state == plugins.StateRunning || state == plugins.StateStopped || state == plugins.StateFailed
}

func (h *harness) expectGone(held *holding) {
	h.Helper()
	if found := h.lookup(held); len(found) > 0 {
		h.Fatalf("Release was done, yet the claim holds %+v", found)
	}
	if found := h.list(h.cluster); len(found) > 0 {
		h.Fatalf("Release was done, yet List shows %+v", found)
	}
}

func testStartUnderAnotherClaim(h *harness) {
	h.configure()
	agent := h.newStandIn()
	held := h.marked()
	h.mustFail("Start under another claim", plugins.NotFound, h.starting(held.id, underAnotherClaim(held.Mark), agent.files))
	h.expectHeld(held, held.Mark)
}

func testStart(h *harness) {
	h.configure()
	agent := h.newStandIn()
	held := h.marked()
	start := h.starting(held.id, held.Mark, agent.files)
	h.must("Start", start)
	h.restart()
	h.must("Start, repeated at once", start)
	h.awaitBoot(held)
	agent.awaitRunning()

	h.restart()
	h.must("Start, repeated after the boot", start)
	if instance := h.only(held); !bootIsOver(instance.State) || instance.Mark != held.Mark {
		h.Fatalf("after a repeated Start, the instance is %s with mark %+v; want it left alone", instance.State, instance.Mark)
	}
	if instance := h.acquire(held); instance.ID != held.id {
		h.Fatalf("after Start, Acquire returned %s; want %s", instance.ID, held.id)
	}
	agent.awaitRunning()

	h.release(held.id, held.Mark)
	h.expectGone(held)
	agent.expectRanOnceAndEnded()
}

func testInstallUnderAnotherClaim(h *harness) {
	h.configure()
	agent := h.newStandIn()
	held := h.marked()
	h.mustFail("Install under another claim", plugins.NotFound, h.installing(held.id, underAnotherClaim(held.Mark), agent.files))
	h.expectHeld(held, held.Mark)
}

func testInstall(h *harness) {
	h.configure()
	agent := h.newStandIn()
	held := h.marked()
	h.must("Start with no files", h.starting(held.id, held.Mark, nil))
	h.restart()
	install := h.installing(held.id, held.Mark, agent.files)
	h.must("Install", install)
	agent.awaitRunning()
	h.restart()
	h.must("Install, repeated", install)
	h.awaitBoot(held)
	agent.awaitRunning()

	h.release(held.id, held.Mark)
	h.expectGone(held)
	agent.expectRanOnceAndEnded()
}

func testRelease(h *harness) {
	h.configure()
	// An attempt can be given up before it has marked its instance.
	held := h.prepare()
	h.acquire(held)
	h.must("Release", func(ctx context.Context) error {
		_, err := h.client.Release(ctx, held.id, held.Mark)
		return err
	})
	h.restart()
	h.release(held.id, held.Mark)
	h.expectGone(held)
	h.release(held.id, held.Mark)
	h.mustFail("Mark after Release", plugins.NotFound, h.marking(held.id, held.Mark))
	h.expectGone(held)
}

func testReleaseUnderAnotherClaim(h *harness) {
	h.configure()
	held := h.marked()
	h.release(held.id, underAnotherClaim(held.Mark))
	h.expectHeld(held, held.Mark)
}

func testReleaseFenced(h *harness) {
	h.configure()
	held, mark := h.recovered()
	h.mustFail("Release with an older generation", plugins.Fenced, func(ctx context.Context) error {
		_, err := h.client.Release(ctx, held.id, held.Mark)
		return err
	})
	h.expectHeld(held, mark)
}

// The same instance may come back, with calls for its last holder still on their way.
func testLateCalls(h *harness) {
	h.configure()
	agent := h.newStandIn()
	last := h.marked()
	h.release(last.id, last.Mark)
	next := h.marked()

	h.release(last.id, last.Mark)
	h.mustFail("Mark by the last holder", plugins.NotFound, h.marking(last.id, last.Mark))
	h.mustFail("Start by the last holder", plugins.NotFound, h.starting(last.id, last.Mark, agent.files))
	h.expectHeld(next, next.Mark)
}
