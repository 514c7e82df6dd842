package diagnosis

import "slices"

// Quick returns those of Diagnose's findings that need no call to a cloud or a plugin, and no
// comparison of the replicas. Of each listing it reads only the cloud's name, endpoint and abilities.
func Quick(e Evidence) []Finding {
	return slices.Concat(e.quorum(), e.controllers(), e.lag(), e.damage(), e.clocks(), e.disks(), e.certificates(),
		e.endpoints(), e.machines(), e.stoppedOperations(), e.applications(), e.strayContainers(), e.lostInstances(), e.nodes(), e.superseded())
}

// Costly returns which of some findings of Diagnose are not among Quick's.
func Costly(e Evidence, findings []Finding) map[Finding]bool {
	costly := make(map[Finding]bool, len(findings))
	for _, finding := range findings {
		costly[finding] = true
	}
	for _, finding := range Quick(e) {
		delete(costly, finding)
	}
	return costly
}

// OfModels returns those of Quick's findings that are about machines, operations and applications.
// It ignores all that the evidence says of the controllers.
func OfModels(e Evidence) []Finding {
	e = Evidence{Now: e.Now, Stale: e.Stale, Machines: e.Machines, Operations: e.Operations, Applications: e.Applications, Listings: e.Listings}
	return slices.Concat(e.machines(), e.stoppedOperations(), e.applications(), e.lostInstances())
}
