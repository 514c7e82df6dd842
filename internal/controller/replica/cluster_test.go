package replica

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

const (
	testPatience                   = time.Minute
	testCluster  plugins.ClusterID = "5d0c1f0e-8a57-4b3e-9d55-0f6f2f1c7a01"
	testModel    domain.ModelUUID  = "5d0c1f0e-8a57-4b3e-9d55-0f6f2f1c7a02"
)

// cluster is real replicas in one process, on loopback. Its writes add
// machines, whose numbers show a write that was lost or applied twice.
type cluster struct {
	t       *testing.T
	secrets domain.Secrets
	nodes   []*node
	writes  int
	timeout time.Duration
	repairs atomic.Int32

	mu    sync.Mutex
	peers map[domain.MemberID]netip.AddrPort
}

type node struct {
	// Replica is nil while the node is off.
	*Replica
	config Config
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() error) {
	t.Helper()
	deadline := time.Now().Add(testPatience)
	for err := holds(); err != nil; err = holds() {
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func newCluster(t *testing.T, voters int) *cluster {
	t.Helper()
	return newClusterWithTimeout(t, voters, 250*time.Millisecond)
}

func newClusterWithTimeout(t *testing.T, voters int, electionTimeout time.Duration) *cluster {
	t.Helper()
	c := &cluster{t: t, timeout: electionTimeout, secrets: must(pki.NewSecrets(testCluster, time.Now()))(t), peers: map[domain.MemberID]netip.AddrPort{}}
	dir, member := filepath.Join(t.TempDir(), "replica"), domain.NewMemberID()
	first := store.Initialise{Role: domain.Role{Member: member}, Seed: domain.Seed{
		Cluster: domain.Cluster{UUID: testCluster, Generation: 1},
		Model:   domain.Model{UUID: testModel, Name: domain.ControllerModelName},
		Cloud:   domain.Cloud{Name: "test"},
		Attempt: domain.Attempt{Claim: "founder"},
	}}
	check(t, Found(dir, first, time.Time{}))
	c.start(dir, member)
	for range voters - 1 {
		n := c.newNode()
		c.addLearner(n)
		c.converge()
		c.reshape(func(m domain.Membership) bool { return m.Votes(n.config.Member) }, n, (*Leadership).Promote)
	}
	c.converge()
	return c
}

// newNode starts an empty replica, which is no member yet.
func (c *cluster) newNode() *node {
	dir := filepath.Join(c.t.TempDir(), "replica")
	return c.start(dir, must(Prepare(dir))(c.t))
}

func (c *cluster) start(dir string, member domain.MemberID) *node {
	t := c.t
	key, keyPEM, err := pki.NewKey()
	check(t, err)
	identity := pki.Identity{Cluster: testCluster, Generation: 1, Machine: domain.MachineKey{Model: testModel, ID: "0"}, Claim: "founder", Member: member}
	certificate := must(tls.X509KeyPair([]byte(must(pki.Issue(c.secrets, identity, key.Public(), time.Now()))(t)), []byte(keyPEM)))(t)
	// On an address of its own, nothing takes the port while the node is off.
	probe := must(net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250))))(t)
	check(t, probe.Close())
	n := &node{config: Config{
		Dir: dir, Member: member, Address: netip.MustParseAddrPort(probe.Addr().String()), ElectionTimeout: c.timeout,
		CACert: func() string { return c.secrets.CACert }, Certificate: func() (*tls.Certificate, error) { return &certificate, nil },
		KnownAddresses: func() map[domain.MemberID]netip.AddrPort {
			c.mu.Lock()
			defer c.mu.Unlock()
			return maps.Clone(c.peers)
		},
		Repaired: func(string) { c.repairs.Add(1) },
		Clock:    clock.WallClock, Logger: slog.New(slog.DiscardHandler),
	}}
	c.route(n, n.config.Address)
	c.nodes = append(c.nodes, n)
	n.on(t)
	t.Cleanup(func() { n.off(t) })
	return n
}

// route says where the others are to dial a node.
func (c *cluster) route(n *node, address netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peers[n.config.Member] = address
}

func (n *node) on(t *testing.T) {
	t.Helper()
	n.Replica = must(Open(n.config))(t)
}

func (n *node) off(t *testing.T) {
	t.Helper()
	if n.Replica != nil {
		failed := n.Stopped()
		if err := n.Close(); err != nil && !failed {
			t.Error(err)
		}
		n.Replica = nil
	}
}

func (n *node) running() bool { return n.Replica != nil && !n.Stopped() }

func (c *cluster) leader() (leader *node, term *Leadership) {
	c.t.Helper()
	eventually(c.t, "a leader", func() error {
		for _, leader = range c.nodes {
			if leader.running() {
				if term, _ = leader.Leadership(); term != nil {
					return nil
				}
			}
		}
		return errors.New("there is none")
	})
	return leader, term
}

// others returns the running nodes but one.
func (c *cluster) others(but *node) (others []*node) {
	for _, n := range c.nodes {
		if n != but && n.running() {
			others = append(others, n)
		}
	}
	return others
}

func (c *cluster) follower() *node {
	leader, _ := c.leader()
	return c.others(leader)[0]
}

func (c *cluster) addLearner(n *node) {
	c.reshape(func(m domain.Membership) bool { return m.Has(n.config.Member) }, n, (*Leadership).AddLearner)
}

func (c *cluster) reshape(done func(domain.Membership) bool, n *node, change func(*Leadership, context.Context, domain.MemberID, uint64) error) {
	c.t.Helper()
	eventually(c.t, "the membership to change", func() error {
		_, term := c.leader()
		membership, err := store.Read(c.t.Context(), term.Store(), store.Reader.Membership)
		if err != nil || done(membership) {
			return err
		}
		return change(term, c.t.Context(), n.config.Member, membership.Index)
	})
}

func (n *node) addMachine(ctx context.Context, request string) (domain.MachineID, error) {
	origin := store.Origin{User: "admin", Request: domain.RequestID(request)}
	added, err := store.DoFor(ctx, n.Replica, origin, store.AddMachines{Model: testModel, Count: 1})
	if err != nil {
		return "", err
	}
	return added.IDs[0], nil
}

// write adds machines through each running node in turn, repeating a request until it is acknowledged.
func (c *cluster) write(count int) {
	c.t.Helper()
	for range count {
		c.writes++
		var id domain.MachineID
		eventually(c.t, "a write", func() (err error) {
			running := c.others(nil)
			id, err = running[c.writes%len(running)].addMachine(c.t.Context(), fmt.Sprint("write-", c.writes))
			return err
		})
		if string(id) != fmt.Sprint(c.writes) {
			c.t.Fatalf("write %d made machine %s", c.writes, id)
		}
	}
}

func (n *node) machines(t *testing.T) []domain.Machine {
	t.Helper()
	return must(store.Read(t.Context(), n.Store(), func(r store.Reader) ([]domain.Machine, error) { return r.Machines(testModel) }))(t)
}

func (n *node) wantWrites(t *testing.T, writes int) {
	t.Helper()
	if got := len(n.machines(t)) - 1; got != writes {
		t.Fatalf("member %s holds %d writes; want %d", n.config.Member, got, writes)
	}
}

// converge checks that every running node comes to hold every write, alike.
func (c *cluster) converge() {
	c.t.Helper()
	running := c.others(nil)
	for _, n := range running {
		eventually(c.t, "a member to catch up", func() error { return n.Sync(c.t.Context()) })
		n.wantWrites(c.t, c.writes)
		if diff := cmp.Diff(running[0].dump(c.t), n.dump(c.t)); diff != "" {
			c.t.Fatalf("the replicas differ:\n%s", diff)
		}
	}
}

// compact has each running node take a snapshot and drop the log before it.
func (c *cluster) compact() {
	c.t.Helper()
	c.converge()
	for _, n := range c.others(nil) {
		config := n.raft.ReloadableConfig()
		config.TrailingLogs = 0
		check(c.t, n.raft.ReloadConfig(config))
		check(c.t, n.raft.Snapshot().Error())
	}
}

func (c *cluster) health(n *node) domain.Health {
	_, term := c.leader()
	return term.Health(domain.Membership{Members: []domain.Member{{ID: n.config.Member}}})[n.config.Member]
}

func (n *node) dump(t *testing.T) string {
	t.Helper()
	return string(must(json.MarshalIndent(n.machines(t), "", " "))(t))
}
