package api

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/store/storetest"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestAMachineThatWaitsForUnitsIsStillShownAsKept(t *testing.T) {
	cluster := storetest.New(t)
	cluster.Deploy(1)
	storetest.Must(cluster, store.RemoveUnits{Model: storetest.Model, Units: []domain.UnitName{"web/0"}})
	storetest.Must(cluster, store.RemoveMachines{Model: storetest.Model, IDs: []domain.MachineID{"1"}, KeepInstance: true})
	storetest.Must(cluster, store.Destroy{})
	cluster.FailHook("web/0")
	remaining := storetest.Read(cluster, readLeftovers).GetRemaining()
	remnant := remaining[len(remaining)-1]
	if text := remnant.GetMessage(); !remnant.GetKeep() || !strings.Contains(text, `"stop" failed`) || !strings.Contains(text, "destroy-controller --force") {
		t.Errorf("machine 1 is %v", remnant)
	}
}
