package healing

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	model = "controller"
	// slowBoot keeps new machines booting until the test calls FinishBoot.
	slowBoot = "boot-delay=1h"
)

// cluster is looked at through the API, which is cheaper to poll than the CLI.
type cluster struct {
	*harness.Cluster
	api *api.Client
}

func bootstrap(t *testing.T, flags ...string) cluster {
	t.Helper()
	c := harness.New(t).Bootstrap(t, "local", "test", flags...)
	return cluster{Cluster: c, api: c.Dial(t)}
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

// shape is the controllers, and raft's members.
type shape struct {
	*musterv1.GetControllerResponse
}

func (c cluster) waitForShape(t *testing.T, what string, holds func(shape) bool) (s shape) {
	t.Helper()
	harness.Eventually(t, what, func() (err error) {
		s.GetControllerResponse, err = c.api.Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
		if err == nil && !holds(s) {
			err = fmt.Errorf("the controller is %v", s)
		}
		return err
	})
	return s
}

func (c cluster) shape(t *testing.T) shape {
	t.Helper()
	return c.waitForShape(t, "a leader", func(s shape) bool { return s.leader() != "" })
}

func (s shape) ids() (ids []string) {
	for _, machine := range s.GetMachines() {
		ids = append(ids, machine.GetId())
	}
	return ids
}

func (s shape) machine(id string) *musterv1.Machine {
	if i := slices.Index(s.ids(), id); i >= 0 {
		return s.GetMachines()[i]
	}
	return nil
}

func (s shape) member(id string) string { return s.machine(id).GetController().GetMember() }

func (s shape) leader() string {
	for _, machine := range s.GetMachines() {
		if machine.GetController().GetLeader() {
			return machine.GetId()
		}
	}
	return ""
}

func (s shape) voters() (ids []string) {
	for _, member := range s.GetMembers() {
		if member.GetVoter() {
			ids = append(ids, member.GetMachine())
		}
	}
	slices.Sort(ids)
	return ids
}

func without(ids []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(unwanted, id) })
}

func (c cluster) nodes(t *testing.T) map[string]harness.Node {
	t.Helper()
	nodes := map[string]harness.Node{}
	for _, machine := range c.shape(t).GetMachines() {
		nodes[machine.GetId()] = c.Instance(machine.GetInstance().GetId())
	}
	return nodes
}

// waitForInstances waits until the cloud has one instance for each of these
// machines, and the model has no other.
func (c cluster) waitForInstances(t *testing.T, ids ...string) {
	t.Helper()
	c.WaitFor(t, fmt.Sprintf("exactly machines %v and their instances", ids), func(s harness.Status) error {
		var recorded []string
		for _, id := range ids {
			recorded = append(recorded, s.Machines[id].InstanceID)
		}
		if slices.Sort(recorded); len(s.Machines) != len(ids) || !slices.Equal(recorded, c.Instances()) {
			return fmt.Errorf("the machines are %v, with %v of the cloud's %v", s.IDs(), recorded, c.Instances())
		}
		return nil
	})
}

// wantWrite checks that a write is taken, and read back.
func (c cluster) wantWrite(t *testing.T, retries int) {
	t.Helper()
	c.MustRun(t, "model-config", fmt.Sprint("provisioning-retries=", retries))
	if result := c.MustRun(t, "model-config", "provisioning-retries"); result.Stdout != fmt.Sprintln(retries) {
		t.Fatalf("want %d:\n%s", retries, result)
	}
}
