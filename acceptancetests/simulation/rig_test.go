package simulation

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	clusterID plugins.ClusterID = "cluster"
	cloudName domain.CloudName  = "cloud"
	modelID   domain.ModelUUID  = "model"
)

// rig is what runs share, because it is slow to make: open stores, and
// settled clusters to start from. It must stay within one synctest bubble.
type rig struct {
	// stores has one for each cluster, and then staleSlot.
	stores   [3]*store.Store
	openings []opening
	// withUnits and withRelations are where those runs start.
	withUnits, withRelations opening
	// fleets are where those with rolling operations and no units start.
	fleets []opening
}

// staleSlot is the store that a deposed leader reads.
const staleSlot = 2

// opening is a world at rest.
type opening struct {
	snapshot []byte
	nodes    []node
	serial   int
	// workloads is nil if it has no units.
	workloads *workloads
}

// scratchDir is in memory if it can be: the stores write a great deal, and keep nothing.
func scratchDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "muster-simulation-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func newRig(t *testing.T) *rig {
	r := &rig{}
	for i := range r.stores {
		s, err := store.Open(scratchDir(t))
		if err != nil {
			t.Fatal(err)
		}
		r.stores[i] = s
		t.Cleanup(func() {
			if err := s.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	w := r.newWorld(0, true)
	w.bootstrap()
	// Each opening grows out of the last, and is used for so many seeds in ten.
	for _, stage := range []struct {
		share int
		grow  func(*cluster)
	}{
		{2, func(*cluster) {}},
		{4, func(c *cluster) { c.operator.enableHA(store.EnableHA{Count: 3}) }},
		{3, func(*cluster) { addMachine(w) }},
		{1, func(c *cluster) { c.operator.enableHA(store.EnableHA{Count: 5}) }},
	} {
		stage.grow(w.latest())
		start := w.rest(t)
		for range stage.share {
			r.openings = append(r.openings, start)
		}
	}
	w.close()

	r.withUnits = r.openingWith(t, (*world).deployFirstUnits)
	r.withRelations = r.openingWith(t, (*world).deployRelatedUnits)
	r.fleets = r.fleetOpenings(t)
	return r
}

func (r *rig) openingWith(t *testing.T, deploy func(*world)) opening {
	w := r.newWorld(0, true)
	defer w.close()
	w.workloads = newWorkloads()
	w.open(r.openings[threeControllers])
	deploy(w)
	return w.rest(t)
}

// threeControllers is the index of an opening that has those and nothing else.
const threeControllers = 2

// rest lets a world without faults settle, and returns it as an opening.
func (w *world) rest(t *testing.T) opening {
	if w.settle(); w.failure != "" {
		t.Fatalf("with no fault at all: %s\n%s", w.failure, w.story())
	}
	start := opening{snapshot: w.latest().snapshot(), serial: w.serial, workloads: w.workloads}
	for _, n := range w.nodes {
		if !n.free() {
			start.nodes = append(start.nodes, *n)
		}
	}
	return start
}

func (r *rig) load(slot int, snapshot []byte, log []store.Entry) (*store.Store, error) {
	if snapshot == nil {
		return r.stores[slot], nil
	}
	s := r.stores[slot]
	err := s.Restore(bytes.NewReader(snapshot))
	if err == nil && len(log) > 0 {
		_, err = s.Apply(log)
	}
	return s, err
}

func (r *rig) newWorld(seed uint64, tracing bool) *world {
	w := &world{rig: r, rand: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), history: newHistory(), reached: tally{}, tracing: tracing, inspects: true}
	w.agents, w.region, w.cloudChecks = agents{w}, region{w}, cloudChecks{w}
	return w
}

// run plays one seed to its end, or to its first failure.
func (r *rig) run(seed uint64, tracing bool) *world {
	w := r.newWorld(seed, tracing)
	defer w.close()
	start := pick(w, r.openings)
	switch {
	case hasRelations(seed):
		start, w.workloads = r.withRelations, r.withRelations.workloads.nextDay()
	case hasUnits(seed):
		start, w.workloads = r.withUnits, r.withUnits.workloads.nextDay()
	case hasRolling(seed):
		start = pick(w, r.fleets)
	}
	if hasRolling(seed) {
		w.rolling = &rolling{commands: map[commandKey]*commandRun{}, removed: map[domain.MachineID]bool{}}
	}
	w.open(start)
	w.storm()
	w.settle()
	return w
}

func (w *world) open(start opening) {
	w.serial, w.backup = start.serial, start.snapshot
	for _, n := range start.nodes {
		w.nodes = append(w.nodes, &n)
	}
	// A small pool makes the same nodes come back.
	for range w.rand.IntN(4) {
		w.region.addNode(pick(w, []string{"a", "b", "c"}))
	}
	c := w.openCluster(1, start.snapshot)
	w.logf("starting from machines %v and members %v", c.ids, c.membership.Members)
	c.raft.elect()
}

func (w *world) close() {
	for len(w.deployers) > 0 {
		w.deployers[0].stop()
	}
	for len(w.hostings) > 0 {
		w.hostings[0].stop()
	}
	for _, c := range w.clusters {
		c.close()
	}
}

func (c *cluster) snapshot() []byte {
	var content bytes.Buffer
	if snapshot, err := c.store.Snapshot(context.Background()); c.ok(err) {
		_, err = snapshot.WriteTo(&content)
		c.ok(errors.Join(err, snapshot.Close()))
	}
	return content.Bytes()
}

// found is the client's part in a bootstrap or a restore: it starts a first
// controller on a node.
func (c *cluster) found(n *node, machine domain.MachineID) (domain.Attempt, domain.Role) {
	claim, member := c.newClaim(), c.newMember(machine)
	n.claim, n.state = claim, plugins.StateRunning
	n.mark = plugins.Mark{Cluster: clusterID, Generation: c.generation, Claim: claim, Model: string(modelID), Machine: string(machine)}
	n.agent = agent{generation: c.generation, issued: c.generation, claim: claim, member: member, joined: true, up: true}
	return domain.Attempt{Claim: claim, Instance: n.instance(), Candidate: plugins.Candidate{ID: string(n.id), Hardware: n.instance().Hardware}}, domain.Role{Member: member, PeerAddress: n.address}
}

// begin commits a cluster's first command, which needs no leader, and makes
// its founder the only member.
func begin[R any](c *cluster, founder domain.MemberID, command store.Command[R]) {
	envelope, err := store.Seal(store.Origin{User: domain.AdminUser}, command)
	c.ok(err)
	if outcome := c.commit("operator", envelope); outcome.Refusal != nil {
		c.ok(outcome.Refusal)
	}
	c.apply(store.Entry{Members: []domain.Member{{ID: founder, Voter: true}}})
}

func modelConfig() config.Values {
	return config.Values{"provider-call-timeout": callTimeout.String(), "provisioning-timeout": provisioningTimeout.String(), "provisioning-retries": "1"}
}

func (w *world) bootstrap() {
	for _, zone := range []string{"a", "a", "b", "b", "c", "c"} {
		w.region.addNode(zone)
	}
	c := w.openCluster(1, nil)
	attempt, role := c.found(w.nodes[0], "0")
	begin(c, role.Member, store.Initialise{Role: role, KeyDigest: "key", Seed: domain.Seed{
		Cluster:  domain.Cluster{UUID: clusterID, Generation: 1, Version: version, Config: config.Values{"ha-replace-after": replaceAfter.String()}},
		Model:    domain.Model{UUID: modelID, Name: domain.ControllerModelName, Config: modelConfig()},
		Cloud:    domain.Cloud{Name: cloudName},
		Admin:    domain.User{Name: domain.AdminUser},
		Binaries: []domain.Binary{{Name: domain.AgentBinary, Arch: "amd64"}, {Name: domain.PluginBinary(domain.ContainerType), Arch: "amd64"}},
		Attempt:  attempt,
	}})
}
