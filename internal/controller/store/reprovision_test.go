package store

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func reprovisionOf(ids ...domain.MachineID) StartRolling {
	return StartRolling{Model: fixtureModel, Kind: domain.ReprovisionOperation, Machines: ids, Pace: domain.Pace{Batch: 1, Timeout: time.Hour}}
}

func (f *fixture) firstTaskOf(operation domain.OperationID) domain.Task {
	f.Helper()
	return read(f, func(r Reader) ([]domain.Task, error) { return r.Tasks(fixtureModel, operation) })[0]
}

// takeToWipe does what the leader does to bring an operation's first task to its own step.
func (f *fixture) takeToWipe(operation domain.OperationID) domain.Task {
	f.Helper()
	must(f, BeginTasks{Model: fixtureModel, Operation: operation, Tasks: []domain.TaskID{f.firstTaskOf(operation).ID}})
	return f.advanceFirstTask(operation, domain.TaskRunning)
}

func (f *fixture) advanceFirstTask(operation domain.OperationID, status domain.TaskStatus) domain.Task {
	f.Helper()
	task := f.firstTaskOf(operation)
	must(f, AdvanceTask{Model: fixtureModel, Task: task.ID, Revision: task.Revision, Status: status, Progress: domain.TaskProgress{Step: domain.StepAct}})
	return f.firstTaskOf(operation)
}

func (f *fixture) releaseClaim(id domain.MachineID, claim plugins.Claim) {
	f.Helper()
	for _, kind := range []domain.EventKind{domain.EventAbandoned, domain.EventReleased} {
		must(f, Progress{domain.Event{Kind: kind, Machine: keyOf(id), Claim: claim}})
	}
}

func newThreeControllers(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	must(f, EnableHA{})
	f.enlist("1")
	f.enlist("2")
	f.configure(domain.Member{ID: "m0", Voter: true}, domain.Member{ID: "m1", Voter: true}, domain.Member{ID: "m2", Voter: true})
	return f
}

func TestAWipedMachineKeepsItsNodeFromOthersAndItsOldAgentOut(t *testing.T) {
	f := newHostFixture(t)
	host, container := f.startHostAndContainer()
	other := must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs[0]
	f.takeToWipe(must(f, reprovisionOf("1")).Operation)
	refused(f, ReportStarted{Claim: host.Claim}, "moved on")
	refused(f, ReportStarted{Claim: container.Claim}, "moved on")
	refused(f, RemoveMachines{Model: fixtureModel, IDs: idList("1"), Force: true, KeepInstance: true}, "too late to keep")
	same(f, "the wait for the release", f.provisioning("1").AwaitsOwnRelease(), true)

	f.releaseClaim("1", host.Claim)
	take := Progress{domain.Event{Kind: domain.EventClaimed, Machine: keyOf(other), Claim: "theft", Candidate: plugins.Candidate{ID: "host"}}}
	refused(f, take, "being reprovisioned on that node")
	f.startHostAndContainer()
	same(f, "the orders", []*domain.Reprovisioning{f.machine("1").Reprovisioning, f.machine("1/lxd/0").Reprovisioning}, []*domain.Reprovisioning{nil, nil})
	same(f, "the new attempt's mark", f.attemptsOf("1")[1].Reprovisions, true)
}

func TestRemovingAWipedMachineFreesItsNode(t *testing.T) {
	f := newHostFixture(t)
	host, _ := f.startHostAndContainer()
	f.takeToWipe(must(f, reprovisionOf("1")).Operation)
	f.releaseClaim("1", host.Claim)
	f.removeAndReap(RemoveMachines{Model: fixtureModel, IDs: idList("1"), Force: true})
	f.acquire(must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs[0], "host")
}

func TestAMovingMachineKeepsItsDisksUntilItHasAnotherNode(t *testing.T) {
	f := newHostFixture(t)
	f.startHostAndContainer()
	move := reprovisionOf("1")
	move.NewNode = true
	f.takeToWipe(must(f, move).Operation)
	old := f.attemptsOf("1")[0]
	same(f, "holding, with no other node", f.provisioning("1").HoldsUntilReplaced(old), true)
	same(f, "the old node's chance", f.machine("1").Reprovisioning.Permits(old.Candidate), false)
	f.acquire("1", "another")
	same(f, "holding, with another", f.provisioning("1").HoldsUntilReplaced(old), false)
}

func TestWipedUnitsLeaveTheirRelationsAndTheLead(t *testing.T) {
	f := newRelatedFixture(t)
	leader := f.web().Leader
	machine := f.unit(leader).Unit.Machine
	wrongBase := reprovisionOf(machine)
	wrongBase.Base = plugins.Base{OS: "ubuntu", Channel: "20.04"}
	refused(f, wrongBase, "does not support base ubuntu@20.04")

	f.takeToWipe(must(f, reprovisionOf(machine)).Operation)
	same(f, "the incarnation", f.unit(leader).Unit.Incarnation, "")
	same(f, "its departure", f.data(0, domain.DataOwner(leader)).Departed, true)
	same(f, "the leader's machine", read(f, func(r Reader) (Lead, error) { return r.Lead(applicationKey("web")) }).Machine, "")
}

func TestAResumedTaskWipesNothingTwice(t *testing.T) {
	f := newHostFixture(t)
	host, _ := f.startHostAndContainer()
	operation := must(f, reprovisionOf("1")).Operation
	f.takeToWipe(operation)
	f.advanceFirstTask(operation, domain.TaskFailed)
	f.releaseClaim("1", host.Claim)
	host, _ = f.startHostAndContainer()

	must(f, ResumeOperation{Model: fixtureModel, Operation: operation})
	same(f, "the task", f.takeToWipe(operation).Status, domain.TaskRunning)
	same(f, "the claim", f.machine("1").Claim, host.Claim)
}

func TestALockIsHeededWhenTheTurnComes(t *testing.T) {
	f := newHostFixture(t)
	host, _ := f.startHostAndContainer()
	operation := must(f, reprovisionOf("1")).Operation
	must(f, LockMachines{Model: fixtureModel, IDs: idList("1/lxd/0")})
	same(f, "the task", f.takeToWipe(operation).Status, domain.TaskFailed)
	same(f, "the claim", f.machine("1").Claim, host.Claim)
}

func TestAControllerIsWipedOnlyOnceItHasLeftRaft(t *testing.T) {
	refused(newFixture(t), reprovisionOf("0"), "only controller")
	f := newThreeControllers(t)
	f.takeToWipe(must(f, reprovisionOf("2")).Operation)
	refused(f, ReapController{Machine: keyOf("2")}, "not a departed controller")
	refused(f, LockMachines{Model: fixtureModel, IDs: idList("2")}, "being reprovisioned")
	refused(f, OrderReplacement{For: "2"}, "not to be replaced")
	same(f, "controllers added while it leaves", len(must(f, EnableHA{}).Added), 0)

	f.configure(domain.Member{ID: "m0", Voter: true}, domain.Member{ID: "m1"})
	must(f, ReapController{Machine: keyOf("2")})
	same(f, "its role", f.machine("2").WantsRole() && f.machine("2").Member() == "", true)
	same(f, "its old id's retirement", read(f, func(r Reader) (bool, error) { return r.Retired("m2") }), true)
	same(f, "controllers added while it is away", len(must(f, EnableHA{}).Added), 0)
}

func TestALeavingControllerIsSparedByWhatComesBeforeItsWipe(t *testing.T) {
	for name, intervene := range map[string]func(*fixture, domain.OperationID){
		"a cancellation": func(f *fixture, id domain.OperationID) { must(f, CancelTasks{Model: fixtureModel, Operation: id}) },
		"a timeout":      func(f *fixture, id domain.OperationID) { f.advanceFirstTask(id, domain.TaskFailed) },
		"a recovery":     func(f *fixture, _ domain.OperationID) { f.recover() },
	} {
		t.Run(name, func(t *testing.T) {
			f := newThreeControllers(t)
			claim, operation := f.machine("2").Claim, must(f, reprovisionOf("2")).Operation
			f.takeToWipe(operation)
			intervene(f, operation)
			same(f, "the end of the order", f.machine("2").Reprovisioning == nil, true)
			same(f, "the claim", f.machine("2").Claim, claim)
		})
	}
}

func TestARecoveryLetsTheOldAgentInIfTheWipeNeverTookEffect(t *testing.T) {
	f := newHostFixture(t)
	host, _ := f.startHostAndContainer()
	upgrade := reprovisionOf("1")
	upgrade.Base = noble
	f.takeToWipe(must(f, upgrade).Operation)
	f.recover()
	refused(f, Progress{domain.Event{Kind: domain.EventAbandoned, Machine: keyOf("1"), Claim: host.Claim}}, "moved on")
	must(f, ReportStarted{Claim: host.Claim})
	same(f, "the base", f.machine("1").Base, plugins.Base{})
	same(f, "the hold", f.machine("1").Held, false)
}

func TestAMachineThatWasReprovisionedAfterTheBackupIsTakenBackOnceItsInstanceIsLost(t *testing.T) {
	f := newWebFixture(t, 1)
	old := f.attemptsOf("1")[0]
	f.recover()
	reinstalled := old.Instance
	reinstalled.State = plugins.StateRunning
	reinstalled.Mark = plugins.Mark{Cluster: "cluster", Generation: 1, Claim: "later", Model: string(fixtureModel), Machine: "1"}
	takeBack := TakeBack{Cloud: "cloud", Instances: []plugins.Instance{reinstalled}}
	refused(f, takeBack, "has a record of it")

	must(f, RecordInstanceStates{Sightings: []domain.ObservedInstance{{Claim: old.Claim}}})
	must(f, takeBack)
	must(f, BeginUnit{Claim: "later", Unit: "web/0", Incarnation: "later", Replaces: f.unit("web/0").Unit.Incarnation})
	refused(f, ReportStarted{Claim: old.Claim}, "moved on")
}
