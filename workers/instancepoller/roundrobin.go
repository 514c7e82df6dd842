package instancepoller

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	// idleBudget is how much of a cloud's time each idle pass may take: a thirtieth.
	idleBudget = idleInterval / 30
	// A turn is the instances that a pass reads besides the sentinels and those that are booting.
	shortestTurn, longestTurn = 4, 200
	// turnInterval keeps the quick passes that follow a boot from each taking a turn.
	turnInterval = idleInterval * 2 / 3
	mostBooting  = 100
)

// roundRobin has the instances of a cloud that lists partly read in turn, as many at a
// time as the budget allows. Its zero value is ready.
type roundRobin struct {
	// readIn holds the number of the pass that last read each attempt's instance.
	readIn map[plugins.Claim]int
	passes int
	length int
	turned time.Time
}

// batch is what one pass reads.
type batch struct {
	sentinels, booting, turn []domain.Attempt
	// turned means that a turn was due, though it may be empty.
	turned bool
	// unread counts the watched attempts that are left out.
	unread int
}

func (b batch) attempts() []domain.Attempt { return slices.Concat(b.sentinels, b.booting, b.turn) }

// next chooses those that have waited longest. Up to half of a turn goes first to
// instances that may have been lost: their agent is down, or they were not running.
func (r *roundRobin) next(attempts, sentinels []domain.Attempt, eager map[domain.MachineKey]domain.Attempt,
	down func(domain.MachineKey) bool, now time.Time,
) batch {
	var booting, settled []domain.Attempt
	for _, of := range attempts {
		switch {
		case !of.Phase.Watched(), slices.ContainsFunc(sentinels, func(a domain.Attempt) bool { return a.Claim == of.Claim }):
		case Interval(of) < idleInterval && eager[of.Machine].Claim != "":
			booting = append(booting, of)
		default:
			settled = append(settled, of)
		}
	}
	byWait := func(a, b domain.Attempt) int { return cmp.Compare(r.readIn[a.Claim], r.readIn[b.Claim]) }
	slices.SortStableFunc(booting, byWait)
	chosen := batch{sentinels: sentinels, booting: booting[:min(len(booting), mostBooting)], turned: now.Sub(r.turned) >= turnInterval}
	if chosen.turned {
		slices.SortStableFunc(settled, byWait)
		length := max(r.length, shortestTurn)
		var rest []domain.Attempt
		for _, of := range settled {
			if len(chosen.turn) < length/2 && !of.Lost && (of.Instance.State != plugins.StateRunning || down(of.Machine)) {
				chosen.turn = append(chosen.turn, of)
			} else {
				rest = append(rest, of)
			}
		}
		chosen.turn = append(chosen.turn, rest[:min(len(rest), length-len(chosen.turn))]...)
	}
	chosen.unread = len(booting) + len(settled) - len(chosen.booting) - len(chosen.turn)
	return chosen
}

// done takes in a batch that has been read, and sizes the next turn by what the
// cloud took to return so many instances.
func (r *roundRobin) done(read batch, returned int, began time.Time, took time.Duration) {
	if r.readIn == nil {
		r.readIn = map[plugins.Claim]int{}
	}
	r.passes++
	for _, of := range read.attempts() {
		r.readIn[of.Claim] = r.passes
	}
	if !read.turned {
		return
	}
	r.turned = began
	if len(read.booting) == 0 {
		affordable := int(time.Duration(max(returned, 1)) * idleBudget / max(took, time.Millisecond))
		r.length = min(affordable-len(read.sentinels), longestTurn)
	}
}

// keepOnly forgets the attempts that are no longer on record.
func (r *roundRobin) keepOnly(attempts []domain.Attempt) {
	onRecord := make(map[plugins.Claim]bool, len(attempts))
	for _, of := range attempts {
		onRecord[of.Claim] = true
	}
	maps.DeleteFunc(r.readIn, func(claim plugins.Claim, _ int) bool { return !onRecord[claim] })
}
