package replica

import (
	stderrors "errors"
	"time"

	"github.com/hashicorp/go-hclog"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Salvage fills an empty store with all that a stopped replica holds. That
// includes entries it never saw committed: a leader may have acted on them.
func Salvage(dir string, member domain.MemberID, state *store.Store) error {
	d, err := openDisk(dir, member, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	last, err := d.log.LastIndex()
	if err == nil {
		_, err = d.rebuild(state, last)
	}
	return stderrors.Join(err, d.close())
}

// Succeed applies a new generation to a state, and replaces whatever is in dir
// with the one-member replica that carries on from there.
func Succeed(dir string, state *store.Store, command store.StartGeneration, now time.Time) error {
	encoded, err := encodeAt(now, command)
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
		snapshots, err := openSnapshots(dir, hclog.NewNullLogger())
		if err != nil {
			return err
		}
		// Raft's own way to set the term also writes a first entry.
		return stderrors.Join(snapshots.save(state, index+2, term), log.SetUint64([]byte(currentTermKey), term))
	})
}
