package roller

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store/storetest"
	"github.com/muster-ha/muster/internal/core/domain"
)

const threeControllers = "0@controller 1@controller 2@controller"

func TestAControllerThatIsDownIsBroughtBackBeforeTheOthersTakeTurns(t *testing.T) {
	for _, kind := range []domain.OperationKind{domain.PowerCycleOperation, domain.ReprovisionOperation} {
		v := rebootOf(domain.Pace{Batch: 1}, threeControllers)
		nextIs := func(when string, want ...domain.TaskID) {
			t.Helper()
			if got := NextBatch(v); !slices.Equal(got, want) {
				t.Fatalf("%s: %s, the next tasks are %v; want %v", kind, when, got, want)
			}
		}
		v.Kind, v.Cluster.Unreachable = kind, []domain.MemberID{"m2"}
		nextIs("at first", 2)
		play(t, v, 1, "would cost quorum")
		nextIs("while another waits for it", 2)
		v.Tasks[1].Progress.Step = domain.StepAct
		nextIs("while another is going down")
	}
}

func TestAMissedPingDoesNotExcuseAControllerThatQuorumRestsOn(t *testing.T) {
	v := rebootOf(domain.Pace{Batch: 1}, threeControllers)
	v.Kind, v.Cluster.Unreachable = domain.ReprovisionOperation, []domain.MemberID{"m1", "m2"}
	play(t, v, 1, "would cost quorum")
	v.Cluster.Unreachable, v.Tasks[1].Replaces = []domain.MemberID{"m1"}, "old"
	play(t, v, 1, "completed")
}

func TestTheOnlyVoterIsNotDrainedForAWipeWhileNoneCouldSucceedIt(t *testing.T) {
	v := rebootOf(domain.Pace{Batch: 1}, "0@controller 1@controller")
	v.Kind, v.Scripts.Before = domain.ReprovisionOperation, "drain"
	v.Cluster.Membership.Members[1].Voter, v.Cluster.CaughtUp["m1"] = false, false
	play(t, v, 0, "running wait turn= waiting, as it is the only voter")
	v.Cluster.CaughtUp["m1"] = true
	play(t, v, 0, "running before")
}

// giveUnit puts a unit that owes no hook on a machine. Changes to the result show in the view.
func giveUnit(v View, id domain.MachineID) *domain.Unit {
	machine := v.Machines[id]
	machine.Units = []domain.UnitContext{{Unit: domain.Unit{
		Key: domain.UnitKey{Name: "web/0"}, Life: domain.Alive, Workload: &domain.WorkloadStatus{State: domain.WorkloadActive},
	}}}
	v.Machines[id] = machine
	return &machine.Units[0].Unit
}

func TestAHostRebootsOnceItsContainersHooksAreOverAndSaysWhyItCannot(t *testing.T) {
	v := rebootOf(domain.Pace{Batch: 1}, "1 1/lxd/0")
	v.Tasks = v.Tasks[:1]
	unit := giveUnit(v, "1/lxd/0")
	unit.Running = &domain.RunningHook{}
	play(t, v, 0, "running wait turn= waiting for unit web/0, in one of its containers")
	unit.Running = nil
	play(t, v, 0, "running act")
	v.Tasks[0].Progress.RebootFailure = "inhibited"
	play(t, v, 0, "last failed with: inhibited")
}

func TestAReinstallationWaitsForTheUnitsOfEveryContainer(t *testing.T) {
	v := rebootOf(domain.Pace{Batch: 1}, "1 1/lxd/0")
	v.Kind, v.Tasks = domain.ReprovisionOperation, v.Tasks[:1]
	v.Tasks[0].Replaces = "old"
	giveUnit(v, "1/lxd/0")
	container := v.Machines["1/lxd/0"]
	container.Presence = presence.Absent
	v.Machines["1/lxd/0"] = container
	play(t, v, 0, "waiting for its container 1/lxd/0")
}

func TestAReinstalledUnitIsNotExcusedByAnEarlierErrorOrByHavingNoStatusYet(t *testing.T) {
	f := newFixture(t, 1)
	name := storetest.Web.Name.Unit(0)
	silent := f.Unit(name)
	silent.Unit.Workload = nil
	f.FailHook(name)
	for kind, excused := range map[domain.OperationKind]bool{domain.RebootOperation: true, domain.ReprovisionOperation: false} {
		var d decision
		d.Kind = kind
		if _, fault := d.unitWait(f.Unit(name), "first", inError); (fault == "") != excused {
			t.Errorf("after a %s, a unit that is in error again gives %q", kind, fault)
		}
	}
	v := rebootOf(domain.Pace{Batch: 1}, "1")
	giveUnit(v, "1")
	v.Kind = domain.ReprovisionOperation
	d := decision{View: v, machine: v.Machines["1"]}
	if why, _ := d.unitWait(silent, "first", d.unwellUnits()[name]); !strings.Contains(why, "yet to set a status") {
		t.Errorf("a unit that was active, and has set no status, gives %q", why)
	}
}
