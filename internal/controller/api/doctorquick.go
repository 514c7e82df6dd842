package api

import (
	"context"
	"sync"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
)

// glanceTimeout is how long a controller that has just frozen can hold up a quick diagnosis.
const glanceTimeout = 750 * time.Millisecond

func (s *DoctorService) DiagnoseQuickly(ctx context.Context, _ *musterv1.DiagnoseRequest) (*musterv1.DiagnoseResponse, error) {
	clouds, err := store.Read(ctx, s.Store, store.Reader.Clouds)
	if err != nil {
		return nil, err
	}
	listings := lists.Map(clouds, func(cloud domain.Cloud) diagnosis.Listing {
		return diagnosis.Listing{Cloud: cloud.Name, Endpoint: cloud.Spec.Endpoint, SwitchesPower: s.Clouds.switchesPower(cloud.Name)}
	})
	if who := CallerOf(ctx); !who.Access.Includes(domain.ReadOnly) {
		// This leaves out why a machine is not power-cycled, which may be for what happens in other models.
		evidence := diagnosis.Evidence{Now: s.Clock.Now(), Stale: who.Stale != nil, Listings: listings}
		if err := s.examineModels(ctx, &evidence); err != nil {
			return nil, err
		}
		return wireDiagnosis(evidence.Now, diagnosis.OfModels(evidence), nil), nil
	}
	evidence, err := s.examineRecords(ctx)
	if err != nil {
		return nil, err
	}
	evidence.Listings = listings
	controllers := evidence.Controllers
	var asking sync.WaitGroup
	if evidence.Stale {
		asking.Go(func() { controllers = s.Observer.withUnrecordedDamage(ctx, controllers) })
	}
	s.glanceAtControllers(ctx, &evidence)
	asking.Wait()
	evidence.Controllers = controllers
	s.conclude(&evidence)
	return wireDiagnosis(evidence.Now, diagnosis.Quick(evidence), nil), nil
}

// glance is what one controller said in time.
type glance struct {
	clock    diagnosis.ClockReading
	report   diagnosis.SelfReport
	reported bool
}

// glanceAtControllers takes the leader's word for which controllers answer, as status
// does. So it does not wait for one that is down, or blame one that is only slow.
func (s *DoctorService) glanceAtControllers(ctx context.Context, evidence *diagnosis.Evidence) {
	members := lists.Filter(evidence.Controllers.Membership.IDs(), func(member domain.MemberID) bool { return !presence.Silent(evidence.Health[member]) })
	answers := peer.AskWithin(ctx, glanceTimeout, members, func(ctx context.Context, member domain.MemberID) (glance, error) {
		reading, err := readClock(ctx, s.Replica.Peers(), s.Clock, member)
		if err != nil {
			return glance{}, err
		}
		report, err := peer.Call(ctx, s.Replica.Peers(), member, quickReportMethod, struct{}{})
		return glance{clock: reading, report: report, reported: err == nil}, nil
	})
	for _, machine := range evidence.Controllers.Machines {
		answer, answered := answers[machine.Member()]
		if health, known := evidence.Health[machine.Member()]; answered || known && !presence.Silent(health) {
			evidence.Heard = append(evidence.Heard, machine.Key.ID)
		}
		if answer.reported {
			answer.clock.Machine, answer.report.Machine = machine.Key.ID, machine.Key.ID
			evidence.Clocks, evidence.SelfReports = append(evidence.Clocks, answer.clock), append(evidence.SelfReports, answer.report)
		}
	}
}
