//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

var (
	idleUnits    = flag.Int("units", 1000, "units to leave idle")
	unitMachines = flag.Int("unit-machines", 10, "machines to spread them over")
)

func BenchmarkUnits(b *testing.B) {
	b.Run("tools", func(b *testing.B) { newUnitSite(b).measureTools(b) })
	b.Run("idle", func(b *testing.B) { newUnitSite(b).measureIdleUnits(b) })
}

const unitModel = "units"

// newUnitSite returns three controllers on the real local cloud, since hooks need real agents.
func newUnitSite(b *testing.B) *site {
	s := &site{Cluster: harness.New(b).Bootstrap(b, "local", "bench")}
	s.MustRun(b, "enable-ha", "--wait")
	s.WaitForControllers(b, "0", "1", "2")
	s.MustRun(b, "add-model", unitModel)
	s.client = s.Dial(b)
	return s
}

// runAndWait runs a command with --wait, for longer than the harness would.
func (s *site) runAndWait(b *testing.B, args ...string) {
	if result := s.StartWithin(b, stepTimeout, append(args, "--wait", "--timeout", stepTimeout.String())...).Wait(); result.Code != 0 {
		b.Fatal(result)
	}
}

func benchCharm(hooks testcharm.Files) testcharm.Files {
	return testcharm.Named("bench").With(testcharm.Files{"config.yaml": "options: {greeting: {type: string, default: hello}}\n"}).With(hooks)
}

// toolCalls are timed in turn. $i counts the calls.
var toolCalls = []struct {
	name, command string
	times         int
	// before is run before each call, and is not timed.
	before string
}{
	{"config-get", "config-get --format=json", 300, ":"},
	{"juju-log", "juju-log call $i", 300, ":"},
	{"status-set", "status-set active $i", 300, ":"},
	{"state-get", "state-get key", 300, ":"},
	{"state-set", "state-set key=$i", 300, ":"},
	{"is-leader on the leader", "is-leader", 300, ":"},
	// An agent uses the controllers' last yes for four seconds.
	{"is-leader on the leader, when it must ask the controllers", "is-leader", 9, "sleep 4.1"},
	{"leader-set, which waits for a write to raft", "leader-set key=$i", 300, ":"},
}

func (s *site) measureTools(b *testing.B) {
	const target = 10 * time.Millisecond
	folder := b.TempDir()
	// Reading bash's own clock starts no process.
	hook := fmt.Sprintf("#!/bin/bash\nset -e\ncd '%s'\n[ $(is-leader) = True ]\n", folder)
	for n, call := range toolCalls {
		hook += fmt.Sprintf("for ((i = 0; i < %d; i++)); do %s; began=${EPOCHREALTIME/./}; %s >/dev/null; echo $((${EPOCHREALTIME/./} - began))us; done >%d\n",
			call.times, call.before, call.command, n)
	}
	s.runAndWait(b, "deploy", benchCharm(testcharm.Files{"hooks/leader-elected": hook}).Archive(b))
	for n, call := range toolCalls {
		var calls sample
		for _, line := range wordsOf(b, filepath.Join(folder, fmt.Sprint(n))) {
			took, err := time.ParseDuration(line)
			must(b, err)
			calls = append(calls, took)
		}
		judge(calls.median() < target, "%s: %s (a median under %s)", call.name, calls, target)
	}
}

func (s *site) measureIdleUnits(b *testing.B) {
	const interval = time.Minute
	begun := filepath.Join(b.TempDir(), "begun")
	must(b, os.WriteFile(begun, nil, 0o600))
	charm := benchCharm(testcharm.Files{
		"hooks/start": "#!/bin/sh\nstatus-set active ready\n",
		"hooks/update-status": fmt.Sprintf("#!/bin/sh\nset -e\necho $JUJU_UNIT_NAME >>'%s'\n", begun) +
			"leads=$(is-leader)\nstatus-set active ready\ngreeting=$(config-get greeting)\njuju-log \"$greeting; leader: $leads\"\n",
	})
	s.runAndWait(b, "deploy", charm.Archive(b), "-n", fmt.Sprint(*unitMachines))
	machines := s.ModelStatus(b, unitModel).IDs()
	agents, withOne := map[string]int{}, map[string]memory{}
	for _, id := range machines {
		agents[id] = probe.Agent(b, s.ModelNode(b, unitModel, id))
		withOne[id] = memoryOf(b, agents[id])
	}
	each := *idleUnits/len(machines) - 1
	took := timed(func() {
		for some := range slices.Chunk(slices.Repeat(machines, each), mostAtOnce) {
			s.runAndWait(b, "add-unit", "bench", "-n", fmt.Sprint(len(some)), "--to", strings.Join(some, ","))
		}
	})
	note("%d more units started on each of %d machines in %s", each, len(machines), rounded(took))
	s.MustRun(b, "model-config", "update-status-hook-interval="+interval.String())
	units := s.ModelStatus(b, unitModel).Applications["bench"].UnitNames()

	// Reading a metric writes nothing, unlike status. Nothing else is asked of the cluster meanwhile.
	leader := s.addresses(b)[s.leader(b)]
	before := s.metric(b, leader, lastIndexMetric)
	// A unit begins its third hook only when the second has ended and any commit has landed.
	took = timed(func() { awaitMoreRuns(b, begun, units, 3) })
	entries := s.metric(b, leader, lastIndexMetric) - before
	judge(entries == 0, "%.0f entries were added to raft's log while each of %d units ran update-status at least twice, in %s (0)", entries, len(units), rounded(took))

	var added memory
	var threads float64
	for id, pid := range agents {
		now := memoryOf(b, pid)
		added = added.orMore(memory{anonymous: (now.anonymous - withOne[id].anonymous) / float64(each), peak: (now.peak - withOne[id].peak) / float64(each)})
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		must(b, err)
		threads = max(threads, numberAfter(b, string(status), "Threads:"))
	}
	judge(max(added.peak, added.anonymous) < 1, "a unit adds %.3f MiB to its agent's peak resident memory, and %.3f MiB of anonymous memory (under 1)", added.peak, added.anonymous)
	note("an agent with %d units has at most %.0f threads", each+1, threads)
	note("destroy-model took %s", rounded(timed(func() {
		if result := s.StartWithin(b, stepTimeout, "destroy-model", unitModel, "--no-prompt").Wait(); result.Code != 0 {
			b.Fatal(result)
		}
	})))
}

// awaitMoreRuns waits until each unit has added its name to a file so many more times.
func awaitMoreRuns(b *testing.B, path string, units []string, times int) {
	earlier := len(wordsOf(b, path))
	for deadline := time.Now().Add(stepTimeout); ; time.Sleep(time.Second) {
		runs := map[string]int{}
		for _, unit := range wordsOf(b, path)[earlier:] {
			runs[unit]++
		}
		behind := slices.IndexFunc(units, func(unit string) bool { return runs[unit] < times })
		if behind < 0 {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("%s has begun update-status %d times in %s", units[behind], runs[units[behind]], stepTimeout)
		}
	}
}

func wordsOf(b *testing.B, path string) []string {
	content, err := os.ReadFile(path)
	must(b, err)
	return strings.Fields(string(content))
}
