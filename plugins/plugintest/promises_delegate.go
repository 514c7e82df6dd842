package plugintest

import (
	"context"

	"github.com/muster-ha/muster/plugins"
)

func testDelegate(h *harness) {
	claimed := h.marked()
	revoke := func(cluster plugins.ClusterID) {
		h.plugin.must("Revoke", func(ctx context.Context) error { return h.plugin.client.Revoke(ctx, cluster) })
	}
	delegate := func(cluster plugins.ClusterID) plugins.Cloud {
		h.Cleanup(func() { revoke(cluster) })
		return fetch(h.plugin, "Delegate", func(ctx context.Context) (plugins.Cloud, error) { return h.plugin.client.Delegate(ctx, cluster) })
	}
	other := plugins.ClusterID(newUUID())
	revoke(other)
	delegate(other)
	clouds := []plugins.Cloud{delegate(h.cluster), delegate(h.cluster)}
	h.plugin.restart()
	revoke(other)

	for _, cloud := range clouds {
		config := h.config
		config.Cloud = cloud
		controller := newHarness(h.T, config)
		controller.plugin.configure()
		controller.expectUnstarted(claimed, claimed.Mark)
	}
}
