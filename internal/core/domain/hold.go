package domain

import (
	"cmp"
	"fmt"
)

// Hold tells people about a machine that a restore or a recovery has held.
type Hold struct {
	// Reason is what the records may have missed.
	Reason string
	// Remedy is how the wait ends.
	Remedy string
}

// ExplainHold describes the hold on a machine of the named model. attempt is
// its current one, or the one that a dead machine is waiting on, and may be zero.
func ExplainHold(model string, machine Machine, attempt Attempt) Hold {
	command := func(verb string) string { return fmt.Sprintf(`"muster %s -m %s %s"`, verb, model, machine.Key.ID) }
	remove, node := command("remove-machine"), attempt.NodeName()
	const waits = "it goes on when its agent reports in; otherwise run "
	retryOrRemove := waits + command("retry-provisioning") + " or " + remove
	removeAndKeep := fmt.Sprintf("run %s, which leaves %s running", remove, cmp.Or(node, "its instance"))
	const wipes = ", either of which wipes that node"
	switch {
	case attempt.Lost && machine.Life != Alive:
		// The node may be another machine's by now.
		return Hold{"it was being removed, and no longer has " + cmp.Or(node, "an instance"), "run " + remove + ", which wipes nothing"}
	case attempt.Lost && machine.Adopted == "":
		return Hold{"it no longer has " + cmp.Or(node, "an instance") + ", and may have started on a node that is not on record", retryOrRemove}
	case machine.Life != Alive && attempt.Phase == Releasing:
		return Hold{"its node was being released", fmt.Sprintf("run %s to finish releasing %s", remove, cmp.Or(node, "it"))}
	case machine.Life != Alive && (machine.KeepInstance || machine.Adopted != ""):
		return Hold{"it was being removed", removeAndKeep}
	case machine.Life != Alive:
		return Hold{
			"it was being removed, and a later --keep-instance may have been lost",
			fmt.Sprintf("run %s to wipe %s, or add --keep-instance to leave it running", remove, cmp.Or(node, "any instance that it has")),
		}
	case machine.Adopted != "":
		return Hold{"it was being adopted", fmt.Sprintf(waits+`"muster adopt-machine -m %s %s" or %s`, model, Argument(machine.Adopted, "INSTANCE"), remove)}
	case machine.KeepInstance:
		return Hold{"it has been removed since, with --keep-instance", removeAndKeep}
	case attempt.Phase == Failed:
		return Hold{"it had failed on " + node + ", and may have been retried", retryOrRemove + wipes}
	case attempt.Claim == "" && machine.Reprovisioning != nil:
		return Hold{"it was being reprovisioned, and may have started since", retryOrRemove + ", either of which finishes wiping its old instance"}
	case attempt.Claim == "":
		return Hold{"it may have started on a node that is not on record", retryOrRemove}
	default:
		return Hold{"it may have started on " + cmp.Or(node, "a node that is not on record"), retryOrRemove + wipes}
	}
}
