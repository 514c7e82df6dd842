package changefeed

import (
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/core/domain"
)

// standing is the part of a member's health that a status shows.
type standing struct {
	silent, caughtUp bool
	lag              uint64
}

// differs lets a lag drift by a tenth. Each read adds a barrier to the log, so the
// reads that follow one message would otherwise cause the next, for ever.
func (s standing) differs(told standing, votes bool) bool {
	drift := max(s.lag, told.lag) - min(s.lag, told.lag)
	// Having caught up is what tells a standby from a member that is joining.
	return s.silent != told.silent || drift > told.lag/10 || !votes && s.caughtUp != told.caughtUp
}

// noteHealth reports whether the controllers would be shown differently.
func (f *Feed) noteHealth(members map[domain.MemberID]domain.Health) bool {
	changed := len(members) != len(f.members)
	latest := make(map[domain.MemberID]standing, len(members))
	for member, health := range members {
		latest[member] = standing{silent: presence.Silent(health), caughtUp: health.CaughtUp, lag: status.Lag(health)}
		changed = changed || latest[member].differs(f.members[member], f.shared.controllers.Membership.Votes(member))
	}
	if changed {
		f.members = latest
	}
	return changed
}
