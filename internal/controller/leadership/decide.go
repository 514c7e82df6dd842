// Package leadership keeps at most one unit of each application believing that it leads.
//
// Who leads is stored, with an epoch. A unit that asks is told yes only by the raft
// leader, which remembers when it said so and moves the lead no sooner than [Promise]
// after that. docs/explanation/leadership.md has the whole argument.
package leadership

import (
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Vacant reports whether an application needs another leader: it has none, its leader
// has gone or is down, or its epoch has been closed.
func Vacant(lead store.Lead, closed bool, agents presence.Snapshot) bool {
	return closed || lead.Machine == "" || agents.Of(lead.Machine).Down()
}

// Successor returns the unit that is to take a vacant lead, which is "" for nobody, or
// false if the lead is to stay as it is. The candidates are in order of number.
func Successor(lead store.Lead, closed bool, candidates []store.LeadCandidate, agents presence.Snapshot) (domain.UnitName, bool) {
	var firstInError domain.UnitName
	for _, candidate := range candidates {
		switch {
		case candidate.Unit == lead.Leader, agents.Of(candidate.Machine) != presence.Attached:
		case !candidate.InError:
			return candidate.Unit, true
		case firstInError == "":
			firstInError = candidate.Unit
		}
	}
	// With nobody to take over, a leader that is only down keeps the lead for when it returns.
	gone := lead.Leader != "" && lead.Machine == ""
	return firstInError, firstInError != "" || gone || closed && lead.Leader != ""
}
