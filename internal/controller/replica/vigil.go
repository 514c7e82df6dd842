package replica

import (
	stderrors "errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-ha/muster/internal/base/loop"
)

// turnsPerTimeout spaces out the voters' campaigns, so that they do not split the vote.
const turnsPerTimeout = 12

// campaignAfter is how long a silence of the leader a voter waits out. Each has
// its own turn. It is false for a member that has no vote.
func campaignAfter(timeout time.Duration, servers []raft.Server, self, leader raft.ServerID) (time.Duration, bool) {
	var heirs []raft.ServerID
	for _, server := range servers {
		if server.Suffrage == raft.Voter && server.ID != leader {
			heirs = append(heirs, server.ID)
		}
	}
	slices.Sort(heirs)
	turn := slices.Index(heirs, self)
	return timeout + time.Duration(turn)*timeout/turnsPerTimeout, turn >= 0
}

// keepVigil has raft notice a silent leader when the timeout is up. Alone it
// looks at random intervals, so it takes up to three timeouts, and a timeout
// short enough for a quick failover would be too short for a busy machine.
func (r *Replica) keepVigil() {
	timeout := r.config.ElectionTimeout
	for {
		leader, changed := r.Leader()
		wait := timeout
		patience, votes := campaignAfter(timeout, r.raft.GetConfiguration().Configuration().Servers, raft.ServerID(r.config.Member), raft.ServerID(leader))
		if leader != "" && votes && r.raft.State() == raft.Follower {
			// Raft keeps its own time.
			if wait = patience - time.Since(r.raft.LastContact()); wait <= 0 {
				wait = timeout / turnsPerTimeout
				if err := r.lookForLeader(); err != nil {
					r.config.Logger.Warn("could not hasten an election", "error", err)
				}
			}
		}
		if loop.Pause(r.ctx, r.config.Clock, wait, changed) != nil {
			return
		}
	}
}

// lookForLeader has a follower check now whether its leader is silent, which it
// does whenever its timeout is shortened.
func (r *Replica) lookForLeader() error {
	usual := r.raft.ReloadableConfig()
	longer := usual
	longer.HeartbeatTimeout++
	longer.ElectionTimeout++
	return stderrors.Join(r.raft.ReloadConfig(longer), r.raft.ReloadConfig(usual))
}

// campaignIfAlone spares a sole voter the wait for a leader that cannot exist.
func (r *Replica) campaignIfAlone() error {
	for _, server := range r.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter && server.ID != raft.ServerID(r.config.Member) {
			return nil
		}
	}
	return r.lookForLeader()
}

// RequestPreVote asks twice. A voter refuses until its own turn has come, and
// may then be unable to win because this member has the longer log.
func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	err := t.NetworkTransport.RequestPreVote(id, target, request, reply)
	if err != nil || reply.Granted || reply.Term > request.Term || loop.Pause(t.ctx, t.clock, t.electionTimeout/3, nil) != nil {
		return err
	}
	return t.NetworkTransport.RequestPreVote(id, target, request, reply)
}
