package maas

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestDoctorReportsANodeOfAnAttemptThatIsOver(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "failed-deployment")})
	s.bootstrap(t, "--bootstrap-constraints", "tags=juju")
	first := s.sim.Faults.HoldBefore(deploy)
	id := s.addMachine(t, "--constraints", "tags=compute")
	equal(t, "the first node", reached(t, first).Node, "broken")
	marked := s.sim.node(t, "broken")
	first.Resume()
	s.waitUntilStarted(t, id)
	s.sim.waitUntilReady(t, "broken")
	s.MustRun(t, "doctor")

	// This is what a release that was wrongly believed to be done leaves behind.
	must(t, s.sim.Operator.Deploy("broken", maassim.Tenant{User: maassim.DefaultUser, AgentName: marked.AgentName, Annotations: marked.Annotations}))
	says(t, s.MustFail(t, "doctor").Stdout, "broken is marked as this cluster's machine "+id)
	must(t, s.sim.Operator.Release("broken"))

	defer s.sim.Faults.EmptyListings().Remove()
	says(t, s.Run(t, "doctor").Stdout, "lists none of this cluster's instances")
}
