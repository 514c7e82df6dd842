package replica

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"connectrpc.com/connect"
	"github.com/hashicorp/raft"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/store"
)

// requestTimeout bounds every write and barrier. Raft's own timeouts cover
// only the wait to be queued.
const requestTimeout = 20 * time.Second

const (
	proposeMethod   Method[store.Envelope, committed] = "/muster.peer/Propose"
	readIndexMethod Method[struct{}, uint64]          = "/muster.peer/ReadIndex"
	healthMethod    Method[struct{}, healthReport]    = "/muster.peer/Health"
)

type committed struct {
	Index   uint64        `json:"index"`
	Outcome store.Outcome `json:"outcome"`
}

// notLeadingCode promises that nothing was written.
const notLeadingCode = connect.CodeFailedPrecondition

func notLeading() error {
	return connect.NewError(notLeadingCode, errors.New("this controller cannot lead just now"))
}

func (r *Replica) servePeers() {
	Serve(r, pingMethod, func(context.Context, domain.MemberID, struct{}) (struct{}, error) { return struct{}{}, nil })
	Serve(r, proposeMethod, func(ctx context.Context, _ domain.MemberID, envelope store.Envelope) (committed, error) {
		return r.commit(ctx, envelope)
	})
	Serve(r, readIndexMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (uint64, error) {
		return r.barrier(ctx)
	})
	Serve(r, healthMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (healthReport, error) {
		leadership, _ := r.Leadership()
		if leadership == nil {
			return healthReport{}, notLeading()
		}
		membership, err := store.Read(ctx, r.store, store.Reader.Membership)
		return healthReport{Leader: r.config.Member, Members: leadership.Health(membership)}, err
	})
}

// Propose commits a command through the leader, and returns once this replica
// has applied it. It may send the command more than once, so one that is not
// safe to repeat needs a request id.
func (r *Replica) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var result committed
	mayApply := false
	err := r.withLeader(ctx, func(ctx context.Context, leader domain.MemberID) (err error) {
		if result, err = Call(ctx, r, leader, proposeMethod, envelope); err != nil {
			_, neverSent := errors.AsType[dialError](err)
			mayApply = mayApply || !neverSent && connect.CodeOf(err) != notLeadingCode
			return err
		}
		mayApply = true
		return r.awaitApplied(ctx, result.Index)
	})
	if shared, ok := errors.AsType[*NoQuorumError](err); ok {
		noQuorum := *shared
		noQuorum.MayApply = mayApply
		err = &noQuorum
	}
	return result.Outcome, err
}

// Sync returns once the store shows every write acknowledged before the call.
func (r *Replica) Sync(ctx context.Context) error {
	_, err := r.syncs.do(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
		defer cancel()
		return struct{}{}, r.withLeader(ctx, func(ctx context.Context, leader domain.MemberID) error {
			index, err := Call(ctx, r, leader, readIndexMethod, struct{}{})
			if err != nil {
				return err
			}
			return r.awaitApplied(ctx, index)
		})
	})
	return err
}

type healthReport struct {
	Leader  domain.MemberID                   `json:"leader"`
	Members map[domain.MemberID]domain.Health `json:"members"`
}

// Health returns the leader, and what it sees of each member.
func (r *Replica) Health(ctx context.Context) (domain.MemberID, map[domain.MemberID]domain.Health, error) {
	report, err := CallLeader(ctx, r, healthMethod, struct{}{})
	return report.Leader, report.Members, err
}

// Unreachable returns the members that do not answer a ping now.
func (r *Replica) Unreachable(ctx context.Context) ([]domain.MemberID, error) {
	membership, err := store.Read(ctx, r.store, store.Reader.Membership)
	var members []domain.MemberID
	for _, member := range membership.Members {
		members = append(members, member.ID)
	}
	return r.silent(ctx, members), err
}

func (r *Replica) awaitApplied(ctx context.Context, index uint64) error {
	for {
		applied, changed := r.store.Applied()
		if applied >= index {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// commit appends a command on the leader.
func (r *Replica) commit(ctx context.Context, envelope store.Envelope) (committed, error) {
	if err := envelope.Check(); err != nil {
		return committed{Outcome: store.Outcome{Refusal: &domain.Refusal{Kind: domain.Invalid, Message: err.Error()}}}, nil
	}
	if !r.mayHaveQuorum() {
		return committed{}, notLeading()
	}
	envelope.At = r.config.Clock.Now()
	command, err := json.Marshal(envelope)
	if err != nil {
		return committed{}, err
	}
	future, err := await(ctx, r, func() raft.ApplyFuture { return r.raft.Apply(command, requestTimeout) })
	if err != nil {
		return committed{}, err
	}
	outcome, applied := future.Response().(store.Outcome)
	if !applied {
		return committed{}, ErrNotReady
	}
	return committed{Index: future.Index(), Outcome: outcome}, nil
}

// mayHaveQuorum is false when the leader can already tell that an entry would
// sit in its log uncommitted, to take effect at some surprising time.
func (r *Replica) mayHaveQuorum() bool {
	if r.raft.State() != raft.Leader {
		return false
	}
	voters, failing, term := 0, 0, r.raft.CurrentTerm()
	for _, server := range r.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			voters++
			if r.transport.failing(domain.MemberID(server.ID), term) {
				failing++
			}
		}
	}
	return 2*failing < voters
}

// barrier proves that this replica leads, and returns an index that covers
// every write so far. Raft's VerifyLeader will not do: it counts non-voters.
func (r *Replica) barrier(ctx context.Context) (uint64, error) {
	return r.barriers.do(ctx, func() (uint64, error) {
		_, err := await(r.ctx, r, func() raft.Future { return r.raft.Barrier(requestTimeout) })
		if err == nil && r.ctx.Err() != nil {
			err = ErrNotReady
		}
		index, _ := r.store.Applied()
		return index, err
	})
}

// await starts something in raft, and waits for it no longer than ctx allows.
func await[F raft.Future](ctx context.Context, r *Replica, start func() F) (F, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	finished := make(chan F, 1)
	// Raft answers every future when it commits, loses the lead, or shuts down.
	go func() {
		future := start()
		_ = future.Error()
		finished <- future
	}()
	select {
	case future := <-finished:
		err := future.Error()
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			err = notLeading()
		}
		return future, err
	case <-ctx.Done():
		return *new(F), ctx.Err()
	case <-r.ctx.Done():
		return *new(F), ErrNotReady
	}
}
