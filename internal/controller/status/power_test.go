package status

import (
	"testing"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestAMachineIsShownOffUnlessItsAgentIsAttached(t *testing.T) {
	stopped := machine(started, attempt(domain.Joined, plugins.StateStopped))
	if instance := view(presence.Absent).Machine(stopped).GetInstance(); !instance.GetPoweredOff() || instance.GetMessage() != "powered off" {
		t.Errorf("with its agent down, got %v; want it powered off", instance)
	}
	if instance := view(presence.Attached).Machine(stopped).GetInstance(); instance.GetPoweredOff() {
		t.Errorf("with its agent attached, got %v; want it not powered off", instance)
	}
}
