package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (e Evidence) replicas() []Finding {
	findings := slices.Concat(e.damage(), e.differences())
	if len(e.Comparison.Digests) < 2 {
		return findings
	}
	return orOK(findings, Replicas, "%d controllers have the same database rows at log entry %d", len(e.Comparison.Digests), e.Comparison.Index)
}

// damage finds what the controllers have said of their own files.
func (e Evidence) damage() (findings []Finding) {
	for _, machine := range e.Controllers.Machines {
		damage := machine.Controller.Damage
		if damage == nil {
			continue
		}
		finding := Finding{Replicas, Warning, machineName(machine.Key.ID), damage.String(),
			fmt.Sprintf("check that machine's disk and memory, then delete %s on it", damage.Folder)}
		switch {
		case damage.Outcome != domain.DamageStopped:
		case e.Stale:
			finding.Severity = Problem
			finding.NextStep = `it rejoins by itself once the others have a majority; if they cannot, run "musterd recover" on one that is intact`
		default:
			finding.Severity = Problem
			finding.NextStep = fmt.Sprintf(`it has been damaged too often to rejoin; run "muster remove-machine -m controller %s" and then "muster enable-ha"`, machine.Key.ID)
		}
		findings = append(findings, finding)
	}
	return findings
}

// differences finds the replicas whose rows were not the same just now.
func (e Evidence) differences() []Finding {
	if e.ComparisonFault != "" {
		return []Finding{{Replicas, Warning, "", "the controllers' database rows could not be compared: " + e.ComparisonFault, "run doctor again"}}
	}
	groups, voters := e.Comparison.Groups(), e.Controllers.Membership.Voters()
	if len(groups) < 2 {
		return nil
	}
	if _, agreed := e.Comparison.Majority(voters); !agreed {
		sides := lists.Map(groups, e.memberNames)
		return []Finding{{Replicas, Problem, "",
			fmt.Sprintf("the controllers' database rows differ at log entry %d (%s), and no majority of the voters agree; no instance is released meanwhile", e.Comparison.Index, strings.Join(sides, " against ")),
			`bring back the controllers that are down, so that a majority can decide; otherwise see "Replicas differ" in the runbook`}}
	}
	var findings []Finding
	for _, member := range slices.Concat(groups...) {
		if e.Comparison.Outvoted(member, voters) {
			findings = append(findings, Finding{Replicas, Problem, e.memberName(member),
				fmt.Sprintf("its database rows at log entry %d differ from those of a majority of the voters", e.Comparison.Index),
				"it stops, and rejoins by itself with a new copy of the data; check that machine's disk and memory"})
		}
	}
	return findings
}

func (e Evidence) memberName(member domain.MemberID) string {
	if machine, found := e.Controllers.ByMember(member); found {
		return machineName(machine.Key.ID)
	}
	return "member " + string(member)
}

func (e Evidence) memberNames(members []domain.MemberID) string {
	names := lists.Map(members, e.memberName)
	slices.Sort(names)
	return strings.Join(names, " and ")
}

// Damaged is the finding when only a damaged controller answers. Its notice says what to do.
func Damaged(notice string) Finding {
	return Finding{Replicas, Problem, "", notice, `see "A controller's state is damaged" in the runbook`}
}
