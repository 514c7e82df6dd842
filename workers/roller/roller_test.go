package roller

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/store/storetest"
	"github.com/muster-ha/muster/internal/core/domain"
)

var bothScripts = domain.Scripts{Before: "drain", Check: "check"}

func TestAChangeOfLeaderAtAnyPassRepeatsNothing(t *testing.T) {
	for lost := range 22 {
		f, reboots := newFixture(t, 2), 0
		id := f.start(request(domain.RebootOperation, bothScripts, "1", "2"))
		for pass := range 35 {
			if pass == lost {
				f.elect()
			}
			f.pass()
			for number := 1; number <= 2; number++ {
				if f.ordered(number) {
					reboots++
					f.boot(number, f.machine(number).Boot()+"x")
					f.startUnit(number, domain.WorkloadActive)
				}
			}
		}
		f.tasksAre(id, "completed", "completed")
		if f.hasRun("drain1 check1 drain2 check2"); reboots != 2 {
			t.Fatalf("with the leader lost at pass %d there were %d reboots", lost, reboots)
		}
	}
}

func TestAUnitMustBeAsWellAfterTheBootAsBefore(t *testing.T) {
	f := newFixture(t, 3)
	f.startUnit(1, domain.WorkloadBlocked)
	id := f.start(request(domain.RebootOperation, domain.Scripts{}, "1", "2", "3"))
	f.settle()
	f.boot(1, "second")
	f.settle()
	f.tasksAre(id, "waiting for unit web/0 to start", "pending")
	f.startUnit(1, domain.WorkloadBlocked)
	f.settle()
	f.boot(2, "second")
	f.startUnit(2, domain.WorkloadBlocked)
	f.after(faultGrace - time.Second)
	f.tasksAre(id, "completed", "running: unit web/1 is blocked", "pending")
	f.after(time.Second)
	f.tasksAre(id, "completed", "failed: unit web/1 is blocked", "pending")

	f.startUnit(2, domain.WorkloadActive)
	storetest.Must(f.Cluster, store.ResumeOperation{Model: storetest.Model, Operation: id})
	f.settle()
	if f.tasksAre(id, "completed", "completed", "running"); f.ordered(2) || !f.ordered(3) {
		t.Fatal("only the last machine should have an order")
	}
}

func TestACheckIsTriedAgainUntilItsTimeIsUp(t *testing.T) {
	f := newFixture(t, 2)
	command := request(domain.ExecOperation, domain.Scripts{Command: "run", Check: "check"}, "1", "2")
	command.Pace.CheckTimeout, f.failing["check1"], f.failing["check2"] = 10*time.Second, true, true
	id := f.start(command)
	f.settle()
	f.failing["check1"] = false
	f.after(checkInterval)
	f.after(10 * time.Second)
	f.tasksAre(id, "completed", "failed: the --check command exited with 1")
	f.hasRun("run1 check1 check1 run2 check2 check2")
}

func TestACommandWhoseResultIsLostIsNotRunAgain(t *testing.T) {
	f := newFixture(t, 2)
	id := f.start(request(domain.ExecOperation, domain.Scripts{Command: "run"}, "1", "2"))
	for len(f.ran) == 0 {
		f.pass()
	}
	f.elect()
	for _, answer := range f.answers {
		answer.Outcome = musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN
	}
	f.settle()
	f.tasksAre(id, "failed: the command may or may not have run", "pending")
	f.hasRun("run1")
}

func TestTheOrderToRebootEndsWithItsTask(t *testing.T) {
	for want, end := range map[string]func(*fixture, domain.OperationID){
		`failed: timed out after 1h0m0s at step "reboot"`: func(f *fixture, _ domain.OperationID) { f.clock.Advance(time.Hour) },
		"aborted": func(f *fixture, id domain.OperationID) {
			storetest.Must(f.Cluster, store.CancelTasks{Model: storetest.Model, Operation: id})
		},
		"failed: the controllers were restored or recovered": func(f *fixture, id domain.OperationID) {
			storetest.Must(f.Cluster, store.StartGeneration{Generation: 2, Member: "m1", Recovery: &store.Recovery{Claim: "0"}})
			refuses(f, store.ResumeOperation{Model: storetest.Model, Operation: id}, "restored or recovered")
		},
	} {
		f := newFixture(t, 2)
		id := f.start(request(domain.RebootOperation, domain.Scripts{}, "1", "2"))
		if f.settle(); !f.ordered(1) {
			t.Fatal("there is no order")
		}
		end(f, id)
		f.settle()
		if f.tasksAre(id, want); f.machine(1).Activity != nil || f.machine(2).Activity != nil {
			t.Fatalf("%s: a machine still has its task", want)
		}
	}
}

func TestMachinesThatAreDownOrRemoved(t *testing.T) {
	f := newFixture(t, 3)
	id := f.start(request(domain.ExecOperation, domain.Scripts{Command: "run"}, "1", "2", "3"))
	f.Agents["1"] = presence.Absent
	storetest.Must(f.Cluster, store.RemoveMachines{Model: storetest.Model, IDs: []domain.MachineID{"2"}, Force: true})
	f.settle()
	f.tasksAre(id, "failed: the machine is down", "cancelled: the machine was removed", "pending")
	storetest.Must(f.Cluster, store.ResumeOperation{Model: storetest.Model, Operation: id, SkipFailed: true})
	f.settle()
	f.tasksAre(id, "cancelled: the machine is down; skipped", "cancelled", "completed")
	f.hasRun("run3")
}

func TestANewOperationTakesOverFromAStoppedOne(t *testing.T) {
	f := newFixture(t, 2)
	f.failing["drain1"] = true
	first := f.start(request(domain.RebootOperation, bothScripts, "1", "2"))
	f.settle()
	mending := f.start(request(domain.ExecOperation, domain.Scripts{Command: "mend"}, "1"))
	refuses(f, store.ResumeOperation{Model: storetest.Model, Operation: first}, "has yet to finish with machine 1")
	f.settle()
	f.tasksAre(mending, "completed")
	f.start(request(domain.RebootOperation, domain.Scripts{}, "1", "2"))
	f.tasksAre(first, "took over", "took over")
	refuses(f, store.ResumeOperation{Model: storetest.Model, Operation: first}, "took over")
}
