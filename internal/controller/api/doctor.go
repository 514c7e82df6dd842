package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// DoctorService gathers evidence from the whole cluster, for package diagnosis to judge.
type DoctorService struct {
	Store   *store.Store
	Replica interface {
		Syncer
		Members
		Compare(ctx context.Context) (domain.Comparison, error)
	}
	Presence presence.Reader
	Fence    *fence.Fence
	Observer *Observer
	Lister   *CloudLister
	Clouds   *CloudReader
	Clock    clock.Clock
}

func (s *DoctorService) Diagnose(ctx context.Context, _ *musterv1.DiagnoseRequest) (*musterv1.DiagnoseResponse, error) {
	evidence, err := s.examineRecords(ctx)
	if err != nil {
		return nil, err
	}
	if evidence.Stale {
		evidence.Controllers = s.Observer.withUnrecordedDamage(ctx, evidence.Controllers)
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
	asking.Go(func() { evidence.Clocks, evidence.SelfReports = s.examineControllers(ctx, evidence.Controllers) })
	evidence.Listings, err = s.examineClouds(ctx)
	asking.Wait()
	if err != nil {
		return nil, err
	}
	for _, listing := range evidence.Listings {
		s.Fence.Saw(ctx, listing.Cloud, listing.Instances)
	}
	s.conclude(&evidence)
	findings := diagnosis.Diagnose(evidence)
	return wireDiagnosis(evidence.Now, findings, diagnosis.Costly(evidence, findings)), nil
}

// conclude adds what is read last: the fence, and the time.
func (s *DoctorService) conclude(evidence *diagnosis.Evidence) {
	evidence.Superseded, _ = s.Fence.Known()
	// This controller's may be the clock that is wrong.
	reference, _ := diagnosis.ReferenceClock(evidence.Clocks)
	evidence.Now = s.Clock.Now().Add(reference.Offset)
}

func wireDiagnosis(now time.Time, findings []diagnosis.Finding, costly map[diagnosis.Finding]bool) *musterv1.DiagnoseResponse {
	return &musterv1.DiagnoseResponse{Now: timestamppb.New(now), Findings: lists.Map(findings, func(found diagnosis.Finding) *musterv1.Finding {
		return &musterv1.Finding{
			Check: string(found.Check), Severity: string(found.Severity), Subject: found.Subject, Message: found.Message, NextStep: found.NextStep,
			Costly: costly[found],
		}
	})}
}

// examineRecords gathers what the records and the leader say.
func (s *DoctorService) examineRecords(ctx context.Context) (diagnosis.Evidence, error) {
	ca, err := pki.ParseCertificate(s.Observer.Agent.Get().CACert)
	if err != nil {
		return diagnosis.Evidence{}, err
	}
	evidence := diagnosis.Evidence{Stale: CallerOf(ctx).Stale != nil, CAExpires: ca.NotAfter}
	err = s.Store.View(ctx, func(r store.Reader) (err error) {
		if evidence.Controllers, err = r.Controllers(); err != nil {
			return err
		}
		if evidence.FlaggedNodes, err = r.FlaggedNodes(); err != nil {
			return err
		}
		if evidence.Rotation, err = r.RotationProgress(); err != nil {
			return err
		}
		spares, err := r.HasSpares(evidence.Controllers.Cluster)
		evidence.NoSpares = !spares
		return err
	})
	if err == nil && !evidence.Stale {
		_, evidence.Health, err = s.Replica.Health(ctx)
	}
	if err == nil {
		err = s.examineModels(ctx, &evidence)
	}
	if err == nil {
		err = s.noteAutoPowerCycles(ctx, &evidence)
	}
	return evidence, err
}

// examineControllers reads the clocks first: that is quick, and tells which
// controllers are worth waiting for.
func (s *DoctorService) examineControllers(ctx context.Context, controllers domain.Controllers) (clocks []diagnosis.ClockReading, all []diagnosis.SelfReport) {
	clocks = readClocks(ctx, s.Replica.Peers(), s.Clock, controllers)
	members := lists.Map(clocks, func(reading diagnosis.ClockReading) domain.MemberID {
		machine, _ := controllers.ByID(reading.Machine)
		return machine.Member()
	})
	answers := peer.AskWithin(ctx, cloudTimeout+clockTimeout, members, selfReportMethod.With(s.Replica.Peers(), struct{}{}))
	for i, member := range members {
		if report, answered := answers[member]; answered {
			report.Machine = clocks[i].Machine
			all = append(all, report)
		}
	}
	return clocks, all
}

// examineModels adds the machines and applications of every model that the caller may read.
func (s *DoctorService) examineModels(ctx context.Context, evidence *diagnosis.Evidence) error {
	models, err := store.Read(ctx, s.Store, store.Reader.Models)
	if err != nil {
		return err
	}
	for _, model := range models {
		if CallerOf(ctx).Account().AccessTo(model.UUID) == "" {
			continue
		}
		view, found, workloads, err := readModel(ctx, s.Store, model.UUID, nil)
		if err == nil && !evidence.Stale {
			view.Presence, err = s.Presence.Snapshot(ctx, model.UUID, nil)
		}
		if errors.Is(err, errors.NotFound) {
			// The model has just been destroyed.
			continue
		} else if err != nil {
			return err
		}
		for _, p := range found {
			evidence.Machines = append(evidence.Machines, diagnosis.Machine{
				Machine: *p.Machine, Model: model.Name, Attempt: status.ShownAttempt(p),
				Down: view.AgentDown(*p.Machine), Duplicate: view.Presence.Duplicates[p.Key.ID], Patience: view.Settings.ProvisioningTimeout,
			})
		}
		evidence.Applications = append(evidence.Applications, examineApplications(view, workloads)...)
		operations, err := store.Read(ctx, s.Store, func(r store.Reader) ([]store.RollingOperation, error) { return r.OpenRolling(model.UUID) })
		if err != nil {
			return err
		}
		for _, operation := range operations {
			evidence.Operations = append(evidence.Operations, diagnosis.Operation{Operation: operation.Operation, ModelName: model.Name, Tasks: operation.Tasks})
		}
	}
	return nil
}

func examineApplications(view status.View, workloads status.Workloads) []diagnosis.Application {
	units := map[domain.ApplicationKey][]diagnosis.Unit{}
	for _, unit := range workloads.Units {
		units[unit.Key.Application()] = append(units[unit.Key.Application()], diagnosis.Unit{
			Unit: unit, Down: view.AgentDown(*workloads.Machines[unit.Machine].Machine), DownSince: view.Presence.Since[unit.Machine],
		})
	}
	return lists.Map(workloads.Applications, func(application domain.Application) diagnosis.Application {
		examined := diagnosis.Application{Application: application, Model: view.Model.Name, Units: units[application.Key]}
		for _, relation := range workloads.Relations[application.Key.Name] {
			if relation.Life != domain.Alive {
				examined.DyingRelations = append(examined.DyingRelations, diagnosis.DyingRelation{Relation: relation, Waiting: view.RelationWaiting(relation, workloads)})
			}
		}
		return examined
	})
}

// examineClouds notes the claims on both sides of the listings, so that a
// machine that comes or goes meanwhile does not look unknown.
func (s *DoctorService) examineClouds(ctx context.Context) ([]diagnosis.Listing, error) {
	taken, err := s.Lister.list(ctx)
	if err != nil {
		return nil, err
	}
	if CallerOf(ctx).Stale == nil {
		if err := s.Replica.Sync(ctx); err != nil {
			return nil, err
		}
	}
	attempts, err := store.Read(ctx, s.Store, store.Reader.Attempts)
	holdings, listings := maps.Clone(taken.holdings), slices.Clone(taken.listings)
	holdings.Add(attempts)
	for i := range listings {
		listings[i].Holdings = holdings
	}
	return listings, err
}
