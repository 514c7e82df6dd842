package cluster

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const raftPort = "17071"

// withStandby removes machine 2 of three, which leaves one voter and one standby.
func withStandby(t *testing.T) (c *harness.Cluster, voter, standby string) {
	t.Helper()
	c = threeControllers(t)
	remove(t, c, "2")
	standby = standbyOf(t, c.WaitForControllers(t, "0", "1"))
	return c, without([]string{"0", "1"}, standby)[0], standby
}

func TestStandbyIsListedAndRemovedWithoutForce(t *testing.T) {
	t.Parallel()
	c, voter, standby := withStandby(t)
	waitForHAStatus(t, c, standby, "standby")
	remove(t, c, standby)
	c.WaitForControllers(t, voter)
	wantMachines(t, c, voter)
}

func TestStandbyIsRemovedAcrossRestarts(t *testing.T) {
	t.Parallel()
	c, voter, standby := withStandby(t)
	nodes := nodesOf(t, c, voter, standby)

	// After this, nobody remembers that the standby ever lost a vote.
	restart(t, nodes)
	c.WaitForControllers(t, "0", "1")

	beginRemoval(t, c, standby)
	nodes[voter].PowerCut(t)
	nodes[voter].PowerOn(t)
	c.WaitForRemoval(t, standby)
	c.WaitForControllers(t, voter)
	wantMachines(t, c, voter)
}

func TestStandbyIsRemovedAcrossAChangeOfLeader(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	c.MustRun(t, "enable-ha", "-n", "5", "--wait")
	remove(t, c, "4")
	ids := []string{"0", "1", "2", "3"}
	standby := standbyOf(t, c.WaitForControllers(t, ids...))
	leader := c.Node(t, c.Leader(t))

	beginRemoval(t, c, standby)
	leader.PowerCut(t)
	c.WaitForRemoval(t, standby)
	wantMachines(t, c, without(ids, standby)...)

	leader.PowerOn(t)
	c.WaitForControllers(t, without(ids, standby)...)
}

func TestRemovingTheLeader(t *testing.T) {
	t.Parallel()
	c := threeControllers(t)
	leader := c.Leader(t)
	others := without([]string{"0", "1", "2"}, leader)

	remove(t, c, leader)
	c.WaitForControllers(t, others...)
	wantMachines(t, c, others...)

	// The only voter has to give its vote to the standby before it can go.
	leader = c.Leader(t)
	last := without(others, leader)[0]
	remove(t, c, leader)
	c.WaitForControllers(t, last)
	wantMachines(t, c, last)

	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, last, "3", "4")
}

func TestForcedRemovalOfAControllerThatIsOff(t *testing.T) {
	t.Parallel()
	c := threeControllers(t)
	victim := c.Leader(t)
	node := c.Node(t, victim)
	node.PowerCut(t)

	c.MustRun(t, "remove-machine", victim, "--force", "--no-prompt", "--wait")
	survivors := without([]string{"0", "1", "2"}, victim)
	c.WaitForControllers(t, survivors...)
	wantMachines(t, c, survivors...)

	shown := c.Show(t)
	wantList(t, "controller machines", shown.IDs(), survivors...)
	endpoints := []string{addressOf(t, c, survivors[0], "17070"), addressOf(t, c, survivors[1], "17070")}
	slices.Sort(endpoints)
	wantList(t, "endpoints", slices.Sorted(slices.Values(shown.Details.APIEndpoints)), endpoints...)
}

func TestTheLastHealthyControllerCannotBeRemoved(t *testing.T) {
	t.Parallel()
	c, voter, standby := withStandby(t)
	c.Node(t, standby).PowerCut(t)
	c.WaitForAgents(t, "down", standby)

	wantRefusal(t, c.MustFail(t, "remove-machine", voter, "--no-prompt"), "controller")
	wantRefusal(t, c.MustFail(t, "remove-machine", voter, "--no-prompt", "--force"), "controller")
	if life := c.Status(t).Machines[voter].Agent.Life; life != "" {
		t.Errorf("the voter is %s", life)
	}

	remove(t, c, standby)
	c.WaitForControllers(t, voter)
}

func TestControllerWhoseAgentNeverStartsIsRemoved(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	c.MustRun(t, "model-config", slowBoot)
	c.MustRun(t, "enable-ha")
	wantMachines(t, c, "0", "1", "2")

	shown := c.Show(t)
	wantList(t, "controller machines", shown.IDs(), "0", "1", "2")
	if machine := shown.Machines["2"]; machine.HAStatus != "ha-pending" {
		t.Errorf("show-controller has a booting controller as %+v", machine)
	}
	wantRefusal(t, c.MustFail(t, "remove-machine", "0", "--no-prompt"), "controller")

	remove(t, c, "2")
	wantMachines(t, c, "0", "1")

	// Machine 1 is up and has never voted, since two would be an even number.
	c.FinishBoot(t, "1")
	wantList(t, "standbys", c.WaitForControllers(t, "0", "1").WithVote("no-vote"), "1")
	remove(t, c, "1")
	c.WaitForControllers(t, "0")

	c.MustRun(t, "model-config", fastBoot)
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, "0", "3", "4")
	wantMachines(t, c, "0", "3", "4")
}

func TestLearnerThatNeverAnswersGoesWithItsMachine(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	c.MustRun(t, "model-config", slowBoot)
	c.MustRun(t, "enable-ha")

	// Its replica cannot listen, and the leader's calls get no answer.
	squatter, err := net.Listen("tcp", addressOf(t, c, "2", raftPort))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = squatter.Close() }()
	c.FinishBoot(t, "1", "2")

	client := c.Dial(t)
	harness.Eventually(t, "machine 2 to be a learner", func() error {
		controller, err := client.Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
		if err != nil {
			return err
		}
		for _, member := range controller.GetMembers() {
			if member.GetMachine() == "2" && member.GetVoter() {
				t.Fatal("a learner that has never answered was given a vote")
			} else if member.GetMachine() == "2" {
				return nil
			}
		}
		return fmt.Errorf("the members are %v", controller.GetMembers())
	})

	remove(t, c, "2")
	c.WaitForControllers(t, "0", "1")

	c.MustRun(t, "model-config", fastBoot)
	wantOutput(t, c.MustRun(t, "enable-ha", "--wait"), "adding machines: 3\n")
	c.WaitForControllers(t, "0", "1", "3")
	wantMachines(t, c, "0", "1", "3")
}

func TestMachinesAreRemovedAtAnyStage(t *testing.T) {
	t.Parallel()
	c := oneController(t)

	step(t, "started, and only once confirmed", func(t *testing.T) {
		id := addMachine(t, c, "--wait")
		instance := c.Status(t).Machines[id].InstanceID
		wantOutput(t, c.RunWithInput(t, "n\n", "remove-machine", id), instance)
		c.MustFail(t, "remove-machine", id)
		if machine := c.Status(t).Machines[id]; machine.Agent.Current != "started" || machine.Agent.Life != "" {
			t.Fatalf("without consent, the machine became %+v", machine)
		}
		remove(t, c, id)
		wantMachines(t, c, "0")
	})

	step(t, "down", func(t *testing.T) {
		id := addMachine(t, c, "--wait")
		c.Node(t, id).PowerCut(t)
		c.WaitForAgents(t, "down", id)
		remove(t, c, id)
		wantMachines(t, c, "0")
	})

	step(t, "frozen, by force", func(t *testing.T) {
		id := addMachine(t, c, "--wait")
		c.Node(t, id).Freeze(t)
		c.MustRun(t, "remove-machine", id, "--force", "--no-prompt", "--wait")
		wantMachines(t, c, "0")
	})

	c.MustRun(t, "model-config", slowBoot)

	step(t, "just added", func(t *testing.T) {
		added, err := c.Dial(t).Machines().AddMachines(harness.Context(t), &musterv1.AddMachinesRequest{Model: model, Count: 3})
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range added.GetMachines() {
			beginRemoval(t, c, id)
		}
		c.WaitForRemoval(t, added.GetMachines()...)
		wantMachines(t, c, "0")
	})

	step(t, "a controller that has failed for good", func(t *testing.T) {
		c.MustRun(t, "model-config", "provisioning-timeout=200ms", "provisioning-retries=0")
		c.MustFail(t, "enable-ha", "--wait")
		failed := c.WaitFor(t, "both controllers to fail", func(s harness.Status) error {
			for _, id := range s.WithVote("adding-vote") {
				if state := s.Machines[id].Instance; state.Current != "provisioning error" || state.Message == "" {
					return fmt.Errorf("machine %s is %+v", id, state)
				}
			}
			return nil
		}).WithVote("adding-vote")
		if len(failed) != 2 {
			t.Fatalf("the failed controllers are %v; want two", failed)
		}
		wantOutput(t, c.MustRun(t, "enable-ha"), fmt.Sprintf("maintaining machines: 0, %s, %s\n", failed[0], failed[1]))
		remove(t, c, failed...)
		c.WaitForControllers(t, "0")
		wantMachines(t, c, "0")
	})
}

func TestKeptInstanceOutlivesItsCluster(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	id := addMachine(t, c, "--wait")
	node := c.Node(t, id)
	c.MustRun(t, "remove-machine", id, "--keep-instance", "--no-prompt", "--wait")
	wantList(t, "machines", c.Status(t).IDs(), "0")
	c.MustRun(t, "destroy-controller", c.Name, "--no-prompt")
	if !node.Exists() {
		t.Error("the instance was released")
	}
	node.Scrap(t)
}
