package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Cluster is a controller that a sandbox knows. Its own methods look at its
// controller model; Run and its kin use the client's current model, as ever.
type Cluster struct {
	*Sandbox
	Name string
}

// Bootstrap runs "muster bootstrap", which makes the new controller current.
func (s *Sandbox) Bootstrap(t testing.TB, cloud, name string, flags ...string) *Cluster {
	t.Helper()
	s.MustRun(t, append([]string{"bootstrap", cloud, name}, flags...)...)
	return &Cluster{Sandbox: s, Name: name}
}

// Status runs "muster status".
func (c *Cluster) Status(t testing.TB) Status {
	t.Helper()
	status, err := c.status(t)
	if err != nil {
		t.Fatal(err)
	}
	return status
}

func (c *Cluster) status(t testing.TB) (status Status, err error) {
	t.Helper()
	err = c.decode(t, &status, "status", "-m", c.Name+":controller")
	return status, err
}

// Show runs "muster show-controller".
func (c *Cluster) Show(t testing.TB) Controller {
	t.Helper()
	var byName map[string]Controller
	if err := c.decode(t, &byName, "show-controller", c.Name); err != nil {
		t.Fatal(err)
	}
	controller, found := byName[c.Name]
	if !found {
		t.Fatalf("show-controller left out %q", c.Name)
	}
	return controller
}

// WaitFor runs "muster status" until check accepts what it prints, and returns
// that. The command may fail meanwhile.
func (c *Cluster) WaitFor(t testing.TB, what string, check func(Status) error) Status {
	t.Helper()
	var status Status
	Eventually(t, what, func() (err error) {
		if status, err = c.status(t); err != nil {
			return err
		}
		return check(status)
	})
	return status
}

// WaitForAgents waits until the machines' agents are in a state such as "started" or "down".
func (c *Cluster) WaitForAgents(t testing.TB, state string, ids ...string) Status {
	t.Helper()
	return c.WaitFor(t, fmt.Sprintf("machines %v to be %s", ids, state), func(s Status) error {
		return s.agentsAre(state, ids)
	})
}

func (s Status) agentsAre(state string, ids []string) error {
	for _, id := range ids {
		if machine := s.Machines[id]; machine.Agent.Current != state {
			return fmt.Errorf("machine %s is %+v", id, machine)
		}
	}
	return nil
}

// WaitForRemoval waits until the machines have left status.
func (c *Cluster) WaitForRemoval(t testing.TB, ids ...string) Status {
	t.Helper()
	return c.WaitFor(t, fmt.Sprintf("machines %v to go", ids), func(s Status) error {
		for _, id := range ids {
			if machine, found := s.Machines[id]; found {
				return fmt.Errorf("machine %s is %+v", id, machine)
			}
		}
		return nil
	})
}

// Leader waits until one machine is the leader, and returns its id.
func (c *Cluster) Leader(t testing.TB) string {
	t.Helper()
	var leaders []string
	c.WaitFor(t, "a leader", func(s Status) error {
		if leaders = slices.DeleteFunc(s.IDs(), func(id string) bool { return !s.Machines[id].Leader }); len(leaders) != 1 {
			return fmt.Errorf("the leaders are %v", leaders)
		}
		return nil
	})
	return leaders[0]
}

// Node waits until a machine has a node that has been started, and returns it.
func (c *Cluster) Node(t testing.TB, id string) Node {
	t.Helper()
	var node Node
	c.WaitFor(t, "machine "+id+" to have a node", func(s Status) (err error) {
		node, err = c.nodeOf(s.Machines[id])
		return err
	})
	return node
}

// FinishBoot cuts short the boot-delay of local machines, and waits until they
// have started. With a long delay, a test thus decides when booting ends.
func (c *Cluster) FinishBoot(t testing.TB, ids ...string) {
	t.Helper()
	c.WaitFor(t, fmt.Sprintf("machines %v to boot", ids), func(s Status) error {
		for _, id := range ids {
			if node, err := c.nodeOf(s.Machines[id]); err == nil {
				node.EndBootDelay()
			}
		}
		return s.agentsAre("started", ids)
	})
}

func (c *Cluster) nodeOf(machine Machine) (Node, error) {
	hostname, _, _ := strings.Cut(machine.DisplayName, ".")
	for _, node := range []Node{c.Instance(machine.InstanceID), c.MAASNode(hostname)} {
		if _, err := os.Stat(filepath.Join(node.Dir, pidFile)); err == nil {
			return node, nil
		}
	}
	return Node{}, fmt.Errorf("it is %+v", machine)
}
