package changefeed

import (
	"testing"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestWhichChangesOfHealthAreNews(t *testing.T) {
	var feed Feed
	feed.shared.controllers.Membership.Members = []domain.Member{{ID: "voter", Voter: true}}
	for _, step := range []struct {
		what   string
		health domain.Health
		news   bool
	}{
		{"the first look", domain.Health{Reachable: true, CaughtUp: true}, true},
		{"a busy member", domain.Health{Reachable: true, Lag: 200}, false},
		{"falling behind", domain.Health{Reachable: true, Lag: 1000}, true},
		{"the barriers of the reads that follow", domain.Health{Reachable: true, Lag: 1060}, false},
		{"a drift that adds up", domain.Health{Reachable: true, Lag: 1120}, true},
		{"catching up", domain.Health{Reachable: true, CaughtUp: true}, true},
		{"a short silence", domain.Health{Silence: presence.SilentAfter / 2}, false},
		{"going down", domain.Health{Silence: presence.SilentAfter}, true},
		{"staying down", domain.Health{Silence: 2 * presence.SilentAfter, Lag: 5000}, false},
	} {
		if got := feed.noteHealth(map[domain.MemberID]domain.Health{"voter": step.health}); got != step.news {
			t.Errorf("%s: news is %t", step.what, got)
		}
	}
}
