//go:build bench

package bench

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

var (
	peerCounts   = flag.String("peers", "25,50,100", "the numbers of peers to measure, in rising order")
	peerMachines = flag.Int("peer-machines", 10, "machines to spread 100 peers over; other numbers get their share")
	peerReads    = flag.Int("peer-reads", 25, "one relation-changed hook in so many calls relation-get")
)

const (
	unitBytesMetric = "muster_unit_update_bytes_total"
	// The target is for so many peers to settle in so long.
	targetPeers, targetSettling = 100, 30 * time.Second
)

// BenchmarkPeers grows one application, and at each size has every unit write once to its peers.
func BenchmarkPeers(b *testing.B) {
	var counts []int
	for text := range strings.SplitSeq(*peerCounts, ",") {
		count, err := strconv.Atoi(text)
		if err != nil || count < 2 || len(counts) > 0 && count <= slices.Max(counts) {
			b.Fatalf("-peers takes rising numbers from 2 up, such as 25,50,100, and not %q", *peerCounts)
		}
		counts = append(counts, count)
	}
	if *peerReads < 1 {
		b.Fatalf("-peer-reads must be at least 1, and not %d", *peerReads)
	}
	p := newPeers(b)
	var sent []float64
	for i, count := range counts {
		p.growTo(b, count)
		if sent = append(sent, p.measureRound(b)); i > 0 {
			more, growth := ratio(count, counts[i-1]), sent[i]/sent[i-1]
			judge(growth <= more*more, "%.2f times the peers were sent %.2f times the bytes (at most the square, %.2f)", more, growth, more*more)
		}
	}
}

// hearingHook notes the peer that it runs for. For a share of the pairs of units, it notes what that peer wrote instead.
// Only those start another program, which costs more than the shell does.
const hearingHook = `#!/bin/sh
own=${JUJU_UNIT_NAME#*/} other=${JUJU_REMOTE_UNIT#*/}
exec >>'%s'/$own
[ $(((own + other) %% %d)) != 0 ] || exec relation-get said
echo $JUJU_REMOTE_UNIT
`

// peers is a site with one application, whose units write their config to each other.
type peers struct {
	*site
	// heard has a file for each unit, with a line for each relation-changed hook.
	heard           string
	units, machines []string
}

func newPeers(b *testing.B) *peers {
	p := &peers{site: newUnitSite(b), heard: b.TempDir()}
	p.nodes = map[string]harness.Node{}
	for id := range p.addresses(b) {
		p.nodes[id] = p.ModelNode(b, model, id)
	}
	p.runAndWait(b, "deploy", benchCharm(testcharm.Files{
		"config.yaml":                 "options: {greeting: {type: string, default: hello}, unsaid: {type: int}}\n",
		"hooks/config-changed":        "#!/bin/sh\nset -e\nrelation-set -r $(relation-ids ring) said=$JUJU_UNIT_NAME:$(config-get greeting)\n",
		"hooks/ring-relation-changed": fmt.Sprintf(hearingHook, p.heard, *peerReads),
	}).WithMetadata("peers: {ring: {interface: ring}}").Archive(b))
	p.look(b)
	return p
}

func (p *peers) look(b *testing.B) {
	status := p.ModelStatus(b, unitModel)
	p.units, p.machines = status.Applications["bench"].UnitNames(), status.IDs()
}

// growTo adds units, and machines in proportion. On a fixed number of machines the bytes would grow only as the units do.
func (p *peers) growTo(b *testing.B, count int) {
	took := timed(func() {
		if more := min(count**peerMachines/targetPeers-len(p.machines), count-len(p.units)); more > 0 {
			p.runAndWait(b, "add-machine", "-n", fmt.Sprint(more))
			p.look(b)
		}
		load := map[string]int{}
		for _, unit := range p.ModelStatus(b, unitModel).Units() {
			load[unit.Machine]++
		}
		var places []string
		for range count - len(p.units) {
			emptiest := slices.MinFunc(p.machines, func(x, y string) int { return load[x] - load[y] })
			load[emptiest]++
			places = append(places, emptiest)
		}
		p.runAndWait(b, "add-unit", "bench", "-n", fmt.Sprint(len(places)), "--to", strings.Join(places, ","))
		p.look(b)
		// add-unit waits only for the new units. A change of config waits for all, and so for the old ones to have met the new.
		p.runAndWait(b, "config", "bench", fmt.Sprintf("unsaid=%d", count))
	})
	note("%d peers on %d machines had all joined in %s", len(p.units), len(p.machines), rounded(took))
}

// measureRound has each unit write once, and returns the bytes that the controllers sent for it.
func (p *peers) measureRound(b *testing.B) (sent float64) {
	count := len(p.units)
	greeting := fmt.Sprintf("round-of-%d", count)
	for _, unit := range p.units {
		must(b, os.WriteFile(p.heardBy(unit), nil, 0o600))
	}
	agents, controllers := map[string]int{}, map[string]int{}
	for _, id := range p.machines {
		agents[id] = probe.Agent(b, p.ModelNode(b, unitModel, id))
	}
	for id, node := range p.nodes {
		controllers[id] = probe.Agent(b, node)
	}
	addresses := slices.Collect(maps.Values(p.addresses(b)))
	read := func() (now peerCosts) {
		for _, address := range addresses {
			now.sent += p.metric(b, address, unitBytesMetric)
			now.entries = max(now.entries, p.metric(b, address, lastIndexMetric))
		}
		awaitNoChildren(b, agents)
		now.agents, now.hooks = processorTime(b, agents)
		now.controllers, _ = processorTime(b, controllers)
		return now
	}

	name := fmt.Sprintf("peers-%d", count)
	defer p.profile(b, name, 10*time.Second)()
	defer p.profileAgent(b, name, p.machines[0])()
	before := read()
	took := timed(func() { p.runAndWait(b, "config", "bench", "greeting="+greeting) })
	// This comes first, so that no hook which ran after the wait can count.
	hooks, reads := p.checkHeard(b, greeting)
	cost := read().since(before)

	if count == targetPeers {
		judge(took < targetSettling, "%d peers each wrote once, and had settled in %s (under %s)", count, rounded(took), targetSettling)
	} else {
		note("%d peers each wrote once, and had settled in %s", count, rounded(took))
	}
	note("%d relation-changed hooks, of which %d read data, took %.1f CPU-seconds: %.1f in the agents, %.1f in the controllers, and %.1f in hooks and their tools",
		hooks, reads, (cost.agents + cost.controllers + cost.hooks).Seconds(), cost.agents.Seconds(), cost.controllers.Seconds(), cost.hooks.Seconds())
	note("the controllers sent %.0f bytes about units, and added %.0f entries to raft's log", cost.sent, cost.entries)
	return cost.sent
}

func (p *peers) heardBy(unit string) string { return filepath.Join(p.heard, filepath.Base(unit)) }

// checkHeard fails unless each unit has run a hook for every other, and each hook that read data got the greeting.
func (p *peers) checkHeard(b *testing.B, greeting string) (hooks, reads int) {
	for _, unit := range p.units {
		heard := wordsOf(b, p.heardBy(unit))
		hooks += len(heard)
		for _, other := range p.units {
			switch {
			case other == unit, slices.Contains(heard, other):
			case slices.Contains(heard, other+":"+greeting):
				reads++
			default:
				b.Fatalf("%s is settled, but has not heard %s from %s; it has heard %s", unit, greeting, other, heard)
			}
		}
	}
	return hooks, reads
}

// peerCosts is a reading of counters that only rise.
type peerCosts struct {
	sent, entries              float64
	agents, controllers, hooks time.Duration
}

func (c peerCosts) since(earlier peerCosts) peerCosts {
	return peerCosts{
		sent: c.sent - earlier.sent, entries: c.entries - earlier.entries,
		agents: c.agents - earlier.agents, controllers: c.controllers - earlier.controllers, hooks: c.hooks - earlier.hooks,
	}
}
