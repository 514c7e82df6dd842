package plugintest

import (
	"context"
	"errors"

	"github.com/muster-ha/muster/plugins"
)

// powerCall is PowerOff or PowerOn. It takes the client, since a restart replaces that.
type powerCall func(*plugins.Client, context.Context, plugins.InstanceID, plugins.Mark) (plugins.PowerProgress, error)

var (
	powerOff powerCall = (*plugins.Client).PowerOff
	powerOn  powerCall = (*plugins.Client).PowerOn
)

// switching is a power call that counts as Transient until it reports Done.
func (h *harness) switching(call powerCall, id plugins.InstanceID, mark plugins.Mark) func(context.Context) error {
	return func(ctx context.Context) error {
		progress, err := call(h.plugin.client, ctx, id, mark)
		if err == nil && !progress.Done {
			return errors.New("it is not done: " + progress.Message)
		}
		return err
	}
}

func (h *harness) expectState(claimed *attempt, after string, want plugins.State) {
	h.Helper()
	if got := h.only(claimed); got.State != want || got.Mark != claimed.Mark {
		h.Fatalf("after %s, the instance is %s (%s) with mark %+v; want it %s with %+v", after, got.State, got.Message, got.Mark, want, claimed.Mark)
	}
}

// booted returns a running instance.
func (h *harness) booted(agent *fakeAgent) *attempt {
	h.Helper()
	claimed := h.marked()
	h.plugin.must("Start", h.starting(claimed.id, claimed.Mark, agent.files))
	h.awaitBoot(claimed)
	agent.awaitRunning()
	h.expectState(claimed, "its boot", plugins.StateRunning)
	return claimed
}

// On some clouds, to switch on an instance that was never started is to install it.
func testPowerNeverStarts(h *harness) {
	claimed := h.marked()
	h.plugin.mustFail("PowerOn before Start", plugins.Invalid, h.switching(powerOn, claimed.id, claimed.Mark))
	h.plugin.mustFail("PowerOff before Start", plugins.Invalid, h.switching(powerOff, claimed.id, claimed.Mark))
	h.expectUnstarted(claimed, claimed.Mark)
}

func testPowerCycle(h *harness) {
	agent := h.newFakeAgent()
	claimed := h.booted(agent)
	older, another := claimed.Mark, underAnotherClaim(claimed.Mark)
	claimed.Mark.Generation = newer
	h.plugin.mark(claimed.id, claimed.Mark)
	off, on := h.switching(powerOff, claimed.id, claimed.Mark), h.switching(powerOn, claimed.id, claimed.Mark)

	h.plugin.mustFail("PowerOff under another claim", plugins.NotFound, h.switching(powerOff, claimed.id, another))
	h.plugin.mustFail("PowerOff with an older generation", plugins.Fenced, h.switching(powerOff, claimed.id, older))
	h.plugin.must("PowerOn of a running instance", on)
	h.expectState(claimed, "calls that must change nothing", plugins.StateRunning)

	h.plugin.must("PowerOff", off)
	h.expectState(claimed, "PowerOff", plugins.StateStopped)
	agent.expectEndedAfter(1, "PowerOff")
	h.plugin.restart()
	h.plugin.must("PowerOff, repeated", off)
	h.plugin.mustFail("PowerOn under another claim", plugins.NotFound, h.switching(powerOn, claimed.id, another))
	h.plugin.mustFail("PowerOn with an older generation", plugins.Fenced, h.switching(powerOn, claimed.id, older))
	h.expectState(claimed, "calls that must change nothing", plugins.StateStopped)

	h.plugin.must("PowerOn", on)
	h.plugin.restart()
	h.plugin.must("PowerOn, repeated", on)
	h.awaitBoot(claimed)
	agent.awaitStarts(2)
	h.expectState(claimed, "PowerOn", plugins.StateRunning)

	h.plugin.release(claimed.id, claimed.Mark)
	agent.expectEndedAfter(2, "its instance's release")
	h.plugin.mustFail("PowerOn after Release", plugins.NotFound, on)
	h.expectGone(claimed)
}
