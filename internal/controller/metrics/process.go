// Package metrics defines what a controller tells Prometheus.
//
// Counts of events belong to the process, since they must outlast the workers
// that cause them. All else is read afresh for each scrape, so it is right
// after a failover too. No label names a machine or a model.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/muster-ha/muster/plugins"
)

var (
	workerStarts = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_worker_starts_total", Help: "Times a worker has started, for any reason.",
	}, []string{"worker"})
	workerFailures = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_worker_failures_total", Help: "Times a worker has failed, or failed to start.",
	}, []string{"worker"})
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

// process is made by the first scrape, so only a controller pays for it.
var process = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		workerStarts, workerFailures, pluginCalls, pluginCallTime, pluginFailures)
	return registry
})

// Worker counts what happens to one of the agent's workers.
type Worker struct {
	Starts, Failures prometheus.Counter
}

// ForWorker returns a worker's counters. They are served from now on, since
// Prometheus sees no increase in a series that first appears at 1.
func ForWorker(name string) Worker {
	return Worker{Starts: workerStarts.WithLabelValues(name), Failures: workerFailures.WithLabelValues(name)}
}

// PluginCall names a method of the provider interface.
type PluginCall string

// PluginCalled counts a call that has ended.
func PluginCalled(call PluginCall, took time.Duration, err error) {
	outcome := cmp.Or(string(plugins.KindOf(err)), "ok")
	if errors.Is(err, context.Canceled) {
		// The caller gave up, which says nothing about the cloud.
		outcome = "cancelled"
	}
	pluginCalls.WithLabelValues(string(call), outcome).Inc()
	pluginCallTime.WithLabelValues(string(call)).Observe(took.Seconds())
}

// PluginFailed counts the loss of a plugin's process, or a failure to launch one.
func PluginFailed() { pluginFailures.Inc() }
