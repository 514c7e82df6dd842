//go:build bench

package bench

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/netip"
	"path"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/plugins"
)

// hosting boots nodes as agents in this process, once on is set.
type hosting struct {
	maassim.Booter
	agents *agents
	on     atomic.Bool
}

func (h *hosting) Prepare(ctx context.Context, deployment maassim.Deployment) (maassim.Host, error) {
	host, err := h.Booter.Prepare(ctx, deployment)
	if err != nil || !h.on.Load() {
		return host, err
	}
	return hostedNode{Host: host, agents: h.agents, deployment: deployment}, nil
}

type hostedNode struct {
	maassim.Host
	agents     *agents
	deployment maassim.Deployment
}

func (n hostedNode) Boot(context.Context) error {
	var userData struct {
		Files []struct{ Path, Encoding, Content string } `yaml:"write_files"`
	}
	if err := yaml.Unmarshal(n.deployment.UserData, &userData); err != nil {
		return err
	}
	files := map[string][]byte{}
	for _, file := range userData.Files {
		content := []byte(file.Content)
		if file.Encoding == "b64" {
			var err error
			if content, err = base64.StdEncoding.DecodeString(file.Content); err != nil {
				return err
			}
		}
		files[path.Base(file.Path)] = content
	}
	return n.agents.Boot(plugins.InstanceID(n.deployment.SystemID), files)
}

func (n hostedNode) Stop(ctx context.Context, wipe bool) error {
	n.agents.Wipe(plugins.InstanceID(n.deployment.SystemID))
	return n.Host.Stop(ctx, wipe)
}

// mostInFlight is the MAAS provider's cap.
const mostInFlight = 8

func BenchmarkMAAS(b *testing.B) {
	b.Run("hosted", func(b *testing.B) { deployOnMAAS(b, true) })
	// Each node then downloads, checks and starts the agent, on the controllers' own cores.
	b.Run("processes", func(b *testing.B) { deployOnMAAS(b, false) })
}

func deployOnMAAS(b *testing.B, hosted bool) {
	const count, deployTime, space = 200, 20 * time.Second, "space-first"
	inventory := maassim.Inventory{DeployTime: deployTime, Spaces: map[string]netip.Prefix{space: netip.MustParsePrefix("127.79.0.0/16")}}
	for i := range count + 3 {
		inventory.Nodes = append(inventory.Nodes, maassim.Node{
			Name: fmt.Sprintf("node-%d", i), Zone: fmt.Sprintf("zone%d", i%3), Cores: 8, Mem: 32768, Spaces: []string{space},
		})
	}
	booter, sandbox := &hosting{agents: newAgents(b)}, harness.New(b)
	sim, err := maassim.Start(context.WithoutCancel(b.Context()), maassim.Config{
		Inventory: inventory, Dir: sandbox.MAASDir(),
		Wrap: func(processes maassim.Booter) maassim.Booter { booter.Booter = processes; return booter },
	})
	must(b, err)
	defer func() { must(b, sim.Close()) }()
	sandbox.MustRun(b, "add-cloud", "maas", "-f", sim.CloudsFile(), "--client")
	sandbox.MustRun(b, "add-credential", "maas", "-f", sim.CredentialsFile(), "--client")
	c := sandbox.Bootstrap(b, "maas", "bench")
	c.MustRun(b, "enable-ha", "--wait")

	booter.on.Store(hosted)
	client, before := c.Dial(b), sim.Count(maassim.Match{})
	took := timed(func() {
		added, err := client.Machines().AddMachines(harness.Context(b), &musterv1.AddMachinesRequest{Model: model, Count: count})
		must(b, err)
		await(b, client, added.GetMachines(), hasStarted)
	})
	judge(ratio(took, deployTime) <= 1.25 && sim.PeakInFlight() <= mostInFlight, "%d machines started in %s: %.2f x the deploy time (at most 1.25); %d API calls, %d in flight at most (the cap is %d)",
		count, rounded(took), ratio(took, deployTime), sim.Count(maassim.Match{})-before, sim.PeakInFlight(), mostInFlight)
	c.MustRun(b, "destroy-controller", c.Name, "--destroy-all-models", "--no-prompt")
}
