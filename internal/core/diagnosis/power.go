package diagnosis

import (
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// down judges a machine whose agent is down.
func (e Evidence) down(m Machine) (message, step string) {
	message, remove := "its agent is down", m.command("remove-machine")
	if m.Attempt.PoweredOff() {
		message = "it is powered off"
	}
	switch {
	case m.Key.ID.IsContainer() && m.Attempt.PoweredOff():
		return message, fmt.Sprintf(`run "lxc start %s" on machine %s (with Incus, "incus start"), or run %s`,
			domain.Argument(m.Attempt.NodeName(), "CONTAINER"), m.Key.ID.Host(), remove)
	case !e.switchesPower(m.Attempt):
		return message, "check its power and network, or run " + remove
	case m.AutoPowerCycle != "":
		message += "; " + m.AutoPowerCycle
	}
	if m.Attempt.PoweredOff() {
		return message, fmt.Sprintf("run %s to switch it on, or %s", m.command("power-cycle"), remove)
	}
	return message, fmt.Sprintf("check its power and network; if it has hung, run %s; or run %s", m.command("power-cycle"), remove)
}

// checkController is the first thing to do about a controller that does not answer.
func (e Evidence) checkController(controller domain.Controller) string {
	const check = "check its power, network and disk"
	i := slices.IndexFunc(e.Machines, func(m Machine) bool { return m.Key == controller.Key })
	// Without quorum, no operation can be recorded.
	if e.Stale || i < 0 || !e.switchesPower(controller.Attempt) {
		return check
	}
	m := e.Machines[i]
	step := fmt.Sprintf("%s; if it has hung, run %s", check, m.command("power-cycle"))
	if m.Attempt.PoweredOff() {
		step = "it is powered off: run " + m.command("power-cycle")
	}
	if m.AutoPowerCycle != "" {
		step += " (" + m.AutoPowerCycle + ")"
	}
	return step
}

func (e Evidence) switchesPower(of domain.Attempt) bool {
	return !of.Machine.ID.IsContainer() && !of.Lost &&
		slices.ContainsFunc(e.Listings, func(l Listing) bool { return l.Cloud == of.Cloud && l.SwitchesPower })
}
