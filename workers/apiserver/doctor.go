package apiserver

import (
	"context"
	"sync"

	"github.com/juju/errors"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

func init() {
	registerService(v1.NewDoctorServiceHandler, map[string]audience{v1.DoctorServiceDiagnoseProcedure: staleReaders})
}

func (s *server) Diagnose(ctx context.Context, _ *musterv1.DiagnoseRequest) (*musterv1.DiagnoseResponse, error) {
	ca, err := pki.ParseCertificate(s.CACert)
	if err != nil {
		return nil, err
	}
	evidence := diagnosis.Evidence{Stale: callerOf(ctx).stale != nil, CAExpires: ca.NotAfter}
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		if evidence.Controllers, err = r.Controllers(); err != nil {
			return err
		}
		spares, err := r.HasSpares(evidence.Controllers.Cluster)
		evidence.NoSpares = !spares
		return err
	})
	if err != nil {
		return nil, err
	}
	if evidence.Stale {
		evidence.Controllers = s.withUnrecordedDamage(ctx, evidence.Controllers)
	} else if _, evidence.Health, err = s.Replica.Health(ctx); err != nil {
		return nil, err
	}
	if evidence.Machines, err = s.examineMachines(ctx, evidence.Stale); err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	if !evidence.Stale {
		asking.Go(func() {
			var err error
			if evidence.Comparison, err = s.Replica.Compare(ctx); err != nil {
				evidence.ComparisonFault = err.Error()
			}
		})
	}
	asking.Go(func() { evidence.Clocks, evidence.Vitals = s.examineControllers(ctx, evidence.Controllers) })
	evidence.Listings, err = s.examineClouds(ctx)
	asking.Wait()
	if err != nil {
		return nil, err
	}
	for _, listing := range evidence.Listings {
		s.Fence.Saw(ctx, listing.Cloud, listing.Instances)
	}
	evidence.Superseded, _ = s.Fence.Known()
	// This controller's may be the clock that is wrong.
	reference, _ := diagnosis.ReferenceClock(evidence.Clocks)
	evidence.Now = s.Clock.Now().Add(reference.Offset)

	response := &musterv1.DiagnoseResponse{Now: timestamppb.New(evidence.Now)}
	for _, found := range diagnosis.Diagnose(evidence) {
		response.Findings = append(response.Findings, &musterv1.Finding{
			Check: string(found.Check), Severity: string(found.Severity), Subject: found.Subject, Message: found.Message, NextStep: found.NextStep,
		})
	}
	return response, nil
}

// examineControllers reads the clocks first: that is quick, and tells which
// controllers are worth waiting for.
func (s *server) examineControllers(ctx context.Context, controllers domain.Controllers) ([]diagnosis.ClockReading, []diagnosis.Vitals) {
	clocks := s.readClocks(ctx, controllers)
	ctx, cancel := context.WithTimeout(ctx, cloudTimeout+clockTimeout)
	defer cancel()
	return clocks, inParallel(clocks, func(reading diagnosis.ClockReading) (diagnosis.Vitals, bool) {
		machine, _ := controllers.ByID(reading.Machine)
		vitals, err := replica.Call(ctx, s.Replica, machine.Member(), vitalsMethod, struct{}{})
		vitals.Machine = reading.Machine
		return vitals, err == nil
	})
}

func (s *server) examineMachines(ctx context.Context, stale bool) ([]diagnosis.Machine, error) {
	models, err := store.Read(ctx, s.store, store.Reader.Models)
	if err != nil {
		return nil, err
	}
	var machines []diagnosis.Machine
	for _, model := range models {
		var at scene
		found, err := store.Read(ctx, s.store, func(r store.Reader) (_ []domain.Provisioning, err error) {
			if at, err = readScene(r, model.UUID); err != nil {
				return nil, err
			}
			return selection(r, model.UUID, nil)
		})
		if err == nil && !stale {
			at.roll, err = s.Presence.Roll(ctx, model.UUID, nil)
		}
		if err != nil && !errors.Is(err, errors.NotFound) {
			return nil, err
		}
		for _, p := range found {
			machines = append(machines, diagnosis.Machine{
				Machine: *p.Machine, Model: model.Name, Attempt: shownAttempt(p),
				Down: at.agentDown(*p.Machine), Duplicate: at.roll.Duplicates[p.Key.ID], Patience: at.settings.ProvisioningTimeout,
			})
		}
	}
	return machines, nil
}
