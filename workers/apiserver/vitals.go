package apiserver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

const (
	clockMethod  replica.Method[struct{}, time.Time]        = "/muster.peer/Clock"
	vitalsMethod replica.Method[struct{}, diagnosis.Vitals] = "/muster.peer/Vitals"

	// clockTimeout is how long a controller has to show that it is there.
	clockTimeout = 5 * time.Second
)

// serveVitals answers other controllers' questions about this one.
func (s *server) serveVitals() (stop func()) {
	stopClock := replica.Serve(s.Replica, clockMethod, func(context.Context, domain.MemberID, struct{}) (time.Time, error) {
		return s.Clock.Now(), nil
	})
	stopVitals := replica.Serve(s.Replica, vitalsMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (diagnosis.Vitals, error) {
		return s.ownVitals(ctx)
	})
	return func() {
		stopClock()
		stopVitals()
	}
}

func (s *server) ownVitals(ctx context.Context) (diagnosis.Vitals, error) {
	certificate, err := pki.ParseCertificate(s.Agent.Get().Certificate)
	if err != nil {
		return diagnosis.Vitals{}, err
	}
	vitals := diagnosis.Vitals{
		CertificateLeft: certificate.NotAfter.Sub(s.Clock.Now()), CertificateLifetime: pki.Lifetime(certificate),
		PluginFaults: map[domain.CloudName]string{},
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(s.Agent.Dir().Replica(), &disk); err != nil {
		vitals.DiskFault = fmt.Sprintf("measuring the disk: %v", err)
	}
	blockSize := uint64(disk.Bsize) //nolint:gosec // It is never negative.
	vitals.DiskFree, vitals.DiskSize = disk.Bavail*blockSize, disk.Blocks*blockSize

	if vitals.StrayContainers, err = s.recentStrays(ctx); err != nil {
		return vitals, err
	}
	clouds, err := store.Read(ctx, s.store, store.Reader.Clouds)
	faults := inParallel(clouds, func(cloud domain.Cloud) (string, bool) {
		// Consulting launches the plugin, which checks the endpoint and the credential.
		if err := s.consult(ctx, cloud, func(context.Context, *pluginhost.Host, pluginhost.Info) error { return nil }); err != nil {
			return err.Error(), true
		}
		return "", true
	})
	for i, fault := range faults {
		if fault != "" {
			vitals.PluginFaults[clouds[i].Name] = fault
		}
	}
	return vitals, err
}

// inParallel asks about every item at once, and returns in order the answers
// that are to be kept.
func inParallel[Item, Answer any](items []Item, ask func(Item) (answer Answer, keep bool)) []Answer {
	answers, kept := make([]Answer, len(items)), make([]bool, len(items))
	var asking sync.WaitGroup
	for i, item := range items {
		asking.Go(func() { answers[i], kept[i] = ask(item) })
	}
	asking.Wait()
	var result []Answer
	for i, answer := range answers {
		if kept[i] {
			result = append(result, answer)
		}
	}
	return result
}

// raftMachines returns the controller machines that are in raft.
func raftMachines(controllers domain.Controllers) []domain.Controller {
	return slices.DeleteFunc(slices.Clone(controllers.Machines), func(m domain.Controller) bool { return !controllers.Membership.Has(m.Member()) })
}

// readClocks compares with this controller's the wall clocks of those that answer.
func (s *server) readClocks(ctx context.Context, controllers domain.Controllers) []diagnosis.ClockReading {
	ctx, cancel := context.WithTimeout(ctx, clockTimeout)
	defer cancel()
	return inParallel(raftMachines(controllers), func(machine domain.Controller) (diagnosis.ClockReading, bool) {
		asked := s.Clock.Now()
		theirs, err := replica.Call(ctx, s.Replica, machine.Member(), clockMethod, struct{}{})
		margin := s.Clock.Now().Sub(asked) / 2
		return diagnosis.ClockReading{Machine: machine.Key.ID, Offset: theirs.Sub(asked.Add(margin)), Margin: margin}, err == nil
	})
}
