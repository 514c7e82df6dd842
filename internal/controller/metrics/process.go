// Package metrics defines what a controller tells Prometheus.
//
// Counts of events belong to the process, since they must outlast the workers
// that cause them. All else is read afresh for each scrape, so it is right
// after a failover too. No label names a machine or a model.
package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

var (
	workerStarts = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_worker_starts_total", Help: "Times a worker has started, for any reason.",
	}, []string{"worker"})
	workerFailures = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_worker_failures_total", Help: "Times a worker has failed, or failed to start.",
	}, []string{"worker"})
)

// process is made by the first scrape, so only a controller pays for it.
var process = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		workerStarts, workerFailures)
	registry.MustRegister(pluginhost.Metrics()...)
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
