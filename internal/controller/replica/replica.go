package replica

import (
	"context"
	"crypto/tls"
	stderrors "errors"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Config is what a replica runs with.
type Config struct {
	// Dir is the replica's folder. It must already hold Member's log: see [Prepare].
	Dir string
	// Member is the id that the log in Dir is named for.
	Member domain.MemberID
	// Address is where to listen for the other members, and where to dial them from.
	Address netip.AddrPort
	// ElectionTimeout is how long the leader may be silent before an election.
	ElectionTimeout time.Duration
	// CACert returns the cluster's certificate authorities, in PEM, at each handshake.
	CACert func() string
	// Certificate returns this controller's, at each handshake, so that it can be renewed.
	Certificate func() (*tls.Certificate, error)
	// KnownAddresses says where to find members that the state has no address for.
	KnownAddresses func() map[domain.MemberID]netip.AddrPort
	// Repaired is told of damage that cost nothing, because a snapshot covers it.
	Repaired func(reason string)
	// Clock stamps commands and times retries. Raft itself uses the system's.
	Clock clock.Clock
	// Logger takes raft's messages as well as the replica's.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Dir == "":
		return errors.NotValidf("empty Dir")
	case c.Member == "":
		return errors.NotValidf("empty Member")
	case !c.Address.IsValid():
		return errors.NotValidf("Address %q", c.Address)
	case c.ElectionTimeout <= 0:
		return errors.NotValidf("ElectionTimeout %s", c.ElectionTimeout)
	case c.CACert == nil:
		return errors.NotValidf("nil CACert")
	case c.Certificate == nil:
		return errors.NotValidf("nil Certificate")
	case c.KnownAddresses == nil:
		return errors.NotValidf("nil KnownAddresses")
	case c.Repaired == nil:
		return errors.NotValidf("nil Repaired")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Replica is a running member of raft, with its store. It is safe for concurrent use.
type Replica struct {
	// Open sets these, and they never change. If it fails, Close meets some that are nil.
	config Config
	store  *store.Store
	disk   *disk
	// log is the disk's, behind a cache.
	log       raft.LogStore
	network   *network
	peers     *peer.Network
	transport *transport
	raft      *raft.Raft
	finder    *leaderFinder
	committer *committer
	comparer  *comparer

	// ctx ends when the replica fails or is closed; its cause says which. A replica
	// that has stopped never runs again.
	ctx  context.Context
	stop context.CancelCauseFunc
	// tasks are trackLeader and the election watchdog.
	tasks sync.WaitGroup

	// leadership is nil unless this replica leads. Only beginTerm sets it, and
	// trackLeader ends one term before it begins the next.
	leadership notify.Value[*Leadership]
	proposals  batcher[store.Envelope, store.Outcome]
	// Concurrent callers of each of these share one run.
	sharedSync, throttledSync, sharedCatchUp func(context.Context) (struct{}, error)
	sharedCompare                            func(context.Context) (domain.Comparison, error)
	// lastThrottled belongs to syncAfterThrottle, whose runs never overlap.
	lastThrottled time.Time
}

var errClosed = errors.New("the replica has stopped")

// Open rebuilds the state from disk, and joins the cluster. It fails with a
// DamageError if the files cannot be trusted.
func Open(config Config) (_ *Replica, err error) {
	r := &Replica{config: config}
	r.proposals.run, r.sharedSync, r.throttledSync = r.forward, shared(r.syncOnce), shared(r.syncAfterThrottle)
	r.sharedCatchUp = shared(r.catchUpOnce)
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	defer func() {
		if err != nil {
			err = stderrors.Join(err, r.Close())
		}
	}()
	raftLogger := newRaftLogger(config.Logger, config.Clock)
	if r.disk, err = openDisk(config.Dir, config.Member, raftLogger); err != nil {
		return nil, err
	}
	if err := dropUnfinishedSnapshots(config.Dir); err != nil {
		return nil, err
	}
	if r.store, err = store.Open(filepath.Join(config.Dir, stateDir)); err != nil {
		return nil, err
	}
	if err := r.rebuild(); err != nil {
		return nil, err
	}
	if r.log, err = raft.NewLogCache(1024, r.disk.log); err != nil {
		return nil, err
	}
	if r.network, err = openNetwork(r.ctx, config, r.store); err != nil {
		return nil, err
	}
	r.finder = &leaderFinder{ctx: r.ctx, config: config, store: r.store}
	r.peers = peer.NewNetwork(peer.Config{Self: config.Member, Dial: r.network.dialForCalls, WithLeader: r.finder.withLeader, Logger: config.Logger})
	r.finder.peers, r.finder.checkQuorum = r.peers, shared(r.finder.pingVoters)
	r.network.tasks.Go(func() { r.peers.Run(r.ctx, r.network.callPort) })
	r.transport = newTransport(r.ctx, r.network, config, raftLogger)

	raftConfig := newRaftConfig(config.Member, config.ElectionTimeout)
	raftConfig.Logger = raftLogger
	pinner := &pinner{store: r.store}
	machine := &stateMachine{store: r.store, pinner: pinner, disk: r.disk, ctx: r.ctx, fail: r.halt, onCommit: r.transport.announceCommit}
	g := guard{ctx: r.ctx, halt: r.halt}
	r.raft, err = raft.NewRaft(raftConfig, machine,
		guardedLog{r.log, g}, guardedVotes{r.disk.bolt, g}, guardedSnapshots{r.disk.snapshots, g}, r.transport)
	if err == nil {
		// Raft saves its term as it starts.
		err = context.Cause(r.ctx)
	}
	if err != nil {
		return nil, errors.Annotate(err, "starting raft")
	}
	r.transport.raft.Store(r.raft)
	r.committer = newCommitter(r)
	r.comparer = &comparer{config: config, raft: r.raft, store: r.store, pinner: pinner, peers: r.peers, halt: r.halt}
	r.sharedCompare = shared(func() (domain.Comparison, error) { return r.comparer.compare(r.ctx, func() {}) })
	r.finder.leader.Set(knownLeader{since: config.Clock.Now()})
	r.servePeers()
	r.serveVerification()
	r.tasks.Go(r.trackLeader)
	watchdog := electionWatchdog{config: config, raft: r.raft, leader: r.Leader}
	if err := watchdog.campaignIfAlone(); err != nil {
		return nil, err
	}
	r.tasks.Go(func() { watchdog.run(r.ctx) })
	return r, nil
}

// rebuild applies the entries known to be committed, so that a replica knows its
// peers, and can answer stale reads, before it has heard from a leader.
func (r *Replica) rebuild() error {
	found, err := r.disk.rebuild(r.store, r.disk.knownCommitted())
	if err != nil {
		return err
	}
	if err := r.disk.repair(found); err != nil {
		return err
	}
	if found.covered != nil {
		r.config.Repaired(found.covered.Reason)
	}
	return nil
}

func newRaftConfig(member domain.MemberID, electionTimeout time.Duration) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(member)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	// The transport announces commits at once, so this is only a fallback.
	config.CommitTimeout = 200 * time.Millisecond
	config.MaxAppendEntries = 256
	// The commands of one batch then share an append.
	config.BatchApplyCh = true
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = 10*time.Second, 8192, 4096
	config.ShutdownOnRemove = false
	// The disk's rebuild has restored it.
	config.NoSnapshotRestoreOnStart = true
	return config
}

// Store returns the local state, which may be behind. Call Sync first to see
// every write that has been acknowledged.
func (r *Replica) Store() *store.Store { return r.store }

// Peers returns the means to call other controllers, and to answer them.
func (r *Replica) Peers() *peer.Network { return r.peers }

// Member returns this replica's id.
func (r *Replica) Member() domain.MemberID { return r.config.Member }

// Wait returns the storage error that stops the replica, or nil when ctx ends
// first. Only the next Open can say whether damage is beyond repair.
func (r *Replica) Wait(ctx context.Context) error {
	select {
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	case <-ctx.Done():
		return nil
	}
}

// Stopped reports whether the replica has failed or been closed.
func (r *Replica) Stopped() bool { return r.ctx.Err() != nil }

// Close stops the replica and waits for it.
func (r *Replica) Close() error {
	r.stop(errClosed)
	var errs []error
	if r.network != nil {
		// First, since raft waits for its calls to return.
		r.network.close()
	}
	if r.raft != nil {
		errs = append(errs, r.raft.Shutdown().Error())
	}
	if r.transport != nil {
		errs = append(errs, r.transport.shutDown())
	}
	r.tasks.Wait()
	if damage, damaged := stderrors.AsType[*DamageError](context.Cause(r.ctx)); damaged && r.raft != nil {
		err := r.disk.rescue(r.store, r.log)
		if errs = append(errs, err); err == nil && damage.inSnapshot {
			r.config.Repaired(damage.Reason)
		}
	}
	if r.store != nil {
		errs = append(errs, r.store.Close())
	}
	if r.disk != nil {
		errs = append(errs, r.disk.close())
	}
	return stderrors.Join(errs...)
}

// Position returns how far this replica has come, without blocking.
func (r *Replica) Position() domain.LogPosition {
	applied, _ := r.store.Applied()
	return domain.LogPosition{Term: r.raft.CurrentTerm(), Last: r.raft.LastIndex(), Committed: r.raft.CommitIndex(), Applied: applied}
}

// Report returns raft's view of itself, without blocking.
func (r *Replica) Report() map[string]any {
	leader, _ := r.Leader()
	at := r.Position()
	return map[string]any{
		"member": string(r.config.Member), "state": r.raft.State().String(), "leader": string(leader),
		"term": at.Term, "last-index": at.Last, "commit-index": at.Committed, "state-index": at.Applied,
	}
}
