package authoritycmd

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
)

// namedInProgress bounds a line of progress. --status names everyone.
const namedInProgress = 8

type holder = *musterv1.CertificateHolder

func underWay(r *musterv1.GetRotationResponse) bool {
	return r.GetPhase() == musterv1.RotationPhase_ROTATION_PHASE_TRUSTING || r.GetPhase() == musterv1.RotationPhase_ROTATION_PHASE_SWITCHING
}

func isUser(h holder) bool { return h.GetUser() != "" }

func name(h holder) string {
	if isUser(h) {
		return "user " + h.GetUser()
	}
	var notes []string
	if h.GetController() {
		notes = append(notes, "a controller")
	}
	if h.GetDown() {
		notes = append(notes, "down")
	} else if h.GetPending() {
		notes = append(notes, "being provisioned")
	}
	text := fmt.Sprintf("machine %s of model %s", h.GetMachine(), h.GetModel())
	if len(notes) > 0 {
		text += " (" + strings.Join(notes, ", ") + ")"
	}
	return text
}

func names(holders []holder, limit int) string {
	return lists.Abridge(lists.Map(holders, name), ", ", limit)
}

func step(r *musterv1.GetRotationResponse) string {
	if r.GetPhase() == musterv1.RotationPhase_ROTATION_PHASE_TRUSTING {
		return "step 1 of 2, machines and users take the new CA"
	}
	return "step 2 of 2, the controllers switch to the new CA"
}

// waiting is a line of progress. Those who will not come by themselves in a moment are named first.
func waiting(r *musterv1.GetRotationResponse) string {
	if len(r.GetAwaited()) == 0 {
		return step(r)
	}
	absent := func(h holder) bool { return h.GetDown() || h.GetPending() || isUser(h) }
	ordered := slices.Concat(lists.Filter(r.GetAwaited(), absent), lists.Filter(r.GetAwaited(), func(h holder) bool { return !absent(h) }))
	return step(r) + ": waiting for " + names(ordered, namedInProgress)
}

// describe says how far a rotation has come, with a line for each machine or user that it waits for or has left behind.
func describe(r *musterv1.GetRotationResponse) (lines []string) {
	switch {
	case underWay(r):
		lines = append(lines, fmt.Sprintf("A rotation has been under way since %s: %s.", r.GetBegan().AsTime().Format(time.RFC3339), step(r)))
	case r.GetEnded() != nil:
		lines = append(lines, fmt.Sprintf("The CA and the token key were replaced at %s, and the old ones are refused.", r.GetEnded().AsTime().Format(time.RFC3339)))
	default:
		lines = append(lines, "The CA has never been replaced.")
	}
	for _, h := range r.GetAwaited() {
		line := "Waiting for " + name(h)
		if isUser(h) {
			line += ", whose client moves at its next command"
		} else if r.GetForced() && h.GetController() && h.GetDown() {
			line += ", unless a majority of the voters can do without it"
		}
		lines = append(lines, line)
	}
	for _, h := range r.GetLeftBehind() {
		lines = append(lines, fmt.Sprintf("Left behind: %s. To let it back in: %s.", name(h), h.GetWayBack()))
	}
	return lines
}

// describePlan says what an admin must know before a rotation begins.
func describePlan(plan *musterv1.RotateCAResponse, force bool) []string {
	users := lists.Filter(plan.GetMoving(), isUser)
	lines := []string{
		fmt.Sprintf("These get certificates of the new CA, for the keys that they have now: every machine (%d), and %s.",
			len(plan.GetMoving())-len(users), names(users, len(users))),
		"If one of those keys is in the wrong hands, stop, and first run remove-machine, remove-user or reset-user.",
	}
	add := func(holders []holder, format string) {
		if len(holders) > 0 {
			lines = append(lines, fmt.Sprintf(format, names(holders, len(holders))))
		}
	}
	absent := lists.Filter(plan.GetMoving(), func(h holder) bool { return h.GetDown() || h.GetPending() })
	if force {
		add(absent, "These will be left behind, unless they connect first: %s.")
		if len(users) > 1 {
			lines = append(lines, "So will the other users. To give them time, begin without --force.")
		}
	} else {
		add(absent, "The rotation will wait for: %s.")
	}
	add(lists.Filter(absent, holder.GetController), "Whoever has the disk of %s can use it to read the new CA's key. If it was stolen, remove the machine first.")
	add(plan.GetLeftBehind(), "These cannot move, and are left behind from the start: %s.")
	if invited := plan.GetInvitedUsers(); len(invited) > 0 {
		lines = append(lines, fmt.Sprintf(`The unspent tokens of these users stop working, and "muster reset-user" makes others: %s.`, strings.Join(invited, ", ")))
	}
	return lines
}
