package replica

import (
	"context"
	stderrors "errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
)

// turnsPerTimeout spaces out the voters' campaigns, so that they do not split the vote.
const turnsPerTimeout = 12

// campaignAfter is how long the leader must be silent before a voter campaigns. It
// differs for each voter. The result is false for the leader, and for a member with no vote.
func campaignAfter(timeout time.Duration, servers []raft.Server, self, leader raft.ServerID) (time.Duration, bool) {
	var candidates []raft.ServerID
	for _, server := range servers {
		if server.Suffrage == raft.Voter && server.ID != leader {
			candidates = append(candidates, server.ID)
		}
	}
	slices.Sort(candidates)
	turn := slices.Index(candidates, self)
	return timeout + time.Duration(turn)*timeout/turnsPerTimeout, turn >= 0
}

// electionWatchdog has raft notice a silent leader when the timeout is up. Alone, raft
// checks at random intervals, so it takes up to three timeouts, and a timeout
// short enough for a quick failover would be too short for a busy machine.
type electionWatchdog struct {
	config Config
	raft   *raft.Raft
	leader func() (domain.MemberID, <-chan struct{})
}

func (w electionWatchdog) run(ctx context.Context) {
	timeout := w.config.ElectionTimeout
	for {
		leader, changed := w.leader()
		wait := timeout
		limit, votes := campaignAfter(timeout, w.raft.GetConfiguration().Configuration().Servers, raft.ServerID(w.config.Member), raft.ServerID(leader))
		if leader != "" && votes && w.raft.State() == raft.Follower {
			// Raft keeps its own time.
			if wait = limit - time.Since(w.raft.LastContact()); wait <= 0 {
				wait = timeout / turnsPerTimeout
				if err := w.checkLeaderNow(); err != nil {
					w.config.Logger.Warn("could not hasten an election", "error", err)
				}
			}
		}
		if loop.Pause(ctx, w.config.Clock, wait, changed) != nil {
			return
		}
	}
}

// checkLeaderNow has a follower check now whether its leader is silent. Raft
// does that whenever its timeout is shortened.
func (w electionWatchdog) checkLeaderNow() error {
	usual := w.raft.ReloadableConfig()
	longer := usual
	longer.HeartbeatTimeout++
	longer.ElectionTimeout++
	return stderrors.Join(w.raft.ReloadConfig(longer), w.raft.ReloadConfig(usual))
}

// campaignIfAlone spares a sole voter the wait for a leader that cannot exist.
func (w electionWatchdog) campaignIfAlone() error {
	for _, server := range w.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter && server.ID != raft.ServerID(w.config.Member) {
			return nil
		}
	}
	return w.checkLeaderNow()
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
