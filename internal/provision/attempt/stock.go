package attempt

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Freed is an instance that a command would give back, and that its new machines could then have.
type Freed struct {
	// Attempt holds it now.
	Attempt domain.Attempt
	// Pool is the one that it was asked for in, if any.
	Pool string
	// Honoured are the constraints that its cloud honours.
	Honoured []string
}

func (f Freed) suits(job Job) bool {
	pool := job.Spec.Settings[domain.PoolSetting]
	_, barred := job.quarantined(f.Attempt.Instance.ID)
	// A created instance leaves only its room behind, and not its name.
	nameGoes := f.Attempt.Candidate.Create && job.Machine.Placement.NamesHost()
	return !barred && !nameGoes && (pool == "" || pool == f.Pool) && constraints.Check(job.Spec, f.Honoured, f.Attempt.Instance) == nil
}

// stock is what a cloud would have left as a [Preview] gives out its instances.
type stock struct {
	Preview
	taken map[string]bool
	// filled is the share of each place's room that is given out. Instances differ in size, so it is no count.
	filled map[string]float64

	// offer answers asked, and lacks the quarantined nodes, which are in struck.
	asked  plugins.Spec
	offer  plugins.Offer
	struck []domain.NodeName
	// lookedFurther means that the cloud has been asked what it would offer once the taken nodes are gone.
	lookedFurther bool
}

// choose gives a machine the best that is left: a free node, then a new instance, then one that is freed.
func (s *stock) choose(ctx context.Context, job Job, holds domain.ZoneHolds, prefer Preference) (Choice, error) {
	if err := s.refresh(ctx, job); err != nil {
		return Choice{}, err
	}
	candidate, shortfall, err := take(ctx, s.Ledger, job.Machine.Cloud, keepToFreeZones(&s.offer, *job.Machine, holds), prefer)
	switch room := s.offer.Room[candidate.ID]; {
	case err != nil:
		return Choice{}, err
	case shortfall != nil:
		if freed, found := s.takeFreed(job, holds, prefer); found {
			return Choice{Candidate: freed}, nil
		}
		shortfall.Message = withQuarantined(shortfall.Message, s.struck)
	case exists(candidate):
		s.taken[candidate.ID] = true
	case room > 0 && job.Machine.Reprovisioning == nil:
		// A machine that is reprovisioned gives back as much room as it takes.
		s.filled[candidate.ID] += 1 / float64(room)
	}
	return Choice{Candidate: candidate, Shortfall: shortfall}, nil
}

// refresh makes the offer the one that a machine would get after those before it.
func (s *stock) refresh(ctx context.Context, job Job) (err error) {
	// Each machine that leaves a place rules out its own.
	if order := job.Machine.Reprovisioning; !reflect.DeepEqual(job.Spec, s.asked) || order != nil && order.From.Create {
		s.asked, s.lookedFurther = job.Spec, false
		if s.offer, s.struck, err = s.ask(ctx, job, job.Spec); err != nil {
			return err
		}
	}
	s.strike()
	if len(s.offer.Candidates) > 0 || s.offer.Shortfall != allTaken || s.lookedFurther || job.Machine.Placement.NamesHost() {
		return nil
	}
	// A provider offers to create an instance only if no node will do.
	spec := job.Spec
	for _, id := range slices.Sorted(maps.Keys(s.taken)) {
		spec.Avoid = append(slices.Clip(spec.Avoid), plugins.InstanceID(id))
	}
	further, _, err := s.ask(ctx, job, spec)
	s.offer.Candidates, s.offer.Room, s.lookedFurther = further.Candidates, further.Room, true
	s.strike()
	return err
}

func (s *stock) ask(ctx context.Context, job Job, spec plugins.Spec) (plugins.Offer, []domain.NodeName, error) {
	var requestLifetime time.Duration
	offered, struck, err := offerOutsideQuarantine(job, spec, func(spec plugins.Spec) (offer plugins.Offer, err error) {
		offer, requestLifetime, err = s.Offer(ctx, spec)
		return offer, err
	})
	return withhold(permitted(offered, job.Machine.Reprovisioning), job, requestLifetime, s.Now), struck, err
}

// strike removes from the offer the nodes that earlier machines would have taken, and the places that they would have filled.
func (s *stock) strike() {
	const rounding = 1e-9
	s.offer.Candidates = lists.Filter(s.offer.Candidates, func(c plugins.Candidate) bool {
		switch room := s.offer.Room[c.ID]; {
		case exists(c) && s.taken[c.ID]:
			s.offer.Shortfall = allTaken
		case c.Create && room > 0 && s.filled[c.ID]+1/float64(room) > 1+rounding:
			s.offer.Shortfall = "other machines have taken all the room for new instances"
		default:
			return true
		}
		return false
	})
}

func (s *stock) takeFreed(job Job, holds domain.ZoneHolds, prefer Preference) (plugins.Candidate, bool) {
	suitable := lists.Filter(s.Freed, func(f Freed) bool { return f.suits(job) })
	offer := plugins.Offer{Candidates: lists.Map(suitable, func(f Freed) plugins.Candidate { return f.Attempt.Candidate })}
	candidate, found := Choose(keepToFreeZones(&offer, *job.Machine, holds).Candidates, prefer)
	if found {
		used, _ := lists.Find(suitable, func(f Freed) bool { return f.Attempt.Candidate.ID == candidate.ID })
		s.Freed = lists.Filter(s.Freed, func(f Freed) bool { return f.Attempt.Claim != used.Attempt.Claim })
	}
	return candidate, found
}
