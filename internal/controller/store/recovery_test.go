package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func (f *fixture) recover(listed ...plugins.Instance) Regeneration {
	f.Helper()
	return must(f, StartGeneration{Generation: 2, Member: "fresh", Recovery: &Recovery{Claim: "claim-0", Listed: listed}})
}

// marked is a running node as the cloud lists it.
func marked(node string, machine domain.MachineID, claim plugins.Claim) plugins.Instance {
	instance := nodeNamed(node)
	instance.State = plugins.StateRunning
	instance.Mark = plugins.Mark{Cluster: "cluster", Generation: 1, Claim: claim, Model: string(fixtureModel), Machine: string(machine)}
	return instance
}

func (f *fixture) attemptsOf(id domain.MachineID) []domain.Attempt {
	f.Helper()
	return read(f, func(r Reader) (domain.Provisioning, error) { return r.Provisioning(keyOf(id)) }).Attempts
}

// claimOnly leaves a machine with an attempt that the cloud has yet to answer.
func (f *fixture) claimOnly(id domain.MachineID, claim plugins.Claim) {
	f.Helper()
	must(f, Progress{domain.Event{Kind: domain.EventClaimed, Machine: keyOf(id), Claim: claim, Candidate: plugins.Candidate{Create: true}}})
}

func TestARecoveryHoldsWhateverWasUnfinished(t *testing.T) {
	fail := func(f *fixture, id domain.MachineID, final bool) {
		claim := f.boot(id)
		must(f, RecordInstanceStates{[]domain.ObservedInstance{{Claim: claim, Instance: &plugins.Instance{State: plugins.StateFailed}}}})
		must(f, Progress{domain.Event{
			Kind: domain.EventFailed, Machine: keyOf(id), Claim: claim, Failure: &domain.Failure{}, Final: final, Inspect: final,
			Doubt: domain.Doubt{Release: !final},
		}})
	}
	dying := func(f *fixture, id domain.MachineID) plugins.Claim {
		claim := f.boot(id)
		must(f, ReportStarted{Claim: claim})
		must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{id}})
		return claim
	}
	for name, reach := range map[string]func(*fixture, domain.MachineID){
		"no attempt": func(*fixture, domain.MachineID) {},
		"claimed":    func(f *fixture, id domain.MachineID) { f.claimOnly(id, "claim") },
		"acquired":   func(f *fixture, id domain.MachineID) { f.acquire(id, "node") },
		"booting":    func(f *fixture, id domain.MachineID) { f.boot(id) },
		"failed":     func(f *fixture, id domain.MachineID) { fail(f, id, true) },
		"releasing":  func(f *fixture, id domain.MachineID) { fail(f, id, false) },
		"dying":      func(f *fixture, id domain.MachineID) { dying(f, id) },
		"dead":       func(f *fixture, id domain.MachineID) { must(f, MarkDead{Claim: dying(f, id)}) },
	} {
		for kind, id := range map[string]domain.MachineID{"machine": "2", "container": "1/lxd/0"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				f := newHostFixture(t)
				must(f, ReportStarted{Claim: f.boot("1")})
				must(f, AddMachines{Model: fixtureModel, Count: 1})
				reach(f, id)
				before := f.attemptsOf(id)
				done := f.recover()
				if !slices.Contains(done.Held, keyOf(id)) || !f.machine(id).Held || f.machine("0").Held || f.machine("1").Held {
					t.Fatalf("held %v", done.Held)
				}
				if after := f.attemptsOf(id); !slices.EqualFunc(before, after, func(a, b domain.Attempt) bool { return a.Phase == b.Phase }) {
					t.Errorf("its attempts went from %+v to %+v", before, after)
				}
			})
		}
	}
}

// A deposed leader's log can end in such entries, though its successor saw the machine start.
func TestARecoveryReopensAnAttemptThatMayNotHaveBeenGivenUp(t *testing.T) {
	timeOut := func(f *fixture, claim plugins.Claim, final bool) {
		must(f, Progress{domain.Event{
			Kind: domain.EventFailed, Machine: keyOf("1"), Claim: claim, Failure: &domain.Failure{Kind: domain.TimedOut}, Final: final, Inspect: final,
		}})
	}
	for name, giveUp := range map[string]func(*fixture, plugins.Claim){
		"timed out":                   func(f *fixture, claim plugins.Claim) { timeOut(f, claim, false) },
		"timed out for the last time": func(f *fixture, claim plugins.Claim) { timeOut(f, claim, true) },
		"retried": func(f *fixture, claim plugins.Claim) {
			timeOut(f, claim, true)
			must(f, RetryProvisioning{Model: fixtureModel, IDs: idList("1")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			must(f, AddMachines{Model: fixtureModel, Count: 1})
			claim := f.boot("1")
			giveUp(f, claim)
			if held, _ := f.recover().Findings.Held[0].Current(); held.Claim != claim || held.Phase != domain.Booting {
				t.Errorf("the operator is told of %+v", held)
			}
			if retries := must(f, RetryProvisioning{Model: fixtureModel, All: true}); len(retries) != 1 || retries[0].Refusal == "" {
				t.Fatalf("retry-provisioning --all gives up its node: %+v", retries)
			}
			must(f, ReportStarted{Claim: claim})
			if machine := f.machine("1"); machine.Held || machine.Halted || f.attemptsOf("1")[0].Phase != domain.Joined {
				t.Errorf("once its agent has reported, it is %+v", machine)
			}
		})
	}
}

func TestARecoveryHoldsACancelledReplacement(t *testing.T) {
	f := newFixture(t)
	replacement := must(f, OrderReplacement{For: "0"})
	f.boot(replacement)
	must(f, SettleReplacement{Replacement: replacement})
	f.recover()
	if machine := f.machine(replacement); !machine.Held || machine.Controller != nil {
		t.Errorf("it is %+v", machine)
	}
}

func TestARecoveryCallsOffASurrender(t *testing.T) {
	f := newFixture(t)
	f.adopt("claim")
	must(f, RemoveMachines{Model: fixtureModel, IDs: idList("1"), Release: true})
	f.recover()
	must(f, Destroy{})
	f.wantTenure("claim", plugins.Adopted)
}

func TestADestructionWaitsAfterARecoveryUntilItIsOrderedAgain(t *testing.T) {
	f := newFixture(t)
	must(f, AddModel{UUID: "other", Name: "other"})
	must(f, AddMachines{Model: "other", Count: 1})
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	must(f, DestroyModel{Model: "other"})
	must(f, Destroy{})
	held := func(model domain.ModelUUID, id domain.MachineID) bool {
		return read(f, func(r Reader) (domain.Machine, error) { return r.Machine(domain.MachineKey{Model: model, ID: id}) }).Held
	}
	if f.recover(); !held("other", "0") || !held(fixtureModel, "1") {
		t.Fatal("a removal goes on")
	}
	if must(f, DestroyModel{Model: "other"}); held("other", "0") || !held(fixtureModel, "1") {
		t.Fatal("destroy-model must end the holds of its own model, and no other's")
	}
	if must(f, Destroy{}); held(fixtureModel, "1") {
		t.Error("destroy-controller leaves a hold")
	}
}

func TestARecoveryRecordsWhatTheMarksProve(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 6})
	f.claimOnly("2", "unanswered")
	f.boot("3")
	kept := marked("node-4", "4", f.boot("4"))
	kept.Mark.Keep = true
	must(f, ReportStarted{Claim: kept.Mark.Claim})
	must(f, RemoveMachines{Model: fixtureModel, IDs: idList("4")})
	older := marked("older", "6", "of-an-older-generation")
	older.Mark.Generation = 0

	done := f.recover(
		marked("node-1", "1", "first"), marked("node-2", "2", "unanswered"), marked("another", "3", "second"), kept,
		marked("one-of-two", "5", "either"), marked("two-of-two", "5", "or"), older, marked("newer", "7", "of-a-newer-machine"),
	)
	var unknown []plugins.InstanceID
	for _, instance := range done.Findings.Unknown {
		unknown = append(unknown, instance.ID)
	}
	if want := []plugins.InstanceID{"one-of-two", "two-of-two", "older", "newer"}; !slices.Equal(unknown, want) {
		t.Errorf("the unknown instances are %v; want %v", unknown, want)
	}
	if machine := f.machine("4"); !machine.Held || !machine.KeepInstance {
		t.Errorf("the machine that was kept is %+v", machine)
	}
	for id, node := range map[domain.MachineID]plugins.InstanceID{"1": "node-1", "2": "node-2", "3": "another"} {
		attempts := f.attemptsOf(id)
		if len(attempts) != 1 || attempts[0].Instance.ID != node || !f.machine(id).Held {
			t.Fatalf("machine %s is %+v, with %+v", id, f.machine(id), attempts)
		}
		// Its agent may have yet to spend its token.
		must(f, Join{Claim: attempts[0].Claim, KeyDigest: "key"})
		if must(f, ReportStarted{Claim: attempts[0].Claim}); f.machine(id).Held {
			t.Errorf("machine %s is held though its agent has reported", id)
		}
	}
}

func TestAMachineThatWasKeptBeforeARecoveryIsNotRetried(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	kept := marked("node-1", "1", f.boot("1"))
	kept.Mark.Keep = true
	f.recover(kept)
	retries := must(f, RetryProvisioning{Model: fixtureModel, IDs: idList("1")})
	if machine := f.machine("1"); !strings.Contains(retries[0].Refusal, "--keep-instance") || machine.Claim != kept.Mark.Claim {
		t.Errorf("the answer is %+v, and the machine %+v", retries, machine)
	}
}

func TestAHeldContainerTakesNoEventThatWasDecidedBeforeTheRecovery(t *testing.T) {
	f := newHostFixture(t)
	must(f, ReportStarted{Claim: f.boot("1")})
	timeout := domain.Event{Kind: domain.EventFailed, Machine: keyOf("1/lxd/0"), Claim: f.boot("1/lxd/0"), Failure: &domain.Failure{Kind: domain.TimedOut}}
	f.recover()
	refused(f, Progress{timeout}, "no longer applies")
}

func TestEndingAHoldPromisesNoInstanceThatIsBeingReleased(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	f.claimOnly("1", "claim")
	must(f, RemoveMachines{Model: fixtureModel, IDs: idList("1"), KeepInstance: true})
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("1")}})
	must(f, Progress{domain.Event{Kind: domain.EventAbandoned, Machine: keyOf("1"), Claim: "claim"}})
	must(f, Progress{domain.Event{Kind: domain.EventFound, Machine: keyOf("1"), Claim: "claim", Instance: nodeNamed("late")}})
	f.recover()
	if removal := must(f, RemoveMachines{Model: fixtureModel, IDs: idList("1")})[0]; removal.Instance != "late" || removal.KeepInstance {
		t.Errorf("the operator is told %+v", removal)
	}
}

func TestAnAgentBringsTheAttemptThatARecoveryLost(t *testing.T) {
	f := newHostFixture(t)
	must(f, ReportStarted{Claim: f.boot("1")})
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	lost := RecordLostAttempt{Machine: keyOf("1/lxd/0"), Claim: "lost"}
	refused(f, lost, "is not held")
	displaced := f.boot("1/lxd/0")
	f.recover()

	refused(f, RecordLostAttempt{Machine: keyOf("1"), Claim: "lost"}, "is not held")
	refused(f, RecordLostAttempt{Machine: keyOf("2"), Claim: displaced}, "is not held")
	if must(f, lost); !f.machine("1/lxd/0").Held {
		t.Fatal("its hold has ended before its agent has reported")
	}
	must(f, ReportStarted{Claim: "lost"})
	if attempts := f.attemptsOf("1/lxd/0"); len(attempts) != 1 || attempts[0].Phase != domain.Joined || f.machine("1/lxd/0").Held {
		t.Errorf("it is %+v, with %+v", f.machine("1/lxd/0"), attempts)
	}
}

func TestAHeldHostIsNotRetriedFromUnderAStartedContainer(t *testing.T) {
	f := newHostFixture(t)
	f.recover()
	must(f, RecordLostAttempt{Machine: keyOf("1/lxd/0"), Claim: "lost"})
	must(f, ReportStarted{Claim: "lost"})
	for _, retry := range []RetryProvisioning{{Model: fixtureModel, IDs: idList("1")}, {Model: fixtureModel, All: true}} {
		if retries := must(f, retry); !strings.Contains(retries[0].Refusal, "1/lxd/0 has started") || !f.machine("1").Held {
			t.Errorf("%+v gave %+v", retry, retries)
		}
	}
}
