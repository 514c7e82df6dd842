package apiserver

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"strings"
	"syscall"
	"time"

	"github.com/juju/errors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster-ha/muster/internal/controller/metrics"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

const (
	introspectionPath = "/introspection"
	profilesPath      = introspectionPath + "/debug/pprof/"

	// rollTimeout is short, since the leader asks itself. It runs out only if
	// the lead is lost during a scrape.
	rollTimeout = time.Second
)

func init() {
	registerPath(http.MethodGet, introspectionPath+"/metrics", localReaders, (*server).serveMetrics)
	registerPath(http.MethodGet, profilesPath, localAdmins, (*server).serveProfile, "debug", "gc", "seconds")
}

func (s *server) serveMetrics(w http.ResponseWriter, request *http.Request) {
	seen, err := s.measure(request.Context())
	if err != nil {
		s.refuse(w, request, err)
		return
	}
	promhttp.HandlerFor(seen.Gatherer(), promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
		// Some of the metrics are better than none, on a machine in trouble.
		ErrorHandling: promhttp.ContinueOnError,
		// A compressor takes more memory than the page.
		DisableCompression: true,
	}).ServeHTTP(w, request)
}

// measure asks no other controller, so it works without quorum.
func (s *server) measure(ctx context.Context) (seen metrics.Controller, err error) {
	seen.Self, seen.Raft = s.Replica.Member(), s.Replica.Position()
	seen.AgentsAttached = s.Presence.Attached()
	seen.Leader, _ = s.Replica.Leader()
	certificate, err := pki.ParseCertificate(s.Agent.Get().Certificate)
	if err != nil {
		return seen, err
	}
	seen.CertificateExpiry, seen.CertificateLifetime = certificate.NotAfter, pki.Lifetime(certificate)
	var disk syscall.Statfs_t
	if err := syscall.Statfs(s.Agent.Dir().Replica(), &disk); err != nil {
		return seen, errors.Annotate(err, "measuring the disk")
	}
	seen.DiskFree, seen.DiskSize = disk.Bavail*uint64(disk.Bsize), disk.Blocks*uint64(disk.Bsize)

	term, _ := s.Replica.Leadership()
	var census domain.Census
	var started map[domain.ModelUUID][]domain.MachineID
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		if seen.Controllers, err = r.Controllers(); err != nil || term == nil {
			return err
		}
		if census, err = r.Census(); err != nil {
			return err
		}
		started, err = r.StartedIDs()
		return err
	})
	if err != nil || term == nil {
		return seen, err
	}
	if down, leads := s.countDown(ctx, started); leads {
		seen.Leading = &metrics.Leading{Health: term.Health(seen.Controllers.Membership), Census: census, AgentsDown: down}
	}
	return seen, nil
}

func (s *server) countDown(ctx context.Context, started map[domain.ModelUUID][]domain.MachineID) (down int, leads bool) {
	for model, ids := range started {
		bounded, cancel := context.WithTimeout(ctx, rollTimeout)
		roll, err := s.Presence.Roll(bounded, model, nil)
		cancel()
		if err != nil {
			return 0, false
		}
		for _, id := range ids {
			if roll.Of(id).Down() {
				down++
			}
		}
	}
	return down, true
}

// serveProfile serves what net/http/pprof would below /debug/pprof/.
func (s *server) serveProfile(w http.ResponseWriter, request *http.Request) {
	serve := pprof.Index
	switch strings.TrimPrefix(request.URL.Path, profilesPath) {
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
}
