package roller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// rebootOf returns a view with a pending task for each "ID" or "ID@ZONE". A zone of "controller" makes a voter.
func rebootOf(pace domain.Pace, targets string) View {
	pace.Timeout = time.Hour
	v := View{Machines: map[domain.MachineID]Machine{}, Cluster: Cluster{Leader: "m0", CaughtUp: map[domain.MemberID]bool{}}}
	v.Kind, v.Rolling = domain.RebootOperation, &domain.Rolling{Pace: pace}
	for i, target := range strings.Fields(targets) {
		name, zone, _ := strings.Cut(target, "@")
		id := domain.MachineID(name)
		machine := domain.Machine{Key: domain.MachineKey{ID: id}, Life: domain.Alive, Agent: &domain.Agent{Boot: "first"}}
		if member := domain.MemberID("m" + name); zone == "controller" {
			machine.Controller, v.Cluster.CaughtUp[member] = &domain.Role{Member: member}, true
			v.Cluster.Machines = append(v.Cluster.Machines, domain.Controller{Machine: machine})
			v.Cluster.Membership.Members = append(v.Cluster.Membership.Members, domain.Member{ID: member, Voter: true})
		}
		v.Machines[id] = Machine{Machine: machine, Presence: presence.Attached}
		if host, found := v.Machines[id.Host()]; found {
			host.Containers = append(host.Containers, id)
			v.Machines[id.Host()] = host
		}
		v.Tasks = append(v.Tasks, domain.Task{ID: domain.TaskID(i), Machine: id, Zone: zone, Status: domain.TaskPending})
	}
	return v
}

func TestBatches(t *testing.T) {
	for _, test := range []struct {
		pace          domain.Pace
		targets, want string
	}{
		{domain.Pace{Batch: 2}, "1@a 2@b 3@b", "[1 2] [3]"},
		{domain.Pace{ByZone: true}, "1@a 2@b 3@b 4@b", "[1] [2 3 4]"},
		{domain.Pace{ByZone: true, Batch: 2}, "1@a 2@b 3@b 4@b", "[1] [2 3] [4]"},
		{domain.Pace{ByZone: true}, "1 2", "[1] [2]"},
		{domain.Pace{Batch: 9}, "0@controller 1@controller 2@controller 3 4", "[3 4] [1] [2] [0]"},
		{domain.Pace{Batch: 1}, "1 1/lxd/0 1/lxd/1 2/lxd/0 2/lxd/1", "[1 1/lxd/0 1/lxd/1] [2/lxd/0] [2/lxd/1]"},
	} {
		v := rebootOf(test.pace, test.targets)
		var got []string
		for batch := NextBatch(v); len(batch) > 0; batch = NextBatch(v) {
			var machines []domain.MachineID
			for _, id := range batch {
				v.Tasks[id].Status, machines = domain.TaskCompleted, append(machines, v.Tasks[id].Machine)
			}
			got = append(got, fmt.Sprint(machines))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v of %s gives %v; want %s", test.pace, test.targets, got, test.want)
		}
	}
}

func TestControllersThatAreResumedGoOneAtATime(t *testing.T) {
	v := rebootOf(domain.Pace{Batch: 1}, "0@controller 1@controller 2@controller")
	v.Tasks[0].Progress.Step, v.Tasks[2].Progress.Step = domain.StepWait, domain.StepWait
	if got := fmt.Sprint(NextBatch(v)); got != "[2]" {
		t.Errorf("the batch is %s; want only the follower that was resumed", got)
	}
}

// play applies a task's changes until it waits, asks for a turn or ends, and checks how it then stands.
func play(t *testing.T, v View, id int, want string) {
	t.Helper()
	task, turn := &v.Tasks[id], store.TurnChange("")
	if task.Status == domain.TaskPending {
		task.Status, task.Progress = domain.TaskRunning, domain.TaskProgress{Step: domain.StepWait, Then: domain.StepBefore}
	}
	for turn == "" && !task.Status.Ended() {
		change := Next(v, *task).Change
		if change == nil {
			break
		}
		task.Status, task.Reason, task.Progress, turn = change.Status, change.Reason, change.Progress, change.Turn
	}
	if got := fmt.Sprintf("%s %s turn=%s %s%s", task.Status, task.Progress.Step, turn, task.Reason, task.Progress.Waiting); !strings.Contains(got, want) {
		t.Fatalf("the task of machine %s is %q; want %q", task.Machine, got, want)
	}
}

func TestAControllerGoesDownOnlyWhileItCanBeSpared(t *testing.T) {
	v := rebootOf(domain.Pace{Batch: 1}, "0@controller 1@controller 2@controller")
	machine := v.Machines["1"]
	v.Cluster.Unreachable = []domain.MemberID{"m2"}
	play(t, v, 1, "wait turn= waiting, as machine 1 going down would cost quorum")
	v.Cluster.Unreachable = nil
	play(t, v, 1, "turn=take")
	machine.Controller.Maintenance = &domain.Maintenance{Left: store.TurnLength, ForTask: true}
	play(t, v, 1, "waiting for the other controllers to take over")
	machine.Controller.Maintenance.Clear = true
	play(t, v, 1, "running act")

	v.Cluster.Unreachable = []domain.MemberID{"m2"}
	play(t, v, 1, "running wait")
	v.Cluster.Unreachable = nil
	play(t, v, 1, "running act")
	cancelled := v.Tasks[1]
	cancelled.Status = domain.TaskAborting
	if change := Next(v, cancelled).Change; change.Status != domain.TaskAborted || change.Turn != "" {
		t.Errorf("a controller that may be about to go down gives %+v", change)
	}

	machine.Agent.Boot, v.Cluster.CaughtUp["m1"] = "second", false
	play(t, v, 1, "recover turn= waiting for the controller to rejoin")
	v.Cluster.CaughtUp["m1"] = true
	play(t, v, 1, "completed recover turn=return")
}

func TestAHostAndItsContainerGoDownOnceTogether(t *testing.T) {
	v := rebootOf(domain.Pace{Batch: 1}, "1 1/lxd/0")
	v.Tasks[1].Status, v.Tasks[1].Progress.Step = domain.TaskRunning, domain.StepBefore
	play(t, v, 0, "waiting for its container 1/lxd/0 to be ready")
	v.Tasks[1].Status = domain.TaskPending
	play(t, v, 1, "waiting for its host")
	play(t, v, 0, "running act")
	v.Machines["1"].Agent.Boot = "second"
	play(t, v, 0, "waiting for its container 1/lxd/0 to boot")
	v.Machines["1/lxd/0"].Agent.Boot = "second"
	play(t, v, 1, "waiting for its host")
	play(t, v, 0, "completed")
	play(t, v, 1, "completed")
}
