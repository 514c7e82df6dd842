package peergrouper

import "fmt"

// nextReplacement decides about standing in for unreachable controllers. There
// is at most one stand-in for each, and a stand-in never gets one, so neither a
// flapping member nor an empty cloud can pile machines up.
func nextReplacement(v View) (Step, bool) {
	after := v.Cluster.Settings().ReplaceAfter
	for _, machine := range v.Machines {
		if !machine.WantsRole() {
			continue
		}
		id, health := machine.Key.ID, v.Health[machine.Member()]
		if !v.StandsIn(machine) {
			mayReplace := after > 0 && !v.NoSpares && v.Replaceable(machine)
			overdue := !health.Reachable && health.Silence >= max(after, v.lostAfter())
			if mayReplace && overdue {
				return Step{Action: OrderReplacement, Machine: id, Reason: fmt.Sprintf("machine %s has been unreachable for %s", id, after)}, true
			}
			continue
		}
		original, _ := v.ByID(machine.Controller.Replaces)
		switch was := v.Health[original.Member()]; {
		case was.CaughtUp:
			return Step{Action: CancelReplacement, Machine: id, Reason: fmt.Sprintf("machine %s is back", original.Key.ID)}, true
		case original.InMaintenance():
			return Step{Action: CancelReplacement, Machine: id, Reason: fmt.Sprintf("machine %s is in maintenance", original.Key.ID)}, true
		case health.CaughtUp && !was.Reachable && was.Silence >= v.lostAfter():
			return Step{Action: CompleteReplacement, Machine: id, Reason: fmt.Sprintf("machine %s takes over from %s", id, original.Key.ID)}, true
		}
	}
	return Step{}, false
}
