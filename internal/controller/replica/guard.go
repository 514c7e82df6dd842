package replica

import (
	"context"
	"io"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"
)

// halt stops the replica for a storage error. It returns only once no peer can
// hear from this member, so nothing that raft goes on to say leaves the process.
func (r *Replica) halt(cause error) {
	r.stop(cause)
	r.network.hangUp()
}

// guard keeps a replica that has stopped from writing anything more.
type guard struct {
	ctx  context.Context
	halt func(error)
}

func (g guard) write(what string, write func() error) error {
	if g.ctx.Err() != nil {
		err := context.Cause(g.ctx)
		// Whoever stopped it may not have hung up yet.
		g.halt(err)
		return err
	}
	err := write()
	if err != nil {
		g.halt(errors.Annotatef(err, "writing %s", what))
	}
	return err
}

// currentTermKey is raft's name for its term in the stable store.
const currentTermKey = "CurrentTerm"

// guardedVotes holds raft's term and vote.
type guardedVotes struct {
	raft.StableStore
	guard
}

func (v guardedVotes) Set(key, value []byte) error {
	return v.write("raft's vote", func() error { return v.StableStore.Set(key, value) })
}

// SetUint64 hides a failure to save the term, at which raft would panic. The
// member is halted by then: it can neither speak, vote nor log in the unsaved
// term, which to its peers is a crash just before the write.
func (v guardedVotes) SetUint64(key []byte, value uint64) error {
	err := v.write("raft's term", func() error { return v.StableStore.SetUint64(key, value) })
	if string(key) == currentTermKey {
		return nil
	}
	return err
}

type guardedLog struct {
	raft.LogStore
	guard
}

func (l guardedLog) StoreLog(log *raft.Log) error { return l.StoreLogs([]*raft.Log{log}) }

// GetLog hides damage, at which raft may panic, behind an entry that does nothing.
// The member is halted by then, so that entry is neither sent nor applied.
func (l guardedLog) GetLog(index uint64, log *raft.Log) error {
	err := l.LogStore.GetLog(index, log)
	if !isDamage(err) {
		return err
	}
	l.halt(err)
	*log = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

func (l guardedLog) StoreLogs(logs []*raft.Log) error {
	if err := checkArrivals(logs); err != nil {
		return err
	}
	return l.write("raft's log", func() error {
		if err := l.dropBeforeGap(logs[0].Index); err != nil {
			return err
		}
		return l.LogStore.StoreLogs(logs)
	})
}

// dropBeforeGap empties a log that an installed snapshot has overtaken. Raft
// would keep it, though its last entries may never have been committed, and as
// leader would pass them on.
func (l guardedLog) dropBeforeGap(next uint64) error {
	last, err := l.LastIndex()
	if err != nil || last == 0 || next <= last+1 {
		return err
	}
	return l.LogStore.DeleteRange(0, last)
}

func (l guardedLog) DeleteRange(from, to uint64) error {
	return l.write("raft's log", func() error { return l.LogStore.DeleteRange(from, to) })
}

// guardedSnapshots stops a member that cannot save a snapshot, or whose own is
// damaged. Raft alone would try again and again, and look as if it were working.
type guardedSnapshots struct {
	raft.SnapshotStore
	guard
}

func (s guardedSnapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink := guardedSink{guard: s.guard}
	err := s.write("a snapshot", func() (err error) {
		sink.SnapshotSink, err = s.SnapshotStore.Create(version, index, term, members, membersIndex, transport)
		return err
	})
	return sink, err
}

func (s guardedSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.SnapshotStore.Open(id)
	if isDamage(err) {
		s.halt(err)
	}
	return meta, content, err
}

type guardedSink struct {
	raft.SnapshotSink
	guard
}

func (s guardedSink) Write(p []byte) (n int, err error) {
	err = s.write("a snapshot", func() (err error) {
		n, err = s.SnapshotSink.Write(p)
		return err
	})
	return n, err
}

func (s guardedSink) Close() error { return s.write("a snapshot", s.SnapshotSink.Close) }
