//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	// readyNodes is the size of a full listing.
	readyNodes = 1000
	rareTag    = "gpu"
	// inUseTag is on the nodes that are not Ready.
	inUseTag = "in-use"
)

// largeSite is a MAAS of 2,000 nodes that is as slow as a real one, and a cluster on it.
type largeSite struct {
	*harness.Cluster
	sim    *maassim.Sim
	booter *hosting
	client *api.Client
	// named counts the Ready nodes that have been asked for by name.
	named int
}

// newLargeSite has 1,000 Ready nodes and 1,000 more, which deployedBy has deployed
// unless it is empty. Each site needs a subnet of its own.
func newLargeSite(b *testing.B, subnet string, deployedBy maassim.User) *largeSite {
	const space = "site"
	inventory := maassim.Inventory{DeployTime: 10 * time.Second, Spaces: map[string]netip.Prefix{space: netip.MustParsePrefix(subnet)}}
	for i := range 2 * readyNodes {
		node := maassim.Node{Name: fmt.Sprintf("node-%d", i), Zone: fmt.Sprintf("zone%d", i%3), Cores: 8, Mem: 32768, Spaces: []string{space}}
		switch {
		case i >= readyNodes:
			node.Tags, node.DeployedBy = []string{inUseTag}, string(deployedBy)
		case i < 10:
			node.Tags, node.Cores = []string{rareTag}, 64
		case i < 40:
			// These are for naming, and too dear for a machine that names none.
			node.Cores = 32
		}
		inventory.Nodes = append(inventory.Nodes, node)
	}
	s := &largeSite{Cluster: &harness.Cluster{Sandbox: harness.New(b), Name: "bench"}, booter: &hosting{agents: newAgents(b)}}
	var err error
	s.sim, err = maassim.Start(context.WithoutCancel(b.Context()), maassim.Config{
		Inventory: inventory, Dir: s.MAASDir(), Version: "3.7.3", NodeCost: maassim.RealNodeCost,
		Wrap: func(processes maassim.Booter) maassim.Booter { s.booter.Booter = processes; return s.booter },
	})
	must(b, err)
	b.Cleanup(func() { must(b, s.sim.Close()) })
	s.MustRun(b, "add-cloud", "maas", "-f", s.sim.CloudsFile(), "--client")
	s.MustRun(b, "add-credential", "maas", "-f", s.sim.CredentialsFile(), "--client")
	return s
}

func (s *largeSite) nextName() string {
	s.named++
	return fmt.Sprintf("node-%d", 9+s.named)
}

// period is a stretch of time on a site.
type period struct {
	sim   *maassim.Sim
	began time.Time
}

func (s *largeSite) begin() period { return period{s.sim, time.Now()} }

func (p period) took() time.Duration { return time.Since(p.began).Round(100 * time.Millisecond) }

// listings is the nodes that all listings of Ready nodes returned, in full listings.
func (p period) listings() float64 {
	ready := func(r maassim.Request) bool { return r.Params.Get("status") == "ready" }
	return ratio(p.sim.Load(maassim.Match{Path: "machines/", Since: p.began, Where: ready}).Nodes, readyNodes)
}

// fullListings counts the requests of any kind that returned half of 1,000 nodes or more.
func (p period) fullListings() int {
	return p.sim.Count(maassim.Match{Since: p.began, Where: func(r maassim.Request) bool { return r.Nodes >= readyNodes/2 }})
}

// share is how much of one worker's time MAAS has spent.
func (p period) share() float64 {
	return ratio(p.sim.Load(maassim.Match{Since: p.began}).Busy, time.Since(p.began))
}

// String says what the period cost MAAS, and which call cost most.
func (p period) String() string {
	all := maassim.Match{Since: p.began}
	load, kinds := p.sim.Load(all), p.sim.LoadByKind(all)
	text := fmt.Sprintf("%d full listings; %d calls returned %d nodes; %d abandoned", p.fullListings(), load.Requests, load.Nodes, load.Abandoned)
	if load.Nodes > 0 {
		dearest := slices.MaxFunc(slices.Sorted(maps.Keys(kinds)), func(a, b string) int { return cmp.Compare(kinds[a].Nodes, kinds[b].Nodes) })
		text += fmt.Sprintf("; %d of them by %s", kinds[dearest].Nodes, dearest)
	}
	return text
}

// first waits for a request to have been answered, and returns how far into the period it arrived.
func (p period) first(b *testing.B, match maassim.Match) (after time.Duration) {
	match.Since = p.began
	harness.Eventually(b, "a request to "+match.Op, func() error {
		for _, request := range p.sim.Requests(match) {
			if request.Code == 200 {
				after = (request.Time.Sub(p.began) + request.Queued).Round(10 * time.Millisecond)
				return nil
			}
		}
		return fmt.Errorf("there has been none: %s", p)
	})
	return after
}

// deploying selects the deployments of some machines.
func deploying(ids ...string) maassim.Match {
	return maassim.Match{Op: "deploy", Where: func(r maassim.Request) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(r.Params.Get("comment"), "muster machine "+id+" ") })
	}}
}

func (s *largeSite) add(b *testing.B, request *musterv1.AddMachinesRequest) []string {
	request.Model = model
	added, err := s.client.Machines().AddMachines(harness.Context(b), request)
	must(b, err)
	return added.GetMachines()
}

// finishes runs a command that may take as long as it needs, and reports on it.
func (s *largeSite) finishes(b *testing.B, what string, args ...string) {
	s.launch(b, what, args...)(b)
}

// launch starts such a command, and returns what waits for it and reports.
func (s *largeSite) launch(b *testing.B, what string, args ...string) (report func(*testing.B)) {
	period, command, ended := s.begin(), s.StartWithin(b, stepTimeout, args...), make(chan string, 1)
	go func() {
		command.Wait()
		ended <- fmt.Sprintf("%s: %s; %s", what, period.took(), period)
	}()
	return func(b *testing.B) {
		result := command.Wait()
		if judge(result.Code == 0, "%s", <-ended); result.Code != 0 {
			b.Fatal(result)
		}
	}
}

// settle returns once no node is deploying, and the leader has seen that.
func (s *largeSite) settle(b *testing.B) {
	harness.Eventually(b, "every deployment to end", func() error {
		if slices.ContainsFunc(s.sim.Owned(), func(node maassim.NodeState) bool { return node.Status != maassim.Deployed }) {
			return fmt.Errorf("some are under way")
		}
		return nil
	})
	var ids []string
	for id, machine := range s.Status(b).Machines {
		if leaving := machine.Agent.Life == "dying" || machine.Agent.Life == "dead"; !leaving && machine.InstanceID != "pending" {
			ids = append(ids, id)
		}
	}
	await(b, s.client, ids, func(machine *musterv1.Machine) bool {
		return hasStarted(machine) && machine.GetInstance().GetMessage() == "Deployed"
	})
}
