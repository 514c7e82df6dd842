package attempt

import (
	"context"
	stderrors "errors"
	"reflect"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	// IdlePollInterval is the longest between two listings of a cloud.
	IdlePollInterval    = 15 * time.Second
	bootingPollInterval = time.Second
)

// PollInterval returns how soon after one listing an attempt needs the next.
func PollInterval(attempt domain.Attempt) time.Duration {
	switch {
	case attempt.Phase == domain.Booting:
		return bootingPollInterval
	case attempt.Phase == domain.Joined && !attempt.Lost && attempt.Instance.State == plugins.StateBooting:
		return bootingPollInterval
	default:
		return IdlePollInterval
	}
}

// Compare returns what a listing shows that the attempts do not yet record,
// and the listed instances that no attempt accounts for. The attempts must
// have been read before the listing began: one that was started since may
// rightly be missing from it. An update that shows a loss is only a reason to ask: see [Missing].
func Compare(attempts []domain.Attempt, listed []plugins.Instance) (updates []domain.ObservedInstance, unknown []plugins.Instance) {
	byID := make(map[plugins.InstanceID]*plugins.Instance, len(listed))
	for i := range listed {
		byID[listed[i].ID] = &listed[i]
	}
	claims := make(map[plugins.Claim]bool, len(attempts))
	for _, attempt := range attempts {
		claims[attempt.Claim] = attempt.Live()
		if !attempt.Phase.Watched() {
			continue
		}
		sighting := domain.ObservedInstance{Claim: attempt.Claim}
		if seen := byID[attempt.Instance.ID]; seen != nil && (seen.Mark.Claim == attempt.Claim || seen.Mark.Claim == "") {
			sighting.Instance = seen
		}
		if !reflect.DeepEqual(attempt.Sighted(sighting), attempt) {
			updates = append(updates, sighting)
		}
	}
	for _, instance := range listed {
		if mark := instance.Mark; mark.Claim != "" && !mark.Keep && !claims[mark.Claim] {
			unknown = append(unknown, instance)
		}
	}
	return updates, unknown
}

// inconclusivePerListing bounds the questions after one listing that do not end
// in a loss. A cloud that lists nothing is in trouble, and must not be asked
// about each instance of a fleet.
const inconclusivePerListing = 8

// Missing follows the instances that one cloud's listings lack, until the cloud
// shows them again or confirms that they are gone. Its zero value is ready.
type Missing struct {
	claims map[plugins.Claim]*missingClaim
}

type missingClaim struct {
	asked   time.Time
	absence Absence
}

// Confirm asks the cloud about each instance that [Compare] takes for lost.
// It returns the updates that are fit to record, even with an error.
func (m *Missing) Confirm(ctx context.Context, open func() (Cloud, error), clk clock.Clock, attempts []domain.Attempt, updates []domain.ObservedInstance) ([]domain.ObservedInstance, error) {
	before := m.claims
	m.claims = map[plugins.Claim]*missingClaim{}
	var confirmed []domain.ObservedInstance
	for _, sighting := range updates {
		switch known := before[sighting.Claim]; {
		case sighting.Instance != nil:
			confirmed = append(confirmed, sighting)
		case known != nil:
			m.claims[sighting.Claim] = known
		default:
			m.claims[sighting.Claim] = &missingClaim{}
		}
	}
	if len(m.claims) == 0 {
		return confirmed, nil
	}
	cloud, err := open()
	if err != nil {
		return confirmed, err
	}
	answers, err := m.ask(ctx, cloud, clk, attempts)
	return append(confirmed, answers...), err
}

// ask takes the instances in turn, those that have waited longest first.
func (m *Missing) ask(ctx context.Context, cloud Cloud, clk clock.Clock, attempts []domain.Attempt) (updates []domain.ObservedInstance, failures error) {
	info, err := cloud.Info(ctx)
	if err != nil {
		return nil, err
	}
	attempts = lists.Filter(attempts, func(a domain.Attempt) bool { return m.claims[a.Claim] != nil })
	slices.SortStableFunc(attempts, func(a, b domain.Attempt) int { return m.claims[a.Claim].asked.Compare(m.claims[b.Claim].asked) })
	inconclusive := 0
	for _, attempt := range attempts {
		if inconclusive == inconclusivePerListing {
			break
		}
		missing := m.claims[attempt.Claim]
		missing.asked = clk.Now()
		answer, err := questionOf(attempt).Check(ctx, cloud, info)
		sighting := domain.ObservedInstance{Claim: attempt.Claim}
		switch instance, shown := answer.Find(attempt.Instance.ID); {
		case err != nil:
			missing.absence = Absence{}
			failures = stderrors.Join(failures, errors.Annotatef(err, "asking about %s, which the listing lacks", attempt.NodeName()))
		case shown:
			missing.absence, sighting.Instance = Absence{}, &instance
			if !reflect.DeepEqual(attempt.Sighted(sighting), attempt) {
				updates = append(updates, sighting)
			}
		case len(answer.Instances) > 0 && attempt.Instance.ID == "":
			// The provisioner is about to record which instance it is.
			missing.absence = Absence{}
		case answer.Certain || missing.absence.Observe(info.Site, missing.asked, clk.Now()):
			updates = append(updates, sighting)
			continue
		}
		inconclusive++
	}
	return updates, failures
}

// ListingFailed starts every wait afresh.
func (m *Missing) ListingFailed() {
	for _, missing := range m.claims {
		missing.absence = Absence{}
	}
}

func questionOf(attempt domain.Attempt) Question {
	return Question{Claim: attempt.Claim, Candidate: attempt.Candidate, Instance: attempt.Instance.ID}
}
