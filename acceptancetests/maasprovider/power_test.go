package maasprovider

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
)

func TestPowerIsNotCutWhereItCouldNotBeRestoredSafely(t *testing.T) {
	for want, spoil := range map[string]func(*maassim.Operator) error{
		"locked in MAAS": func(o *maassim.Operator) error { return o.SetLocked("metal", true) },
		// To switch on an Allocated node is to deploy it.
		"is Allocated in MAAS": func(o *maassim.Operator) error { return o.SetStatus("metal", maassim.Allocated) },
	} {
		s := newSite(t, maassim.Config{})
		a := s.running(inZone("zone1"))
		must(t, spoil(s.Operator))
		_, err := s.provider.PowerOff(t.Context(), a.id, a.Mark)
		fails(t, err, plugins.Invalid, want)
		_, err = s.provider.PowerOn(t.Context(), a.id, a.Mark)
		fails(t, err, plugins.Invalid, want)
	}
}

func TestAnAdminsKeyLeavesThePowerOfTheNextTenantAlone(t *testing.T) {
	s := newSite(t, maassim.Config{Admin: true})
	a := s.running(inZone("zone1"))
	a.finish()
	must(t, s.Operator.Deploy("metal", maassim.Tenant{User: maassim.OtherUser}))
	_, err := s.provider.PowerOff(t.Context(), a.id, a.Mark)
	fails(t, err, plugins.NotFound, "no longer allocated")
}

func TestAPowerFaultIsReportedAndTheCallMayBeRepeated(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "3.7.3"})
	a := s.running(inZone("zone1"))
	fault := s.Faults.Inject(maassim.Fault{Match: maassim.Match{Op: "power_off"}, Fail: maassim.PowerFault})
	_, err := s.provider.PowerOff(t.Context(), a.id, a.Mark)
	fails(t, err, plugins.Transient, "switching off metal")
	s.await(plugins.StateRunning)

	fault.Remove()
	progress, err := s.provider.PowerOff(t.Context(), a.id, a.Mark)
	must(t, err)
	equal(t, "done", progress.Done, true)
	says(t, s.await(plugins.StateStopped).Message, "powered off")
}
