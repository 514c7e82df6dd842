package diagnosis

import (
	"cmp"
	"fmt"

	"github.com/muster-ha/muster/internal/core/domain"
)

// nodes reports quarantines. They are warnings, since muster works around a bad node.
func (e Evidence) nodes() (findings []Finding) {
	for _, node := range e.FlaggedNodes {
		name, reason := node.DisplayName(), cmp.Or(node.Quarantine.Reason, "no reason was given")
		argument := domain.Argument(name, "NODE")
		finding := Finding{
			Check: Nodes, Severity: Warning, Subject: "node " + name, Message: "quarantined: " + reason,
			NextStep: fmt.Sprintf(`repair it, then run "muster unquarantine %s"`, argument),
		}
		if node.Quarantine.Withheld {
			finding.Message = "not quarantined, because muster quarantines no more than a tenth of the nodes by itself: " + reason
			finding.NextStep = fmt.Sprintf(`run "muster quarantine %s", or if the node is sound, "muster unquarantine %[1]s"`, argument)
		}
		findings = append(findings, finding)
	}
	return findings
}
