package api

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

const (
	clockMethod      peer.Method[struct{}, time.Time]            = "/muster.peer/Clock"
	selfReportMethod peer.Method[struct{}, diagnosis.SelfReport] = "/muster.peer/Vitals"
	// quickReportMethod leaves the plugins out.
	quickReportMethod peer.Method[struct{}, diagnosis.SelfReport] = "/muster.peer/QuickVitals"

	// clockTimeout is how long a controller has to show that it is there.
	clockTimeout = 5 * time.Second
)

// SelfCheck reports on this controller's clock, disk, certificate and plugins.
type SelfCheck struct {
	Store  *store.Store
	Peers  *peer.Network
	Agent  *agentconfig.Live
	Clouds *CloudReader
	Strays *StrayContainers
	Clock  clock.Clock
	Logger *slog.Logger
}

// ServePeers answers other controllers' questions about this one.
func (s *SelfCheck) ServePeers() (stop func()) {
	now := func(context.Context, domain.MemberID, struct{}) (time.Time, error) { return s.Clock.Now(), nil }
	return peer.Together(peer.Serve(s.Peers, clockMethod, now), peer.Serve(s.Peers, selfReportMethod, s.ownReport),
		peer.Serve(s.Peers, quickReportMethod, s.quickReport))
}

func (s *SelfCheck) quickReport(ctx context.Context, _ domain.MemberID, _ struct{}) (diagnosis.SelfReport, error) {
	certificate, err := pki.ParseCertificate(s.Agent.Get().Certificate)
	if err != nil {
		return diagnosis.SelfReport{}, err
	}
	report := diagnosis.SelfReport{
		CertificateLeft: certificate.NotAfter.Sub(s.Clock.Now()), CertificateLifetime: pki.Lifetime(certificate),
		PluginFaults: map[domain.CloudName]string{},
	}
	if report.DiskFree, report.DiskSize, err = diskSpace(s.Agent); err != nil {
		report.DiskFault = err.Error()
	}
	cluster, err := store.Read(ctx, s.Store, store.Reader.Cluster)
	if err != nil {
		return report, err
	}
	known, _ := s.Agent.Superseded(cluster.Generation)
	report.Superseded = known.Supersession
	names, err := store.Read(ctx, s.Store, modelNames)
	if err != nil {
		return report, err
	}
	report.StrayContainers = s.Strays.recent(names, s.Clock.Now())
	files, err := store.Read(ctx, s.Store, store.Reader.CharmFiles)
	if err != nil {
		return report, err
	}
	report.MissingCharmFiles = slices.DeleteFunc(files, s.Agent.Dir().Blobs().Has)
	return report, nil
}

func (s *SelfCheck) ownReport(ctx context.Context, from domain.MemberID, _ struct{}) (diagnosis.SelfReport, error) {
	report, err := s.quickReport(ctx, from, struct{}{})
	if err != nil {
		return report, err
	}
	clouds, err := store.Read(ctx, s.Store, store.Reader.Clouds)
	faults := make([]error, len(clouds))
	var asking sync.WaitGroup
	for i, cloud := range clouds {
		// Consulting launches the plugin, which checks the endpoint and the credential.
		asking.Go(func() {
			faults[i] = s.Clouds.consult(ctx, cloud, func(context.Context, *pluginhost.Host, pluginhost.Info) error { return nil })
		})
	}
	asking.Wait()
	for i, fault := range faults {
		if fault != nil {
			report.PluginFaults[clouds[i].Name] = fault.Error()
		}
	}
	return report, err
}

// diskSpace measures the disk that holds the replica, in bytes.
func diskSpace(agent *agentconfig.Live) (free, size uint64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(agent.Dir().Replica(), &disk)
	return disk.Bavail * uint64(disk.Bsize), disk.Blocks * uint64(disk.Bsize), errors.Annotate(err, "measuring the disk")
}

const (
	clockCheckInterval = 5 * time.Minute
	// clockRecheck applies while too few controllers answer to settle the matter.
	clockRecheck = 5 * time.Second
)

// WatchClock warns when this controller's wall clock differs from the
// majority's. Each controller warns only of its own, so a change of leader repeats nothing.
func (s *SelfCheck) WatchClock(ctx context.Context) error {
	watch := s.Store.Watch(store.Controllers())
	defer watch.Close()
	warned := false
	for {
		controllers, err := store.Read(ctx, s.Store, store.Reader.Controllers)
		if err != nil {
			return err
		}
		self, _ := controllers.ByMember(s.Peers.Self())
		readings := readClocks(ctx, s.Peers, s.Clock, controllers)
		own := slices.IndexFunc(readings, func(r diagnosis.ClockReading) bool { return r.Machine == self.Key.ID })
		reference, agreeing := diagnosis.ReferenceClock(readings)
		pause := clockRecheck
		if own >= 0 && 2*agreeing > len(controllers.Membership.Members) {
			skewed := !readings[own].Agrees(reference)
			if skewed && !warned {
				s.Logger.WarnContext(ctx, "this controller's clock differs from the others'; check its time synchronisation",
					"ahead-by", (readings[own].Offset - reference.Offset).Round(time.Second))
			}
			warned, pause = skewed, clockCheckInterval
		}
		if loop.Pause(ctx, s.Clock, pause, watch.Changed()) != nil {
			return nil
		}
	}
}

// readClocks compares this controller's wall clock with those of the members of raft that answer.
func readClocks(ctx context.Context, peers *peer.Network, clk clock.Clock, controllers domain.Controllers) (readings []diagnosis.ClockReading) {
	answers := peer.AskWithin(ctx, clockTimeout, controllers.Membership.IDs(), func(ctx context.Context, member domain.MemberID) (diagnosis.ClockReading, error) {
		return readClock(ctx, peers, clk, member)
	})
	for _, machine := range controllers.Machines {
		if reading, answered := answers[machine.Member()]; answered {
			reading.Machine = machine.Key.ID
			readings = append(readings, reading)
		}
	}
	return readings
}

func readClock(ctx context.Context, peers *peer.Network, clk clock.Clock, member domain.MemberID) (diagnosis.ClockReading, error) {
	asked := clk.Now()
	theirs, err := peer.Call(ctx, peers, member, clockMethod, struct{}{})
	margin := clk.Now().Sub(asked) / 2
	return diagnosis.ClockReading{Offset: theirs.Sub(asked.Add(margin)), Margin: margin}, err
}
