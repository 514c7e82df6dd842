//go:build bench

package bench

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

var fleet = flag.Int("machines", 10000, "the size of the fleet")

const (
	memoryLimit    = 512
	attachedMetric = "muster_agents_attached"
)

// provisioning is the cost of bringing machines from nothing to started.
type provisioning struct {
	machines []string
	took     time.Duration
	calls    int
}

func (s *site) provision(b *testing.B, count int) provisioning {
	before := s.cloudCalls()
	var cost provisioning
	cost.took = timed(func() { cost.machines = s.add(b, count) })
	cost.calls = s.cloudCalls() - before
	note("%d machines started in %s, with %d cloud calls", count, rounded(cost.took), cost.calls)
	return cost
}

// change is the median cost of two changes to one machine.
type change struct{ report, addition time.Duration }

func (s *site) changeOne(b *testing.B) change {
	agent, w := s.agents.all()[0], newWatchers(b)
	client := agent.takeOver(b, s.addresses(b)[s.leader(b)])
	w.attach(b, client, client)
	reports, _ := w.latencies(b, 200, 10*time.Millisecond)
	w.stop()
	must(b, agent.start())
	var additions sample
	for range 20 {
		var ids []string
		additions = append(additions, timed(func() { ids = s.add(b, 1) }))
		s.remove(b, ids)
	}
	return change{report: reports.median(), addition: additions.median()}
}

func BenchmarkFleet(b *testing.B) {
	var amongFew change
	var tenth provisioning
	b.Run("hundredth", func(b *testing.B) {
		s := newSite(b)
		s.add(b, *fleet/100)
		amongFew = s.changeOne(b)
	})
	b.Run("tenth", func(b *testing.B) { tenth = newSite(b).provision(b, *fleet/10) })
	b.Run("whole", func(b *testing.B) {
		s := newSite(b)
		wait := s.profile(b, "provisioning", 10*time.Second)
		whole := s.provision(b, *fleet)
		wait()
		judge(ratio(whole.took, tenth.took) <= 12, "ten times the machines took %.1f x the time (at most 12)", ratio(whole.took, tenth.took))
		judge(whole.calls <= 10*tenth.calls, "ten times the machines took %.3f x the cloud calls (at most 10)", ratio(whole.calls, tenth.calls))
		s.measureIdleness(b)

		amongAll := s.changeOne(b)
		judge(amongAll.report <= 2*amongFew.report, "a report reaches its watch in %s among %d, and %s among %d: %.2f x (at most 2)",
			rounded(amongAll.report), *fleet, rounded(amongFew.report), *fleet/100, ratio(amongAll.report, amongFew.report))
		judge(amongAll.addition <= 2*amongFew.addition, "one more machine starts in %s among %d, and %s among %d: %.2f x (at most 2)",
			rounded(amongAll.addition), *fleet, rounded(amongFew.addition), *fleet/100, ratio(amongAll.addition, amongFew.addition))
		s.measureStatus(b)
		used := s.largest(b)
		judge(used.peak <= memoryLimit, "the largest controller has %s (at most %d at its peak)", used, memoryLimit)
		s.measureLossOfLeader(b)
		s.measureDestruction(b)
	})
}

// measureIdleness begins after one more listing of the cloud, and lasts for two.
func (s *site) measureIdleness(b *testing.B) {
	const settling, span = 20 * time.Second, 35 * time.Second
	leader := s.addresses(b)[s.leader(b)]
	defer s.profile(b, "idle", span)()
	time.Sleep(settling)
	before := s.metric(b, leader, lastIndexMetric)
	time.Sleep(span)
	entries := s.metric(b, leader, lastIndexMetric) - before
	judge(entries == 0, "%.0f entries were added to raft's log in %s of idleness (0)", entries, span)
}

func (s *site) measureStatus(b *testing.B) {
	defer s.profile(b, "status", 3*time.Second)()
	var runs sample
	var result harness.Result
	for range 7 {
		runs = append(runs, timed(func() { result = s.MustRun(b, "status", "--format", "json") }))
	}
	var status harness.Status
	must(b, json.Unmarshal([]byte(result.Stdout), &status))
	judge(runs.median() < time.Second, "status --format json of %d machines, %.1f MiB: %s (under 1s)",
		len(status.Machines), float64(len(result.Stdout))/mebibyte, runs)
}

// measureDestruction resumes the command, since the harness gives none more than a few minutes.
func (s *site) measureDestruction(b *testing.B) {
	began, outages := time.Now(), 0
	for {
		result := s.Run(b, "destroy-controller", s.Name, "--no-prompt", "--timeout", "3m")
		outages += strings.Count(result.Stderr, "controller: answers again")
		if result.Code == 0 {
			break
		} else if !strings.Contains(result.Stderr, "timed out after 3m") || time.Since(began) > stepTimeout {
			b.Fatal(result)
		}
	}
	note("with one controller down, destroy-controller took %s, and waited out %d outages", rounded(time.Since(began)), outages)
}

// measureLossOfLeader goes on looking until every grace period has run out.
func (s *site) measureLossOfLeader(b *testing.B) {
	const span, pause = 50 * time.Second, 3 * time.Second
	leader, addresses := s.leader(b), s.addresses(b)
	note("the leader has %.0f agents attached", s.metric(b, addresses[leader], attachedMetric))
	delete(addresses, leader)
	var survivor string
	for _, survivor = range addresses {
	}
	term := s.metric(b, survivor, termMetric)
	began := time.Now()
	s.nodes[leader].PowerCut(b)
	var allAttached time.Duration
	shownDown, reads := map[string]bool{}, 0
	for ; time.Since(began) < span; time.Sleep(pause) {
		attached := 0
		for _, address := range addresses {
			attached += int(s.metric(b, address, attachedMetric))
		}
		if allAttached == 0 && attached >= *fleet+len(addresses) {
			allAttached = time.Since(began)
		}
		status, err := s.client.Machines().Status(harness.Context(b), &musterv1.StatusRequest{Model: model})
		must(b, err)
		reads++
		for _, machine := range status.GetMachines() {
			if machine.GetId() != leader && !hasStarted(machine) {
				shownDown[machine.GetId()] = true
			}
		}
	}
	s.profile(b, "one-down", time.Second)()
	judge(len(shownDown) == 0, "with the leader killed, %d live machines were shown down in %d reads (0); the term rose by %.0f",
		len(shownDown), reads, s.metric(b, survivor, termMetric)-term)
	judge(allAttached > 0 && allAttached <= 30*time.Second, "all were attached again within %s (30s; 0s means never)", rounded(allAttached))
	used := s.largest(b)
	judge(used.peak <= memoryLimit, "with one down, the largest controller has %s (at most %d at its peak)", used, memoryLimit)
}
