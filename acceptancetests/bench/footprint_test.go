//go:build bench

package bench

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
)

var churned = flag.Int("churn", 14400, "machines to add and remove: an hour's worth, at four a second")

func BenchmarkIdleMemory(b *testing.B) {
	const idle = 30 * time.Second
	c := harness.New(b).Bootstrap(b, "local", "bench")
	c.MustRun(b, "enable-ha", "--wait")
	c.MustRun(b, "add-machine", "--wait")
	time.Sleep(idle)
	resident := func(id string) float64 { return memoryOf(b, probe.Agent(b, c.Node(b, id))).resident }
	agent, controller := resident("3"), max(resident("0"), resident("1"), resident("2"))
	judge(controller <= 64, "the largest idle controller has %.1f MiB (at most 64)", controller)
	judge(agent <= 25, "another idle agent has %.1f MiB (at most 25)", agent)
	plugin, err := probe.Plugin(b, c.Node(b, c.Leader(b)))
	must(b, err)
	note("the leader's plugin has %.1f MiB", memoryOf(b, plugin).resident)
}

func BenchmarkChurn(b *testing.B) {
	const (
		batch, readings = 100, 12
		// growth is what the last third's highest reading may have on the middle third's.
		growth = 1.1
	)
	s := newSite(b)
	leader := s.leader(b)
	address := s.addresses(b)[leader]
	gauges := []struct {
		name string
		read func() float64
		seen []float64
	}{
		{name: "memory (MiB)", read: func() float64 { return s.largest(b).resident }},
		{name: "goroutines", read: func() float64 { return s.metric(b, address, "go_goroutines") }},
		{name: "disk (MiB)", read: func() float64 { return diskUse(b, s.nodes[leader]) }},
	}
	took := timed(func() {
		for range readings {
			for range *churned / readings / batch {
				s.remove(b, s.add(b, batch))
			}
			for i := range gauges {
				gauges[i].seen = append(gauges[i].seen, gauges[i].read())
			}
		}
	})
	s.profile(b, "churn", time.Second)()
	note("%d machines were added and removed in %s", *churned, rounded(took))
	for _, gauge := range gauges {
		middle, last := slices.Max(gauge.seen[readings/3:2*readings/3]), slices.Max(gauge.seen[2*readings/3:])
		judge(last <= growth*middle, "%s: %.0f; the last third is %.2f x the middle (at most %.1f)", gauge.name, gauge.seen, last/middle, growth)
	}
}
