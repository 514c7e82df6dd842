package describe

import (
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/quarantine"
)

// quarantineOf ends a removal's line with what becomes of a down machine's node. verb is such as "will remove".
func quarantineOf(verb string, removal *musterv1.Removal) string {
	node := removal.GetDownNode()
	switch {
	case node == "":
		return ""
	case removal.GetQuarantineWithheld():
		return "; it is down, but " + quarantine.Outcome(node, true)
	case strings.HasPrefix(verb, "will "):
		return "; it is down, so " + node + " will be quarantined"
	default:
		return "; it is down, so " + quarantine.Outcome(node, false)
	}
}

// Quarantines returns a line for each down machine among some removals, which says what becomes of its node.
func Quarantines(removals []*musterv1.Removal, dryRun bool) (lines []string) {
	verb := "removing"
	if dryRun {
		verb = "will remove"
	}
	for _, removal := range removals {
		if fate := quarantineOf(verb, removal); fate != "" {
			lines = append(lines, Machine(removal.GetMachine())+strings.TrimPrefix(fate, "; it"))
		}
	}
	return lines
}
