// Package replica is one controller's copy of the state, kept by raft.
//
// Any replica takes any write or linearizable read, and passes it to the
// leader. Replicas talk on their own port, over mutual TLS, and know each
// other by member id: an address is looked up at each dial, so one can change
// without a change of raft's configuration.
package replica

import (
	"context"
	"crypto/tls"
	stderrors "errors"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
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
	// Dir was made ready by Prepare or Found.
	Dir             string
	Member          domain.MemberID
	Address         netip.AddrPort
	ElectionTimeout time.Duration
	CACert          string
	Certificate     func() (*tls.Certificate, error)
	// Peers is where to find members that the state has no address for.
	Peers func() map[domain.MemberID]netip.AddrPort
	// Repaired is told of damage that cost nothing, because a snapshot covers it.
	Repaired func(reason string)
	Clock    clock.Clock
	Logger   *slog.Logger
}

// Replica is a running member of raft, with its store.
type Replica struct {
	config Config
	store  *store.Store
	pinner *pinner
	disk   *disk
	// log is the disk's, behind a cache.
	log       raft.LogStore
	network   *network
	peers     *peer.Network
	transport *transport
	raft      *raft.Raft
	// connected is the network, for halt, which may be called before there is one.
	connected atomic.Pointer[network]

	// ctx ends when the replica fails or is closed; its cause says which.
	ctx   context.Context
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup

	leader      notify.Value[sighting]
	leadership  notify.Value[*Leadership]
	forwards    queue[*proposal]
	appendings  queue[*appending]
	barriers    batcher[uint64]
	syncs       batcher[struct{}]
	rollCalls   batcher[struct{}]
	crowds      batcher[struct{}]
	comparisons batcher[domain.Comparison]
	// digestTime is how many nanoseconds the last hash of the rows took.
	digestTime atomic.Int64
	// lastCrowd belongs to the run of crowds.
	lastCrowd time.Time
}

var errClosed = errors.New("the replica has stopped")

// Open rebuilds the state from disk, and joins the cluster. It fails with a
// DamageError if the files cannot be trusted.
func Open(config Config) (_ *Replica, err error) {
	r := &Replica{config: config}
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
	r.pinner = &pinner{store: r.store}
	if err := r.rebuild(); err != nil {
		return nil, err
	}
	if r.log, err = raft.NewLogCache(1024, r.disk.log); err != nil {
		return nil, err
	}
	if r.network, err = openNetwork(r.ctx, config, r.store); err != nil {
		return nil, err
	}
	r.connected.Store(r.network)
	r.peers = peer.NewNetwork(peer.Config{Self: config.Member, Dial: r.network.dialForCalls, WithLeader: r.withLeader, Logger: config.Logger})
	r.network.tasks.Go(func() { r.peers.Run(r.ctx, r.network.callPort) })
	r.transport = newTransport(r.ctx, r.network, config, raftLogger)

	raftConfig := newRaftConfig(config.Member, config.ElectionTimeout)
	raftConfig.Logger = raftLogger
	machine := &stateMachine{store: r.store, pinner: r.pinner, disk: r.disk, ctx: r.ctx, fail: r.halt, applied: r.transport.announceCommit}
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
	r.leader.Set(sighting{since: config.Clock.Now()})
	r.servePeers()
	r.tasks.Go(r.trackLeader)
	if err := r.campaignIfAlone(); err != nil {
		return nil, err
	}
	r.tasks.Go(r.keepVigil)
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

// Report returns raft's view of itself, without blocking.
func (r *Replica) Report() map[string]any {
	leader, _ := r.Leader()
	applied, _ := r.store.Applied()
	return map[string]any{
		"member": string(r.config.Member), "state": r.raft.State().String(), "leader": string(leader),
		"term": r.raft.CurrentTerm(), "last-index": r.raft.LastIndex(), "commit-index": r.raft.CommitIndex(), "state-index": applied,
	}
}
