package autopower

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Timers say since when each machine has been down with nothing against a power cycle.
// A leader keeps them in memory, on its own clock. So the wait starts again after an
// election, and after any hold: the last machines to return from a partition are not cut off on their way.
type Timers map[domain.MachineKey]timer

type timer struct {
	began time.Time
	// downSince tells one outage from the next.
	downSince time.Time
}

// Advance returns the timers as they are after some verdicts, and the machines whose
// time is up, with the one that has waited longest first.
func (t Timers) Advance(verdicts []Verdict, now time.Time) (next Timers, due []Machine) {
	next = Timers{}
	for _, verdict := range verdicts {
		m := verdict.Machine
		if verdict.Hold != "" {
			continue
		}
		running, found := t[m.Key]
		if !found || !running.downSince.Equal(m.DownSince) {
			running = timer{began: now, downSince: m.DownSince}
		}
		if next[m.Key] = running; now.Sub(running.began) >= m.Policy.After {
			due = append(due, m)
		}
	}
	slices.SortStableFunc(due, func(a, b Machine) int { return next[a.Key].began.Compare(next[b.Key].began) })
	return next, due
}
