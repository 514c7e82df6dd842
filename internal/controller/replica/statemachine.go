package replica

import (
	"context"
	stderrors "errors"
	"io"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// stateMachine presents the store to raft. Raft has no way to be told that an
// apply failed, so after one failure it refuses everything, snapshots too,
// until the replica has stopped.
type stateMachine struct {
	store  *store.Store
	pinner *pinner
	disk   *disk
	// ctx ends when the replica stops, and fail stops it.
	ctx  context.Context
	fail func(error)
	// onCommit is called when more entries are known to be committed, before they are applied.
	onCommit func()
}

func entriesOf(logs []*raft.Log) []store.Entry {
	entries := make([]store.Entry, len(logs))
	for i, log := range logs {
		entries[i] = store.Entry{Index: log.Index, Term: log.Term}
		if log.Type == raft.LogCommand {
			entries[i].Command = log.Data
			continue
		}
		entries[i].Members = membersOf(raft.DecodeConfiguration(log.Data))
	}
	return entries
}

func membersOf(configuration raft.Configuration) (members []domain.Member) {
	for _, server := range configuration.Servers {
		members = append(members, domain.Member{ID: domain.MemberID(server.ID), Voter: server.Suffrage == raft.Voter})
	}
	return members
}

// latestMembership is raft's own configuration, which wrong rows cannot have changed.
// Unlike the store's, it may not be committed yet.
func latestMembership(r *raft.Raft) domain.Membership {
	return domain.Membership{Members: membersOf(r.GetConfiguration().Configuration())}
}

func configurationOf(members []domain.Member) (configuration raft.Configuration) {
	for _, member := range members {
		server := raft.Server{Suffrage: raft.Nonvoter, ID: raft.ServerID(member.ID), Address: raft.ServerAddress(member.ID)}
		if member.Voter {
			server.Suffrage = raft.Voter
		}
		configuration.Servers = append(configuration.Servers, server)
	}
	return configuration
}

// ApplyBatch answers each log with a store.Outcome, or with nil after a failure.
func (m *stateMachine) ApplyBatch(logs []*raft.Log) []any {
	responses := make([]any, len(logs))
	if m.ctx.Err() != nil {
		return responses
	}
	m.onCommit()
	outcomes, err := m.pinner.apply(entriesOf(logs))
	if err == nil {
		// A restart needs the addresses of the members to find a leader at all.
		membersChanged := slices.ContainsFunc(logs, func(log *raft.Log) bool { return log.Type == raft.LogConfiguration })
		index, _ := m.store.Applied()
		err = m.disk.noteCommitted(index, membersChanged)
	}
	if err != nil {
		m.fail(err)
		return responses
	}
	for i, outcome := range outcomes {
		responses[i] = outcome
	}
	return responses
}

func (m *stateMachine) Apply(log *raft.Log) any { return m.ApplyBatch([]*raft.Log{log})[0] }

func (m *stateMachine) Snapshot() (raft.FSMSnapshot, error) {
	if m.ctx.Err() != nil {
		return nil, context.Cause(m.ctx)
	}
	pinned, err := m.store.Snapshot(context.WithoutCancel(m.ctx))
	return snapshot{pinned, m.fail}, err
}

func (m *stateMachine) Restore(content io.ReadCloser) error {
	if m.ctx.Err() != nil {
		return context.Cause(m.ctx)
	}
	err := m.store.Restore(content)
	if err != nil {
		m.fail(errors.Annotate(err, "installing a snapshot"))
	}
	return err
}

type snapshot struct {
	pinned *store.Snapshot
	fail   func(error)
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := s.pinned.WriteTo(sink); err != nil {
		s.fail(errors.Annotate(err, "writing a snapshot"))
		return stderrors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s snapshot) Release() { _ = s.pinned.Close() }
