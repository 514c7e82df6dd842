package status

import (
	"fmt"
	"testing"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestControllerStatus(t *testing.T) {
	caughtUp, behind := domain.Health{Reachable: true, CaughtUp: true}, domain.Health{Reachable: true}
	silent := domain.Health{Silence: presence.SilentAfter}
	for name, test := range map[string]struct {
		life   domain.Life
		voter  bool
		health domain.Health
		agent  presence.State
		// others are the other controllers, which all vote.
		others int
		want   string
	}{
		"the only one":                       {domain.Alive, true, caughtUp, presence.Attached, 0, "VOTE_HAS_VOTE HA_STATE_UNSPECIFIED "},
		"a voter":                            {domain.Alive, true, caughtUp, presence.Attached, 2, "VOTE_HAS_VOTE HA_STATE_ENABLED "},
		"a silent voter":                     {domain.Alive, true, silent, presence.Expected, 2, "VOTE_HAS_VOTE HA_STATE_DOWN unreachable"},
		"a learner whose vote is wanted":     {domain.Alive, false, caughtUp, presence.Attached, 2, "VOTE_ADDING_VOTE HA_STATE_PENDING joining raft"},
		"a silent learner whose agent runs":  {domain.Alive, false, silent, presence.Attached, 2, "VOTE_ADDING_VOTE HA_STATE_PENDING joining raft"},
		"a silent learner with no agent":     {domain.Alive, false, silent, presence.Absent, 2, "VOTE_ADDING_VOTE HA_STATE_DOWN unreachable"},
		"a fourth that is still catching up": {domain.Alive, false, behind, presence.Attached, 3, "VOTE_ADDING_VOTE HA_STATE_PENDING joining raft"},
		"a fourth that has caught up":        {domain.Alive, false, caughtUp, presence.Attached, 3, "VOTE_NO_VOTE HA_STATE_STANDBY "},
		"a voter that is being removed":      {domain.Dying, true, caughtUp, presence.Attached, 2, "VOTE_REMOVING_VOTE HA_STATE_LEAVING giving up its vote"},
		"a learner that is being removed":    {domain.Dying, false, caughtUp, presence.Attached, 2, "VOTE_NO_VOTE HA_STATE_LEAVING leaving raft"},
	} {
		v := view(test.agent)
		add := func(id string, voter bool, p domain.Provisioning) domain.Provisioning {
			p.Machine.Key.ID, p.Machine.Controller = domain.MachineID(id), &domain.Role{Member: domain.MemberID(id)}
			v.Controllers.Machines = append(v.Controllers.Machines, domain.Controller{Machine: *p.Machine})
			v.Controllers.Membership.Members = append(v.Controllers.Membership.Members, domain.Member{ID: p.Machine.Member(), Voter: voter})
			return p
		}
		for i := range test.others {
			add(fmt.Sprint(i), true, machine(started))
		}
		subject := add("4", test.voter, machine(started, life(test.life)))
		v.Health = map[domain.MemberID]domain.Health{"4": test.health}
		status := v.Machine(subject).GetController()
		if got := fmt.Sprintf("%s %s %s", status.GetVote(), status.GetHaState(), status.GetMessage()); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
