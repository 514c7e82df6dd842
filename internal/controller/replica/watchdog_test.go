package replica

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestEachVoterCampaignsInItsOwnTurn(t *testing.T) {
	t.Parallel()
	const timeout = 12 * time.Second
	servers := []raft.Server{{ID: "d"}, {ID: "a"}, {ID: "b", Suffrage: raft.Nonvoter}, {ID: "c"}}
	for self, want := range map[raft.ServerID]time.Duration{"c": timeout, "d": timeout + time.Second} {
		if got, votes := campaignAfter(timeout, servers, self, "a"); got != want || !votes {
			t.Errorf("%s campaigns after %s (%t); want %s", self, got, votes, want)
		}
	}
	for _, self := range []raft.ServerID{"a", "b", "stranger"} {
		if _, votes := campaignAfter(timeout, servers, self, "a"); votes {
			t.Errorf("%s would campaign", self)
		}
	}
}
