//go:build bench

package bench

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func BenchmarkMAAS(b *testing.B) {
	const count, deployTime, space = 200, 20 * time.Second, "space-first"
	inventory := maassim.Inventory{DeployTime: deployTime, Spaces: map[string]netip.Prefix{space: netip.MustParsePrefix("127.79.0.0/16")}}
	for i := range count + 3 {
		inventory.Nodes = append(inventory.Nodes, maassim.Node{
			Name: fmt.Sprintf("node-%d", i), Zone: fmt.Sprintf("zone%d", i%3), Cores: 8, Mem: 32768, Spaces: []string{space},
		})
	}
	sandbox := harness.New(b)
	sim, err := maassim.Start(context.WithoutCancel(b.Context()), maassim.Config{Inventory: inventory, Dir: sandbox.MAASDir()})
	must(b, err)
	defer func() { must(b, sim.Close()) }()
	sandbox.MustRun(b, "add-cloud", "maas", "-f", sim.CloudsFile(), "--client")
	sandbox.MustRun(b, "add-credential", "maas", "-f", sim.CredentialsFile(), "--client")
	c := sandbox.Bootstrap(b, "maas", "bench")
	c.MustRun(b, "enable-ha", "--wait")

	client, before := c.Dial(b), sim.Count(maassim.Match{})
	took := timed(func() {
		added, err := client.Machines().AddMachines(harness.Context(b), &musterv1.AddMachinesRequest{Model: model, Count: count})
		must(b, err)
		await(b, client, added.GetMachines(), hasStarted)
	})
	judge(ratio(took, deployTime) <= 1.25, "%d machines started in %s: %.2f x the deploy time (at most 1.25); %d API calls, at most %d in flight",
		count, rounded(took), ratio(took, deployTime), sim.Count(maassim.Match{})-before, sim.PeakInFlight())
	c.MustRun(b, "destroy-controller", c.Name, "--destroy-all-models", "--no-prompt")
}
