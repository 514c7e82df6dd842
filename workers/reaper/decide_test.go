package reaper

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/domain"
)

// drawView returns machines in any state, however they got there.
func drawView(t *rapid.T) View {
	view := View{Absent: map[domain.MachineKey]bool{}}
	flip := func(label string) bool { return rapid.Bool().Draw(t, label) }
	for i := range rapid.IntRange(1, 12).Draw(t, "machines") {
		machine := domain.Machine{Key: domain.MachineKey{ID: domain.MachineID(fmt.Sprint(i))}, Life: domain.Alive}
		if flip("dying") {
			machine.Life, machine.Forced = domain.Dying, flip("forced")
		}
		if flip("started") {
			machine.Agent = &domain.Agent{}
			view.Absent[machine.Key] = flip("absent")
		}
		if flip("controller") {
			machine.Controller = &domain.Role{Retired: rapid.IntRange(0, 4).Draw(t, "retired") == 0}
			if flip("enlisted") {
				machine.Controller.Member = domain.MemberID(fmt.Sprint("m", i))
			}
			if machine.Member() != "" && flip("in raft") {
				view.Membership.Members = append(view.Membership.Members, domain.Member{ID: machine.Member(), Voter: flip("voter")})
			}
			view.Machines = append(view.Machines, domain.Controller{Machine: machine})
		}
		if machine.Life == domain.Dying {
			view.Dying = append(view.Dying, machine)
		}
	}
	return view
}

func TestEveryDepartedControllerWithoutAVoteIsSweptAndNoOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := drawView(t)
		voters := view.Membership.Voters()
		stays := func(m domain.Controller) bool { return m.WantsRole() || view.Membership.Votes(m.Member()) }
		staying := len(slices.DeleteFunc(slices.Clone(view.Machines), func(m domain.Controller) bool { return !stays(m) }))

		// Each pass drops one member, and the next ends its role.
		for range len(view.Machines) + 1 {
			sweep := Next(view)
			for _, key := range sweep.EndRoles {
				machine, _ := view.ByID(key.ID)
				if stays(machine) || view.Membership.Has(machine.Member()) {
					t.Fatalf("ended the role of machine %s, which is wanted or still in raft", key.ID)
				}
				view.Machines = slices.DeleteFunc(view.Machines, func(m domain.Controller) bool { return m.Key == key })
			}
			if machine, dropped := view.ByMember(sweep.Drop); dropped {
				if stays(machine) {
					t.Fatalf("dropped machine %s, which is wanted or votes", machine.Key.ID)
				}
				view.Membership.Members = slices.DeleteFunc(view.Membership.Members, func(m domain.Member) bool { return m.ID == sweep.Drop })
			}
		}
		if len(view.Machines) != staying {
			t.Fatalf("%d controllers are left, want %d", len(view.Machines), staying)
		}
		if !slices.Equal(view.Membership.Voters(), voters) {
			t.Fatalf("the voters changed from %v to %v", voters, view.Membership.Voters())
		}
	})
}

func TestOnlyMachinesWhoseAgentCannotActAreMarkedDead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := drawView(t)
		marked := Next(view).MarkDead
		for _, machine := range view.Dying {
			agentCanAct := machine.Started() && !view.Absent[machine.Key] && !machine.Forced
			if got, want := slices.Contains(marked, machine.Key), machine.Controller == nil && !agentCanAct; got != want {
				t.Fatalf("machine %+v: marked dead is %t, want %t", machine, got, want)
			}
		}
	})
}
