package peergrouper

import (
	"fmt"
	"slices"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// countInterval is how often the time left is written down, and so the most
// that a change of leader adds to a maintenance.
const countInterval = time.Minute

// nextCount takes the time that has gone by off a maintenance. Only the last
// count is worth a reason.
func nextCount(v View) (Step, bool) {
	for _, machine := range v.Machines {
		if !machine.InMaintenance() {
			continue
		}
		switch id := machine.Key.ID; {
		case v.Spent[id] >= machine.Controller.Maintenance.Left:
			return Step{Action: CountMaintenance, Machine: id, Reason: fmt.Sprintf("the maintenance of machine %s has run out", id)}, true
		case v.Spent[id] >= countInterval:
			return Step{Action: CountMaintenance, Machine: id}, true
		}
	}
	return Step{}, false
}

func (s server) canLead() bool { return s.wanted && s.Voter && s.CaughtUp && !s.inMaintenance }

// handOverForMaintenance finds who is to take over from a leader in maintenance. That controller
// may win a later election, and then hands over again.
func handOverForMaintenance(servers []server) (server, bool) {
	if !slices.ContainsFunc(servers, func(s server) bool { return s.leader && s.inMaintenance }) {
		return server{}, false
	}
	return lists.Find(servers, server.canLead)
}

// nextClearance says that a controller may go down. That is the peergrouper's
// to say, since every change that it plans afterwards allows for it.
func nextClearance(v View, voters []server) (Step, bool) {
	othersSuffice := most(voters, func(s server) bool { return s.CaughtUp && !s.inMaintenance })
	for _, machine := range v.Machines {
		awaitsClearance := machine.InMaintenance() && !machine.Controller.Maintenance.Clear
		needed := machine.Member() == v.Leader || v.Membership.Votes(machine.Member()) && !othersSuffice
		if awaitsClearance && !needed {
			return Step{Action: ClearMaintenance, Machine: machine.Key.ID, Reason: fmt.Sprintf("machine %s may go down", machine.Key.ID)}, true
		}
	}
	return Step{}, false
}

// Stopwatch times maintenance through one term, on the monotonic clock.
type Stopwatch struct {
	clock clock.Clock
	laps  map[domain.MachineID]lap
}

// lap is when this leader first saw the time left that a stamp names.
type lap struct{ stamp, began time.Time }

// NewStopwatch returns one that has timed nothing.
func NewStopwatch(clock clock.Clock) *Stopwatch { return &Stopwatch{clock: clock} }

func (s *Stopwatch) read(machines []domain.Controller) map[domain.MachineID]time.Duration {
	now := s.clock.Now()
	laps, spent := map[domain.MachineID]lap{}, map[domain.MachineID]time.Duration{}
	for _, machine := range machines {
		if !machine.InMaintenance() {
			continue
		}
		id, stamp := machine.Key.ID, machine.Controller.Maintenance.Stamp
		current, running := s.laps[id]
		if !running || !current.stamp.Equal(stamp) {
			current = lap{stamp: stamp, began: now}
		}
		laps[id], spent[id] = current, now.Sub(current.began)
	}
	s.laps = laps
	return spent
}
