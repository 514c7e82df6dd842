package attempt

import (
	"context"
	"slices"
	"time"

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
	// Freed are the instances that the command would release.
	Freed []Freed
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
	choices := make([]Choice, len(jobs))
	left := &stock{Preview: p, taken: map[string]bool{}, filled: map[string]float64{}}
	for i, job := range jobs {
		job.Spec.Count = len(jobs)
		prefer := Preference{Usage: p.Usage, Reprovisioning: job.Machine.Reprovisioning}
		if job.Machine.Controller != nil {
			// The ledger would have the later controllers by now, and count their placements.
			prefer.Promised = slices.Clone(prefer.Promised)
			for _, later := range jobs[i+1:] {
				prefer.Promised = append(prefer.Promised, later.Machine.Placement.Plugin())
			}
		}
		holds, ruled := p.ZoneHolds[LabelOf(*job.Machine)]
		choice, err := left.choose(ctx, job, holds, prefer)
		if err != nil {
			return nil, err
		}
		if choices[i] = choice; choice.Shortfall == nil {
			p.Usage.Add(choice.Candidate)
			if ruled {
				p.ZoneHolds[LabelOf(*job.Machine)] = append(holds, domain.ZoneHold{Zone: choice.Candidate.Hardware.Zone, Machine: job.Key.ID})
			}
		}
	}
	return choices, nil
}
