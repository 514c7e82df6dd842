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

var churned = flag.Int("churn", 7200, "machines to add and remove: an hour's worth, at two a second")

func BenchmarkIdleMemory(b *testing.B) {
	const idle = 30 * time.Second
	c := harness.New(b).Bootstrap(b, "local", "bench")
	c.MustRun(b, "enable-ha", "--wait")
	c.MustRun(b, "add-machine", "--wait")
	time.Sleep(idle)
	of := func(id string) memory { return memoryOf(b, probe.Agent(b, c.Node(b, id))) }
	agent, controller := of("3"), of("0").orMore(of("1")).orMore(of("2"))
	judge(controller.anonymous <= 64, "the largest idle controller has %s (at most 64 anonymous)", controller)
	judge(agent.anonymous <= 25, "another idle agent has %s (at most 25 anonymous)", agent)
	plugin, err := probe.Plugin(b, c.Node(b, c.Leader(b)))
	must(b, err)
	note("the leader's plugin has %s", memoryOf(b, plugin))
}

func BenchmarkChurn(b *testing.B) {
	const (
		batch, readings = 100, 12
		// growth is what the last third's highest reading may have on the middle third's.
		growth = 1.1
	)
	s := newSite(b)
	// At its default, debug-log's store would take some hours of this to fill.
	s.MustRun(b, "controller-config", "model-logs-size=1M")
	addresses := s.addresses(b)
	highest := func(read func(id string) float64) func() float64 {
		return func() float64 { return max(read("0"), read("1"), read("2")) }
	}
	gauges := []struct {
		name string
		read func() float64
		seen []float64
	}{
		{name: "anonymous memory (MiB)", read: func() float64 { return s.largest(b).anonymous }},
		{name: "goroutines", read: highest(func(id string) float64 { return s.metric(b, addresses[id], "go_goroutines") })},
		{name: "disk (MiB)", read: highest(func(id string) float64 { data, _ := diskUse(b, s.nodes[id]); return data })},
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
	_, logged := diskUse(b, s.nodes[s.leader(b)])
	note("the leader wrote %.1f MiB to standard error", logged)
	for _, gauge := range gauges {
		middle, last := slices.Max(gauge.seen[readings/3:2*readings/3]), slices.Max(gauge.seen[2*readings/3:])
		judge(last <= growth*middle, "%s: %.4g; the last third is %.2f x the middle (at most %.1f)", gauge.name, gauge.seen, last/middle, growth)
	}
}
