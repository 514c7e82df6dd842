// Package autopower decides which machines that stay down are power-cycled without
// an operator's word, and says why the others are not. It does no I/O.
//
// An agent that is down may mean a hung machine, but also a broken network, a rack
// without power, or somebody at work. Cutting the power helps only in the first case,
// so any sign of the others holds it back.
package autopower

import (
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	// More than one machine is many if that is over one in manyShare of a model's or the cluster's.
	manyShare = 5
	// More than manyTogether are many in a fleet of any size, if they went down within togetherWithin of each other.
	manyTogether   = 10
	togetherWithin = time.Hour
	// RepeatAfter is the least time between two automatic power cycles of one machine.
	RepeatAfter = 24 * time.Hour
	// recallTime is how long after a restore or a recovery a machine may go down merely
	// because it has not found the new controllers.
	recallTime = time.Hour
)

// Fleet is what is known of every model.
type Fleet struct {
	Now     time.Time
	Cluster domain.Cluster
	// Machines are those that are alive and have started, containers included.
	Machines []Machine
}

// Machine is one machine of a fleet.
type Machine struct {
	domain.Machine
	Attempt domain.Attempt
	// Policy is its model's.
	Policy config.PowerCycling
	// Attached and Down are both false while an agent is being given time to attach.
	Attached, Down bool
	// DownSince is zero if it is not known.
	DownSince time.Time
	// Operation is an unfinished operation that the machine has a part in, or 0.
	Operation domain.OperationID
	// Upgrading means that its agent has yet to reach its model's release.
	Upgrading bool
}

// Verdict is about a machine that is down, in a model that has opted in.
type Verdict struct {
	Machine Machine
	// Hold says why it is not power-cycled, as in "it is in maintenance". It is "" if nothing is against that.
	Hold string
}

// Judge returns a verdict for each machine that is down, in a model that has opted in.
// A container gets none, since no cloud controls its power.
func Judge(fleet Fleet) (verdicts []Verdict) {
	counts := count(fleet)
	for _, m := range fleet.Machines {
		if m.Down && m.Policy.After > 0 && counted(m) {
			hold := counts.tooMany(m)
			if hold == "" {
				hold = fleet.hold(m, counts.liveHosts[m.Key])
			}
			verdicts = append(verdicts, Verdict{Machine: m, Hold: hold})
		}
	}
	return verdicts
}

// counted reports whether a machine has power of its own, and an instance to switch.
func counted(m Machine) bool { return !m.Key.ID.IsContainer() && !m.Attempt.Lost }

func (f Fleet) hold(m Machine, hasLiveContainer bool) string {
	switch {
	case f.Cluster.Destroying:
		return "the cluster is being destroyed"
	case f.Cluster.Upgrade.Version != "":
		return "the controllers are being upgraded"
	case m.Upgrading:
		return "its agent is being upgraded"
	case m.InMaintenance():
		return "it is in maintenance"
	case m.Operation != 0:
		return fmt.Sprintf("it is part of operation %d", m.Operation)
	case m.Held, !f.Cluster.Regenerated.IsZero() && m.DownSince.Before(f.Cluster.Regenerated.Add(recallTime)):
		return "it has been down since about the time of a restore or a recovery, and may not have found the controllers"
	case hasLiveContainer:
		return "one of its containers is up, so only its agent has stopped"
	case !m.AutoPowerCycled.IsZero() && !m.DownSince.After(m.AutoPowerCycled):
		return "it has not come back since its last automatic power cycle"
	case !m.AutoPowerCycled.IsZero() && f.Now.Sub(m.AutoPowerCycled) < RepeatAfter:
		return "it has had an automatic power cycle in the last 24 hours"
	default:
		return InstanceHold(m.Attempt.Instance.State, m.Policy)
	}
}

// InstanceHold says why an instance in some state is not power-cycled, and is "" if it may be.
func InstanceHold(state plugins.State, policy config.PowerCycling) string {
	switch {
	case state == plugins.StateStopped && !policy.WhenOff:
		return "somebody may have switched it off on purpose"
	case state == plugins.StateStopped, state == plugins.StateRunning, state == plugins.StateBooting:
		return ""
	default:
		return fmt.Sprintf("the cloud gives its state as %s", state)
	}
}

// tally counts some machines. One that is not attached counts as down at once, since
// the agents that a partition cuts off are not all shown down at the same moment.
type tally struct{ all, down int }

func (t *tally) add(m Machine) {
	if t.all++; !m.Attached {
		t.down++
	}
}

func (t tally) many() bool { return t.down > 1 && t.down*manyShare > t.all }

type counts struct {
	models map[domain.ModelUUID]tally
	// workers leaves out the controllers, which a partition may spare.
	workers tally
	// wentDown has a time for each machine that is not attached.
	wentDown []time.Time
	// liveHosts have a container whose agent is attached.
	liveHosts map[domain.MachineKey]bool
}

func count(fleet Fleet) counts {
	c := counts{models: map[domain.ModelUUID]tally{}, liveHosts: map[domain.MachineKey]bool{}}
	for _, m := range fleet.Machines {
		if m.Key.ID.IsContainer() && m.Attached {
			c.liveHosts[domain.MachineKey{Model: m.Key.Model, ID: m.Key.ID.Host()}] = true
		}
		if !counted(m) {
			continue
		}
		model := c.models[m.Key.Model]
		model.add(m)
		c.models[m.Key.Model] = model
		if m.Controller == nil {
			c.workers.add(m)
		}
		switch {
		case m.Down:
			c.wentDown = append(c.wentDown, m.DownSince)
		case !m.Attached:
			c.wentDown = append(c.wentDown, fleet.Now)
		}
	}
	return c
}

// tooMany names no count from another model, which the reader may have no right to see.
func (c counts) tooMany(m Machine) string {
	if model := c.models[m.Key.Model]; model.many() {
		return fmt.Sprintf("%d of the model's %d machines are down, which suggests a common cause", model.down, model.all)
	}
	if c.workers.many() || c.downTogether(m.DownSince) {
		return "many of the cluster's machines are down, which suggests a common cause"
	}
	return ""
}

func (c counts) downTogether(at time.Time) bool {
	together := 0
	for _, other := range c.wentDown {
		if other.Sub(at).Abs() <= togetherWithin {
			if together++; together > manyTogether {
				return true
			}
		}
	}
	return false
}
