package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// StrayContainer is a container whose agent calls, though a recovery or a restore has lost its record.
type StrayContainer struct {
	// Model is the model's name, or its UUID if it is not on record either.
	Model   string           `json:"model"`
	ID      domain.MachineID `json:"id"`
	Address string           `json:"address"`
}

// strayContainers names each once, however many controllers it has called.
func (e Evidence) strayContainers() (findings []Finding) {
	var strays []StrayContainer
	for _, report := range e.SelfReports {
		strays = append(strays, report.StrayContainers...)
	}
	slices.SortFunc(strays, func(a, b StrayContainer) int {
		return cmp.Or(cmp.Compare(a.Model, b.Model), a.ID.Compare(b.ID), cmp.Compare(a.Address, b.Address))
	})
	for _, stray := range slices.Compact(strays) {
		findings = append(findings, Finding{Instances, Problem, fmt.Sprintf("container %s of model %s", stray.ID, stray.Model),
			fmt.Sprintf("unknown: its agent calls from %s, but a recovery or a restore has lost its record; it is left running", stray.Address),
			fmt.Sprintf("if nothing needs it, delete it from LXD on machine %s; otherwise stop its musterd", stray.ID.Host())})
	}
	return findings
}
