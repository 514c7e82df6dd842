package instancepoller

import (
	"time"

	"github.com/muster-ha/muster/internal/attempt"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/plugins"
)

const idleInterval = attempt.IdlePollInterval

// Interval returns how soon after one listing an attempt needs the next. A
// container needs none: its host polls it.
func Interval(of domain.Attempt) time.Duration {
	if of.Machine.ID.IsContainer() {
		return idleInterval
	}
	return attempt.PollInterval(of)
}

// Compare is [attempt.Compare].
func Compare(attempts []domain.Attempt, listed []plugins.Instance) (news []domain.Sighting, unknown []plugins.Instance) {
	return attempt.Compare(attempts, listed)
}
