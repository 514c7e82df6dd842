package plugintest

import (
	"context"
	"fmt"
)

func testReleaseSparesKept(h *harness) {
	if !h.plugin.sparesKept {
		h.Skip("the site does not set SparesKept, so muster reads the mark before each release")
	}
	claimed := h.marked()
	kept, restored := claimed.Mark, claimed.Mark
	kept.Keep, restored.Generation = true, newer
	h.plugin.must("Mark", h.marking(claimed.id, kept))
	h.plugin.must("Release of a kept instance", func(ctx context.Context) error {
		progress, err := h.plugin.client.Release(ctx, claimed.id, restored)
		if err == nil && (!progress.Done || !progress.Kept) {
			return fmt.Errorf("it reports %+v; want Done and Kept", progress)
		}
		return err
	})
	h.expectUnstarted(claimed, kept)
}
