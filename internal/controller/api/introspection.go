package api

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/metrics"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

// IntrospectionService reports on this controller to monitoring, and needs no quorum.
type IntrospectionService struct {
	Store    *store.Store
	Replica  *replica.Replica
	Presence PresenceReader
	Streams  *AgentStreams
	Agent    *agentconfig.Live
	Logger   *slog.Logger
}

const (
	introspectionPath = "/introspection"
	// MetricsPath serves Prometheus metrics.
	MetricsPath = introspectionPath + "/metrics"
	// ProfilesPath serves Go's profiles, at the paths below it.
	ProfilesPath = introspectionPath + "/debug/pprof/"

	// presenceTimeout is short, since the leader asks itself. It runs out only if
	// the lead is lost during a scrape.
	presenceTimeout = time.Second
)

// ServeMetrics serves MetricsPath.
func (s *IntrospectionService) ServeMetrics(w http.ResponseWriter, request *http.Request) error {
	seen, err := s.measure(request.Context())
	if err != nil {
		return err
	}
	promhttp.HandlerFor(seen.Gatherer(), promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
		// Some of the metrics are better than none, on a machine in trouble.
		ErrorHandling: promhttp.ContinueOnError,
		// A compressor takes more memory than the page.
		DisableCompression: true,
	}).ServeHTTP(w, request)
	return nil
}

// measure asks no other controller, so it works without quorum.
func (s *IntrospectionService) measure(ctx context.Context) (seen metrics.Controller, err error) {
	seen.Self, seen.Raft = s.Replica.Member(), s.Replica.Position()
	seen.AgentsAttached, seen.UnitBytesSent = s.Presence.Attached(), s.Streams.UnitBytesSent()
	seen.Leader, _ = s.Replica.Leader()
	certificate, err := pki.ParseCertificate(s.Agent.Get().Certificate)
	if err != nil {
		return seen, err
	}
	seen.CertificateExpiry, seen.CertificateLifetime = certificate.NotAfter, pki.Lifetime(certificate)
	if seen.DiskFree, seen.DiskSize, err = diskSpace(s.Agent); err != nil {
		return seen, err
	}

	term, _ := s.Replica.Leadership()
	var counts domain.Counts
	var started map[domain.ModelUUID][]domain.MachineID
	err = s.Store.View(ctx, func(r store.Reader) (err error) {
		if seen.Controllers, err = r.Controllers(); err != nil || term == nil {
			return err
		}
		if counts, err = r.Counts(); err != nil {
			return err
		}
		started, err = r.StartedIDs()
		return err
	})
	if err != nil || term == nil {
		return seen, err
	}
	agents, leads := s.observeAgents(ctx, started)
	if !leads {
		return seen, nil
	}
	seen.Leading = &metrics.Leading{Health: term.Health(seen.Controllers.Membership), Counts: counts}
	var down []domain.MachineKey
	for _, model := range slices.Sorted(maps.Keys(started)) {
		for _, id := range lists.Filter(started[model], func(id domain.MachineID) bool { return agents[model].Of(id).Down() }) {
			down = append(down, domain.MachineKey{Model: model, ID: id})
		}
	}
	seen.Leading.AgentsDown = len(down)
	return seen, s.Store.View(ctx, func(r store.Reader) (err error) {
		if seen.Leading.Down, err = nameDown(r, down[:min(len(down), metrics.MostDownNamed)]); err != nil {
			return err
		}
		seen.Leading.Workloads, err = countWorkloads(r, agents)
		return err
	})
}

// nameDown leaves out a machine that has been removed since it was found to be down.
func nameDown(r store.Reader, keys []domain.MachineKey) (down []metrics.DownMachine, _ error) {
	models, err := r.Models()
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		p, err := r.Provisioning(key)
		if err != nil {
			return nil, err
		}
		if model, found := lists.Find(models, func(m domain.Model) bool { return m.UUID == key.Model }); found && p.Machine != nil {
			attempt, _ := p.Current()
			down = append(down, metrics.DownMachine{Model: model.Name, Machine: *p.Machine, Attempt: attempt})
		}
	}
	return down, nil
}

// observeAgents returns the presence of each model that has started machines.
func (s *IntrospectionService) observeAgents(ctx context.Context, started map[domain.ModelUUID][]domain.MachineID) (_ map[domain.ModelUUID]presence.Snapshot, leads bool) {
	agents := map[domain.ModelUUID]presence.Snapshot{}
	for model := range started {
		bounded, cancel := context.WithTimeout(ctx, presenceTimeout)
		snapshot, err := s.Presence.Snapshot(bounded, model, nil)
		cancel()
		if err != nil {
			return nil, false
		}
		agents[model] = snapshot
	}
	return agents, true
}

// countWorkloads derives each unit's status, since whether it owes a hook cannot be told in SQL.
func countWorkloads(r store.Reader, agents map[domain.ModelUUID]presence.Snapshot) (none metrics.Workloads, _ error) {
	models, err := r.Models()
	if err != nil {
		return none, err
	}
	var applications []*musterv1.Application
	var units []domain.Unit
	for _, model := range models {
		workloads, err := readWorkloads(r, model.UUID, nil, nil)
		if err != nil {
			return none, err
		}
		// The settings change only messages, which are not counted.
		view := status.View{Model: model, Presence: agents[model.UUID]}
		applications, units = append(applications, view.Applications(workloads)...), append(units, workloads.Units...)
	}
	return metrics.CountWorkloads(applications, units), nil
}

// ServeProfile serves what net/http/pprof would below /debug/pprof/.
func (s *IntrospectionService) ServeProfile(w http.ResponseWriter, request *http.Request) error {
	serve := pprof.Index
	switch strings.TrimPrefix(request.URL.Path, ProfilesPath) {
	case "cmdline":
		serve = pprof.Cmdline
	case "profile":
		serve = pprof.Profile
	case "symbol":
		serve = pprof.Symbol
	case "trace":
		serve = pprof.Trace
	}
	http.StripPrefix(introspectionPath, http.HandlerFunc(serve)).ServeHTTP(w, request)
	return nil
}

// ServeHealth answers at once from memory, since clients use it to tell a slow
// controller from a frozen one.
func (s *IntrospectionService) ServeHealth(w http.ResponseWriter, _ *http.Request) error {
	if leader, _ := s.Replica.Leader(); leader == "" {
		http.Error(w, "no leader", http.StatusServiceUnavailable)
		return nil
	}
	_, _ = fmt.Fprintln(w, "ok")
	return nil
}
