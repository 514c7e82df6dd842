package chaos

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "the seed of the faults and the clients; 0 picks one")
	faultsFlag = flag.Int("faults", defaultFaults, "how many faults to cause")
)

// scene is what a fault acts on.
type scene struct {
	*workload
	// nodes has the leader first.
	nodes []harness.Node
	// other is one of them, at random.
	other harness.Node
}

// serviceGoesOn waits for writes to be acknowledged, which needs a majority.
func (s scene) serviceGoesOn(t *testing.T) {
	t.Helper()
	await(t, "writes to be acknowledged", &s.written, 4*clients)
}

func (s scene) kill(t *testing.T, meanwhile func(*testing.T), nodes ...harness.Node) {
	t.Helper()
	for _, node := range nodes {
		node.PowerCut(t)
	}
	meanwhile(t)
	for _, node := range nodes {
		node.PowerOn(t)
	}
}

func (s scene) freeze(t *testing.T, meanwhile func(*testing.T), nodes ...harness.Node) {
	t.Helper()
	for _, node := range nodes {
		node.Freeze(t)
	}
	meanwhile(t)
	for _, node := range nodes {
		node.Thaw(t)
	}
}

func (s scene) callsFail(t *testing.T) {
	t.Helper()
	await(t, "calls to end", &s.finished, clients)
}

func (s scene) killPlugin(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "a plugin to kill", func() error {
		for _, node := range s.nodes {
			if pid, err := probe.Plugin(t, node); err == nil {
				return syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		return errors.New("no controller runs one")
	})
}

type fault struct {
	name  string
	cause func(*testing.T, scene)
}

var faults = []fault{
	{"kill the leader", func(t *testing.T, s scene) { s.kill(t, s.serviceGoesOn, s.nodes[0]) }},
	{"freeze the leader", func(t *testing.T, s scene) { s.freeze(t, s.serviceGoesOn, s.nodes[0]) }},
	{"kill the plugin", func(t *testing.T, s scene) { s.killPlugin(t) }},
	{"restart all", func(t *testing.T, s scene) { s.kill(t, func(*testing.T) {}, s.nodes...) }},
	{"freeze any one", func(t *testing.T, s scene) { s.freeze(t, s.serviceGoesOn, s.other) }},
	// What the leader logs alone is then overwritten, or committed late.
	{"freeze the followers, and kill the leader", func(t *testing.T, s scene) {
		s.freeze(t, func(t *testing.T) {
			s.callsFail(t)
			s.nodes[0].PowerCut(t)
		}, s.nodes[1:]...)
		s.serviceGoesOn(t)
		s.nodes[0].PowerOn(t)
	}},
	{"restart any one", func(t *testing.T, s scene) { s.kill(t, func(*testing.T) {}, s.other) }},
	{"kill the followers", func(t *testing.T, s scene) { s.kill(t, s.callsFail, s.nodes[1:]...) }},
}

func TestFaultsLeaveTheHistoryLinearizableAndTheReplicasIdentical(t *testing.T) {
	seed := cmp.Or(*seedFlag, rand.Uint64())
	// Not t.Log, which a timeout would lose.
	fmt.Printf("chaos: -seed %d -faults %d\n", seed, *faultsFlag)
	random := rand.New(rand.NewPCG(seed, 0))

	c := harness.New(t).Bootstrap(t, "local", "chaos")
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, "0", "1", "2")
	// A call that a killed leader leaves unanswered holds up the clean-up for five call timeouts.
	c.MustRun(t, "model-config", "boot-delay=5h", "provider-call-timeout=10s", registerKey+"="+registerZero.String())
	nodes := []harness.Node{c.Node(t, "0"), c.Node(t, "1"), c.Node(t, "2")}

	w, stop := startWorkload(t, c, seed)
	defer stop()
	var deck []int
	for i := range *faultsFlag {
		// Every kind comes up once before any does again.
		if len(deck) == 0 {
			deck = random.Perm(len(faults))
		}
		next := faults[deck[0]]
		deck = deck[1:]
		leader, err := strconv.Atoi(c.Leader(t))
		if err != nil {
			t.Fatal(err)
		}
		s := scene{workload: w, nodes: slices.Concat(nodes[leader:], nodes[:leader]), other: nodes[random.IntN(controllers)]}
		t.Logf("fault %d: %s (machine %d leads)", i+1, next.name, leader)
		next.cause(t, s)
		s.serviceGoesOn(t)
	}
	stop()

	// The last read and count show whatever was lost or doubled before them.
	c.WaitForControllers(t, "0", "1", "2")
	client := c.Dial(t)
	for _, action := range []verb{read, count} {
		harness.Eventually(t, "a last call", func() error { return w.call(harness.Context(t), clients, client, action) })
	}
	harness.Eventually(t, "only the controllers to be left", func() error {
		left, err := w.removeMachines(harness.Context(t), client, 0)
		if instances := c.Instances(); err == nil && (left > 0 || len(instances) != controllers) {
			err = fmt.Errorf("there are %d other machines, and instances %v", left, instances)
		}
		return err
	})
	probe.WaitForSameState(t, nodes...)

	unknown := len(slices.DeleteFunc(slices.Clone(w.calls), func(c call) bool { return !c.unknown }))
	t.Logf("%d calls, %d of them unanswered; %d writes acknowledged, %d machines made", len(w.calls), unknown, w.written.Load(), len(w.sums))
	if got := verdict(w.calls, w.sums); got != porcupine.Ok {
		for _, call := range w.calls {
			t.Logf("%+v", call)
		}
		t.Errorf("the history of seed %d is %s", seed, got)
	}
}
