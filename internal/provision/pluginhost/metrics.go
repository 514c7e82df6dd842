package pluginhost

import (
	"cmp"
	"context"
	"time"

	"github.com/juju/errors"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-ha/muster/plugins"
)

var (
	pluginCalls = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_plugin_calls_total", Help: "Calls to provider plugins, by how they ended.",
	}, []string{"call", "outcome"})
	pluginCallTime = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "muster_plugin_call_duration_seconds", Help: "How long calls to provider plugins took.",
		Buckets: []float64{0.01, 0.1, 0.5, 1, 5, 15, 60, 300},
	}, []string{"call"})
	pluginFailures = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "muster_plugin_failures_total", Help: "Times a plugin's process has died, hung or failed to launch.",
	})
)

// Metrics returns the counts of all this process's calls to plugins.
func Metrics() []prometheus.Collector {
	return []prometheus.Collector{pluginCalls, pluginCallTime, pluginFailures}
}

// countCall counts a call of a provider's method that has ended.
func countCall(call string, took time.Duration, err error) {
	outcome := cmp.Or(string(plugins.KindOf(err)), "ok")
	if errors.Is(err, context.Canceled) {
		// The caller gave up, which says nothing about the cloud.
		outcome = "cancelled"
	}
	pluginCalls.WithLabelValues(call, outcome).Inc()
	pluginCallTime.WithLabelValues(call).Observe(took.Seconds())
}
