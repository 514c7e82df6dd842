package plugintest

import (
	"context"
	"fmt"

	"github.com/muster-ha/muster/plugins"
)

func testReleaseSparesKept(h *harness) {
	h.configure()
	if !h.sparesKept {
		h.Skip("the site does not set SparesKept, so muster reads the mark before each release")
	}
	held := h.marked()
	kept, restored := held.Mark, held.Mark
	kept.Keep, restored.Generation = true, newer
	h.must("Mark", h.marking(held.id, kept))
	h.must("Release of a kept instance", func(ctx context.Context) error {
		progress, err := h.client.Release(ctx, held.id, restored)
		if err == nil && (!progress.Done || !progress.Kept) {
			return fmt.Errorf("it reports %+v; want Done and Kept", progress)
		}
		return err
	})
	h.expectHeld(held, kept)
}

// dispose releases an instance at the end of a test, even one that was kept.
func (h *harness) dispose(id plugins.InstanceID, mark plugins.Mark) {
	h.Helper()
	if h.release(id, mark).Kept {
		unkept := mark
		if unkept.Tenure == plugins.Surrendered {
			unkept.Tenure = plugins.Adopted
		}
		h.must("Mark", h.marking(id, unkept))
		h.release(id, mark)
	}
}
