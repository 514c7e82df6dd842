package attempt

import (
	"reflect"
	"time"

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
