package replica

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// committed has an outcome for each command, and the index of the last.
type committed struct {
	Index    uint64          `json:"index"`
	Outcomes []store.Outcome `json:"outcomes"`
}

// commit appends commands on the leader.
func (r *Replica) commit(ctx context.Context, envelopes ...store.Envelope) (committed, error) {
	if r.raft.State() != raft.Leader {
		return committed{}, notLeading()
	}
	result := committed{Outcomes: make([]store.Outcome, len(envelopes))}
	commands := make([][]byte, len(envelopes))
	for i, envelope := range envelopes {
		envelope.At = r.config.Clock.Now()
		err := r.store.Admit(ctx, envelope)
		if refusal, refused := stderrors.AsType[*domain.Refusal](err); refused {
			result.Outcomes[i].Refusal = refusal
			continue
		}
		if err == nil {
			commands[i], err = json.Marshal(envelope)
		}
		if err != nil {
			return committed{}, err
		}
	}
	entries := &appending{ctx: ctx, commands: commands, done: make(chan struct{})}
	r.appendings.add(entries, r.append)
	select {
	case <-entries.done:
	case <-ctx.Done():
		return committed{}, ctx.Err()
	}
	if entries.err != nil {
		return committed{}, entries.err
	}
	for i, future := range entries.futures {
		if future == nil {
			continue
		}
		outcome, ok := future.Response().(store.Outcome)
		if !ok {
			return committed{}, ErrNotReady
		}
		result.Index, result.Outcomes[i] = future.Index(), outcome
	}
	return result, nil
}

// appending is the commands of one commit; nil for one that was refused.
type appending struct {
	ctx      context.Context
	commands [][]byte
	// done closes once the rest is set, unless ctx has ended.
	done    chan struct{}
	futures appends
	err     error
}

func (a *appending) size() (bytes int) {
	for _, command := range a.commands {
		bytes += len(command)
	}
	return bytes
}

// append puts the commands of several commits in the log together.
func (r *Replica) append(batch []*appending) {
	batch = slices.DeleteFunc(batch, func(a *appending) bool { return a.ctx.Err() != nil })
	var commands [][]byte
	for _, a := range batch {
		commands = append(commands, a.commands...)
	}
	var futures appends
	err := notLeading()
	if r.mayHaveQuorum() {
		futures, err = await(r.ctx, r, func() appends {
			started := make(appends, len(commands))
			for i, command := range commands {
				if command != nil {
					started[i] = r.raft.Apply(command, requestTimeout)
				}
			}
			return started
		})
	}
	for _, a := range batch {
		if a.err = err; err == nil {
			a.futures, futures = futures[:len(a.commands)], futures[len(a.commands):]
		}
		close(a.done)
	}
}

// appends is the future of several commands; nil for one that was not sent.
type appends []raft.ApplyFuture

// Error says that this is no leader only if that is so of every command, since
// the caller takes it to mean that nothing was written.
func (a appends) Error() error {
	var turnedAway, failed error
	someTaken := false
	for _, future := range a {
		if future == nil {
			continue
		}
		if err := future.Error(); isNotLeading(err) {
			turnedAway = err
		} else if someTaken = true; err != nil {
			failed = err
		}
	}
	switch {
	case failed != nil:
		return failed
	case turnedAway != nil && someTaken:
		return raft.ErrLeadershipLost
	default:
		return turnedAway
	}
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
