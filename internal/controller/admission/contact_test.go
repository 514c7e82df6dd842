package admission

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
)

// streams are one user's and many agents', on a controller that has just lost its leader.
type streams struct {
	leader notify.Value[domain.MemberID]
	user   <-chan struct{}
	agents []<-chan struct{}
}

func loseLeader(t *testing.T, agents int) *streams {
	var watched LeaderContact
	s := &streams{user: watched.LostForUser()}
	for range agents {
		s.agents = append(s.agents, watched.LostForAgent())
	}
	go watched.Run(t.Context(), clock.WallClock, s.leader.Get, func() int { return agents })
	return s
}

// after lets time pass, and counts the streams that have been ended.
func (s *streams) after(wait time.Duration) (users, agents int) {
	time.Sleep(wait)
	synctest.Wait()
	ended := func(streams ...<-chan struct{}) (count int) {
		for _, lost := range streams {
			select {
			case <-lost:
				count++
			default:
			}
		}
		return count
	}
	return ended(s.user), ended(s.agents...)
}

func TestAFewStreamsEndTogetherOnceTheGraceIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := loseLeader(t, 10)
		if users, agents := s.after(contactGrace - time.Millisecond); users+agents != 0 {
			t.Errorf("within the grace, %d users' and %d agents' ended", users, agents)
		}
		if users, agents := s.after(time.Millisecond); users != 1 || agents != 10 {
			t.Errorf("after it, %d users' and %d agents' ended", users, agents)
		}
	})
}

func TestAFleetIsShedByDegrees(t *testing.T) {
	const fleet = 5000
	synctest.Test(t, func(t *testing.T) {
		s := loseLeader(t, fleet)
		if users, agents := s.after(contactGrace + longestShedding/10); users != 1 || agents == 0 || agents > fleet/5 {
			t.Errorf("a tenth of the way, %d users' and %d agents' ended", users, agents)
		}
		if _, agents := s.after(longestShedding); agents != fleet {
			t.Errorf("in the end, %d ended", agents)
		}
	})
}

func TestALeaderEndsTheShedding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := loseLeader(t, 5000)
		_, before := s.after(contactGrace + longestShedding/10)
		s.leader.Set("someone")
		if _, agents := s.after(time.Hour); agents != before {
			t.Errorf("%d had ended by the election, and %d did in all", before, agents)
		}
	})
}
