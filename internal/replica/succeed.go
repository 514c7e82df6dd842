package replica

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/store"
)

// Salvage fills an empty store with all that a stopped replica holds. That
// includes entries it never saw committed: a leader may have acted on them.
func Salvage(dir string, member domain.MemberID, state *store.Store) error {
	d, err := openDisk(dir, member, hclog.NewNullLogger(), func(error) {})
	if err != nil {
		return err
	}
	last, err := d.log.LastIndex()
	if err == nil {
		err = d.replay(state, last)
	}
	return errors.Join(err, d.close())
}

// Succeed applies a new generation to a state, and replaces whatever is in dir
// with the one-member replica that carries on from there.
func Succeed(dir string, state *store.Store, command store.Regenerate, now time.Time) error {
	envelope, err := store.Seal(store.Origin{}, command)
	if err != nil {
		return err
	}
	envelope.At = now
	encoded, err := json.Marshal(envelope)
	if err != nil {
		return err
	}
	// No member of the old log will ever meet this one, so its terms start afresh.
	const term = 1
	index, _ := state.Applied()
	outcomes, err := state.Apply([]store.Entry{
		{Index: index + 1, Term: term, Command: encoded},
		{Index: index + 2, Term: term, Members: []domain.Member{{ID: command.Member, Voter: true}}},
	})
	if err != nil {
		return err
	}
	if refusal := outcomes[0].Refusal; refusal != nil {
		return refusal
	}
	return create(dir, command.Member, func(log *raftboltdb.BoltStore) error {
		snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, hclog.NewNullLogger())
		if err != nil {
			return err
		}
		pinned, err := state.Snapshot(context.Background())
		if err != nil {
			return err
		}
		defer func() { _ = pinned.Close() }()
		_, unused := raft.NewInmemTransport("")
		sink, err := snapshots.Create(raft.SnapshotVersionMax, index+2, term, alone(command.Member), index+2, unused)
		if err != nil {
			return err
		}
		if _, err := pinned.WriteTo(sink); err != nil {
			return errors.Join(err, sink.Cancel())
		}
		// Raft's own way to set the term also writes a first entry.
		return errors.Join(sink.Close(), log.SetUint64([]byte(currentTermKey), term))
	})
}

func alone(member domain.MemberID) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(member), Address: raft.ServerAddress(member)}}}
}
