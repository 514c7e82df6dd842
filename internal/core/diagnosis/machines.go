package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// releaseTimeout is how long a release may take before it is a problem. It allows for a disk to be erased.
const releaseTimeout = 6 * time.Hour

func (m Machine) name() string {
	if m.Model == domain.ControllerModelName {
		return machineName(m.Key.ID)
	}
	return fmt.Sprintf("%s of model %s", machineName(m.Key.ID), m.Model)
}

// command quotes a command line that acts on the machine.
func (m Machine) command(verb string) string {
	return fmt.Sprintf(`"muster %s -m %s %s"`, verb, m.Model, m.Key.ID)
}

// lost reports whether the cloud has lost the instance of a machine that is in use.
func (m Machine) lost() bool { return m.Attempt.Lost && m.Started() && m.Life == domain.Alive }

// hasRunningInstance reports whether a machine is in use, on an instance that is not lost.
func (m Machine) hasRunningInstance() bool {
	return m.Attempt.Phase == domain.Joined && !m.Attempt.Lost && m.Life == domain.Alive
}

func (e Evidence) machines() []Finding {
	findings := e.duplicates()
	for _, m := range e.Machines {
		if severity, message, step := e.judge(m); severity != OK {
			findings = append(findings, Finding{Machines, severity, m.name(), message, step})
		}
	}
	if e.Stale {
		// Only a leader knows which agents are down.
		return findings
	}
	return orOK(findings, Machines, "%d checked; none is stuck or down", len(e.Machines))
}

func (e Evidence) judge(m Machine) (severity Severity, message, step string) {
	age, remove := e.Now.Sub(m.Since), m.command("remove-machine")
	retryOrRemove := fmt.Sprintf("run %s or %s", m.command("retry-provisioning"), remove)
	if m.Adopted != "" {
		retryOrRemove = fmt.Sprintf(`run "muster adopt-machine -m %s %s" or %s`, m.Model, domain.Argument(m.Adopted, "INSTANCE"), remove)
	}
	switch {
	case m.Held:
		hold := domain.ExplainHold(m.Model, m.Machine, m.Attempt)
		return Problem, "held since a restore or a recovery: " + hold.Reason, hold.Remedy
	case m.Life == domain.Dead && age > releaseTimeout:
		return Problem, fmt.Sprintf("not released after %s: %s", roughly(age), cmp.Or(m.Attempt.Note, "the cloud gives no reason")), "check the instance in the cloud; muster keeps trying to release it"
	case m.Life == domain.Dead && m.Attempt.Note != "":
		return Warning, "being released: " + m.Attempt.Note, "wait; muster keeps asking the cloud"
	case m.Life == domain.Dying:
		return Warning, "being removed", "if that does not finish, " + m.command("show-machine") + " says why"
	case m.Life != domain.Alive || m.lost():
		return OK, "", ""
	case m.Started() && m.Attempt.Instance.State == plugins.StateFailed:
		return Problem, fmt.Sprintf("the cloud says that %s has failed: %s", m.Attempt.NodeName(), m.Attempt.Instance.Message),
			"the instance still belongs to this machine; fix it in the cloud, or run " + remove
	case m.Down && !e.Controllers.Membership.Has(m.Member()):
		message, step = e.down(m)
		return Problem, message, step
	case m.Started() || m.Obstacle == nil:
		return OK, "", ""
	case m.Halted:
		return Problem, "provisioning has failed: " + m.Obstacle.Message, "fix the cause, then " + retryOrRemove
	case m.Obstacle.Kind == domain.FailureKind(plugins.Unauthorised):
		return Problem, m.Obstacle.Message, `run "muster update-credential"`
	case m.Obstacle.Kind == domain.Paused:
		return Problem, m.Obstacle.Message, "fix the cause, then " + retryOrRemove
	case m.Reprovisioning.SameNode() != "" && m.Claim == "":
		return Problem, fmt.Sprintf("wiped, and waiting to take %s again: %s", m.Reprovisioning.From.Name, m.Obstacle.Message),
			"free that node, or run " + m.command("reprovision-machine --new-node")
	case age > m.Patience:
		return Problem, fmt.Sprintf("not provisioned after %s: %s", roughly(age), m.Obstacle.Message), "free a matching node or fix the cloud, or " + retryOrRemove
	default:
		return Warning, "waiting: " + m.Obstacle.Message, "muster keeps trying; to give up, run " + remove
	}
}

func (e Evidence) superseded() []Finding {
	own, known := e.Controllers.Cluster.Generation, e.Superseded
	// After a failed restore each controller carries on in its own time, and until then it refuses changes.
	for _, report := range e.SelfReports {
		if known.Generation <= own {
			known = report.Superseded
		}
	}
	if known.Generation <= own {
		return nil
	}
	return []Finding{{Fencing, Problem, "", known.Explain(own), known.Remedy()}}
}

func (e Evidence) fencing() []Finding {
	if slices.ContainsFunc(e.Listings, func(l Listing) bool { return l.Fault != "" }) {
		return e.superseded()
	}
	return orOK(e.superseded(), Fencing, "generation %d is the newest in the cloud", e.Controllers.Cluster.Generation)
}
