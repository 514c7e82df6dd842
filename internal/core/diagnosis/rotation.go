package diagnosis

import (
	"fmt"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// rotation reports a replacement of the CA that is under way, and whoever one has left behind.
func (e Evidence) rotation() (findings []Finding) {
	if e.Rotation.UnderWay() {
		message := fmt.Sprintf("its rotation began %s ago, and the old CA is still in use", roughly(e.Now.Sub(e.Rotation.Began)))
		if awaited := e.Rotation.Awaited; len(awaited) > 0 {
			message += "; waiting for " + lists.Abridge(lists.Map(awaited, domain.NamedHolder.Name), ", ", 10)
		}
		findings = append(findings, Finding{Certificates, Warning, "the CA", message,
			`"muster rotate-ca" follows it; with --force it finishes without whoever is absent`})
	}
	for _, holder := range e.Rotation.Left {
		severity := Warning
		if holder.Started {
			severity = Problem
		}
		findings = append(findings, Finding{Certificates, severity, holder.Name(), "left behind by rotate-ca", holder.WayBack()})
	}
	return findings
}
