package attempt

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Preview is a dry run of the choice of nodes, for machines that are not stored.
type Preview struct {
	Ledger Ledger
	// Usage is the ledger's, with whatever else the command would change.
	Usage Usage
	// ZoneHolds has those of each label with the rule of one for each zone. Choose adds to it.
	ZoneHolds map[Label]domain.ZoneHolds
	// Offer returns what [Offer] does, and the cloud's request lifetime.
	Offer func(ctx context.Context, spec plugins.Spec) (plugins.Offer, time.Duration, error)
	Now   time.Time
}

// Label names the machines of a model that have one label.
type Label struct {
	Model domain.ModelUUID
	Name  string
}

// LabelOf returns a machine's label.
func LabelOf(machine domain.Machine) Label {
	return Label{Model: machine.Key.Model, Name: machine.Label}
}

// Choice is the candidate that a machine would claim, or why there is none.
type Choice struct {
	Candidate plugins.Candidate
	Shortfall *domain.Failure
}

// Choose returns what a [Driver] would choose for each of some new machines of one cloud.
func (p Preview) Choose(ctx context.Context, jobs []Job) ([]Choice, error) {
	var (
		choices = make([]Choice, len(jobs))
		asked   plugins.Spec
		offer   plugins.Offer
		taken   = map[string]bool{}
		struck  []domain.NodeName
	)
	for i, job := range jobs {
		order := job.Machine.Reprovisioning
		// Each machine that leaves a place rules out its own.
		if job.Spec.Count = len(jobs); !reflect.DeepEqual(job.Spec, asked) || order != nil && order.From.Create {
			var requestLifetime time.Duration
			offered, barred, err := offerOutsideQuarantine(job, job.Spec, func(spec plugins.Spec) (offer plugins.Offer, err error) {
				offer, requestLifetime, err = p.Offer(ctx, spec)
				return offer, err
			})
			if err != nil {
				return nil, err
			}
			asked, struck, offer = job.Spec, barred, withhold(permitted(offered, order), job, requestLifetime, p.Now)
		}
		prefer := Preference{Usage: p.Usage, Reprovisioning: order}
		if job.Machine.Controller != nil {
			// The ledger would have the later controllers by now, and count their placements.
			prefer.Promised = slices.Clone(prefer.Promised)
			for _, later := range jobs[i+1:] {
				prefer.Promised = append(prefer.Promised, later.Machine.Placement.Plugin())
			}
		}
		strike(&offer, taken)
		holds, ruled := p.ZoneHolds[LabelOf(*job.Machine)]
		candidate, shortfall, err := take(ctx, p.Ledger, job.Machine.Cloud, keepToFreeZones(&offer, *job.Machine, holds), prefer)
		if err != nil {
			return nil, err
		}
		if choices[i] = (Choice{Candidate: candidate, Shortfall: shortfall}); shortfall == nil {
			p.Usage.Add(candidate)
			if exists(candidate) {
				taken[candidate.ID] = true
			}
			if ruled {
				p.ZoneHolds[LabelOf(*job.Machine)] = append(holds, domain.ZoneHold{Zone: candidate.Hardware.Zone, Machine: job.Key.ID})
			}
		} else {
			shortfall.Message = withQuarantined(shortfall.Message, struck)
		}
	}
	return choices, nil
}

// strike removes from an offer the nodes that earlier machines would have taken.
func strike(offer *plugins.Offer, taken map[string]bool) {
	left := lists.Filter(offer.Candidates, func(c plugins.Candidate) bool { return c.Create || !taken[c.ID] })
	if len(left) < len(offer.Candidates) {
		offer.Candidates, offer.Shortfall = left, allTaken
	}
}
