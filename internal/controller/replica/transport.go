package replica

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	rpcTimeout = 10 * time.Second
	// redialPause paces the calls that wait for a member that is down.
	redialPause = 100 * time.Millisecond
	// nearlyCaughtUp is the lag that one more append makes up.
	nearlyCaughtUp = 256
)

// transport is raft's own, with three additions. It records how each follower
// is doing, which raft keeps to itself. It delays replication calls until a
// follower is back, where raft would back off for up to ten seconds. And it
// tells followers of a commit at once, where raft would wait for a timer.
type transport struct {
	*raft.NetworkTransport
	// raft is nil until Open has started it, which needs the transport first.
	raft  atomic.Pointer[raft.Raft]
	ctx   context.Context
	clock clock.Clock

	electionTimeout time.Duration
	contactWindow   time.Duration
	announcers      sync.WaitGroup
	// changed is set when a follower starts or stops answering, catches up or falls behind.
	changed notify.Value[struct{}]

	// mu guards term, followers and every follower. It is never held during a call.
	mu sync.Mutex
	// term never falls, and followers is about that term alone.
	term      uint64
	followers map[domain.MemberID]*follower
}

// contactWindow is how lately a member must have answered to be reachable.
func (c Config) contactWindow() time.Duration { return max(4*c.ElectionTimeout, time.Second) }

// follower is what the leader has seen of one member in this term. Raft's count of
// who holds an entry, and so what is committed, never depends on it.
type follower struct {
	// lastContact is when it last answered with appended set, or else when this
	// record was made. So each new leader times a silence afresh.
	lastContact time.Time
	// failing means that raft's last call to it failed.
	failing bool
	// appended means that, since its last failure, it has answered more than
	// heartbeats, which succeed even when nothing else does. It is false while failing.
	appended bool
	// mustReach is the commit index when this record was made, and at least 1.
	mustReach uint64
	// caughtUp means that, at raft's last call to it, it held the log up to mustReach
	// and was within nearlyCaughtUp of the commit index.
	caughtUp bool
	// matched is an empty append at the last entry that it is known to hold,
	// with the commit index that it was last told, which is never past that entry.
	matched raft.AppendEntriesRequest
	// announcing means that announceTo is running for it. At most one is.
	announcing bool
}

func newTransport(ctx context.Context, n *network, config Config, logger hclog.Logger) *transport {
	return &transport{
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: n.raftPort, Logger: logger, MaxPool: 4, Timeout: rpcTimeout,
			// No pipelining, so that every reply passes through AppendEntries.
			MaxRPCsInFlight: 1,
		}),
		ctx: ctx, clock: config.Clock, electionTimeout: config.ElectionTimeout, contactWindow: config.contactWindow(),
	}
}

// shutDown is called once raft has stopped.
func (t *transport) shutDown() error {
	t.announcers.Wait()
	return t.Close()
}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		t.observe(domain.MemberID(id), request.Term, err, func(f *follower) {
			f.appended = f.appended || !isHeartbeat
			if !isHeartbeat && reply.Success {
				f.matched = *request
				f.matched.Entries = nil
				if n := len(request.Entries); n > 0 {
					f.matched.PrevLogEntry, f.matched.PrevLogTerm = request.Entries[n-1].Index, request.Entries[n-1].Term
				}
				f.matched.LeaderCommitIndex = min(request.LeaderCommitIndex, f.matched.PrevLogEntry)
			}
		})
		if err == nil && !isHeartbeat {
			t.announceCommit()
		}
		if err == nil || isHeartbeat || !t.stillReplicating(id, request.Term) || loop.Pause(t.ctx, t.clock, redialPause, nil) != nil {
			return err
		}
	}
}

func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	progress := func(err error) {
		t.observe(domain.MemberID(id), request.Term, err, func(f *follower) { f.appended = true })
	}
	// Every read means that the follower has taken the bytes before it.
	err := t.NetworkTransport.InstallSnapshot(id, target, request, reply, watchedReader{data, func() { progress(nil) }})
	progress(err)
	// Raft cannot resend a snapshot, so delay the failure until a heartbeat gets through.
	for err != nil && t.failing(domain.MemberID(id), request.Term) && t.stillReplicating(id, request.Term) {
		if loop.Pause(t.ctx, t.clock, redialPause, nil) != nil {
			break
		}
	}
	return err
}

type watchedReader struct {
	io.Reader
	onRead func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.onRead()
	return r.Reader.Read(p)
}

func (t *transport) stillReplicating(id raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term && latestMembership(r).Has(domain.MemberID(id))
}

func (t *transport) commitIndex() uint64 {
	if r := t.raft.Load(); r != nil {
		return r.CommitIndex()
	}
	return 0
}

// follower returns a member's record. The caller holds mu. A new term forgets them
// all, and an old one gets a record that nobody keeps.
func (t *transport) follower(member domain.MemberID, term uint64) *follower {
	if term > t.term {
		t.term, t.followers = term, map[domain.MemberID]*follower{}
	}
	f := t.followers[member]
	if f == nil || term < t.term {
		f = &follower{lastContact: t.clock.Now(), mustReach: max(t.commitIndex(), 1)}
		if term == t.term {
			t.followers[member] = f
		}
	}
	return f
}

// observe records the end of a call. answered runs only if there was an answer.
func (t *transport) observe(member domain.MemberID, term uint64, err error, answered func(*follower)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.follower(member, term)
	before := [...]bool{f.appended, f.failing, f.caughtUp}
	if f.failing = err != nil; !f.failing {
		answered(f)
		// Heartbeats alone do not count: a member that keeps restarting on a full
		// disk answers those, and must still come to be replaced.
		if f.appended {
			f.lastContact = t.clock.Now()
		}
	} else {
		// It must prove itself again, for it may come back with a full disk.
		f.appended = false
	}
	match := f.matched.PrevLogEntry
	f.caughtUp = match >= f.mustReach && match+nearlyCaughtUp >= t.commitIndex()
	if before != [...]bool{f.appended, f.failing, f.caughtUp} {
		t.changed.Set(struct{}{})
	}
}

func (t *transport) failing(member domain.MemberID, term uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.follower(member, term).failing
}

func (t *transport) health(member domain.MemberID, term uint64) domain.Health {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.follower(member, term)
	health := domain.Health{Silence: t.clock.Now().Sub(f.lastContact)}
	health.Reachable = f.appended && !f.failing && health.Silence < t.contactWindow
	health.CaughtUp = health.Reachable && f.caughtUp
	if commit := t.commitIndex(); commit > f.matched.PrevLogEntry {
		health.Lag = commit - f.matched.PrevLogEntry
	}
	return health
}

// announceCommit sends an empty append to each follower that holds committed
// entries and does not know it.
func (t *transport) announceCommit() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for member, f := range t.followers {
		if _, due := t.announcement(f); due && !f.announcing && !f.failing && t.ctx.Err() == nil {
			f.announcing = true
			t.announcers.Go(func() { t.announceTo(member, f) })
		}
	}
}

func (t *transport) announcement(f *follower) (request raft.AppendEntriesRequest, due bool) {
	request = f.matched
	request.LeaderCommitIndex = min(t.commitIndex(), request.PrevLogEntry)
	// The term is read after the commit index. If it has not moved, that index
	// is about the very log that the follower matched.
	r := t.raft.Load()
	return request, request.LeaderCommitIndex > f.matched.LeaderCommitIndex && r != nil && r.CurrentTerm() == request.Term
}

func (t *transport) announceTo(member domain.MemberID, f *follower) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() { f.announcing = false }()
	for {
		request, due := t.announcement(f)
		if !due {
			return
		}
		t.mu.Unlock()
		var reply raft.AppendEntriesResponse
		err := t.NetworkTransport.AppendEntries(raft.ServerID(member), raft.ServerAddress(member), &request, &reply)
		t.mu.Lock()
		if err != nil || !reply.Success {
			return
		}
		f.matched.LeaderCommitIndex = max(f.matched.LeaderCommitIndex, request.LeaderCommitIndex)
	}
}
