package instancepoller

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// fleet is a cloud that charges for each request and each instance, and a roundRobin that reads it.
type fleet struct {
	roundRobin
	attempts            []domain.Attempt
	controllers         int
	perRequest, perNode time.Duration
	down                map[domain.MachineKey]bool
	held                plugins.Claim
	now                 time.Time
}

func newFleet(size, controllers int, perRequest time.Duration) *fleet {
	f := &fleet{controllers: controllers, perRequest: perRequest, perNode: 35 * time.Millisecond, down: map[domain.MachineKey]bool{}, now: time.Unix(0, 0)}
	for i := range size {
		id := fmt.Sprint(i)
		f.attempts = append(f.attempts, domain.Attempt{
			Claim: plugins.Claim(id), Machine: domain.MachineKey{ID: domain.MachineID(id)}, Phase: domain.Joined,
			Instance: plugins.Instance{ID: plugins.InstanceID(id), State: plugins.StateRunning},
		})
	}
	return f
}

// pass returns the claims that it read, and what that cost the cloud.
func (f *fleet) pass(after time.Duration) (read []plugins.Claim, cost time.Duration) {
	f.now = f.now.Add(after)
	eager := map[domain.MachineKey]domain.Attempt{}
	for _, of := range f.attempts {
		if isEager(of, &domain.Machine{Held: of.Claim == f.held}) {
			eager[of.Machine] = of
		}
	}
	chosen := f.next(f.attempts, f.attempts[:f.controllers], eager, func(key domain.MachineKey) bool { return f.down[key] }, f.now)
	for _, of := range chosen.attempts() {
		read = append(read, of.Claim)
	}
	cost = f.perRequest + time.Duration(len(read))*f.perNode
	f.done(chosen, len(read), f.now, cost)
	return read, cost
}

func TestAnIdleFleetIsReadInTurnWithinTheBudget(t *testing.T) {
	for name, test := range map[string]struct {
		size, controllers int
		perRequest        time.Duration
		passes            int
	}{
		"a small fleet":                   {size: 7, controllers: 3, passes: 1},
		"1,000 nodes":                     {size: 1000, controllers: 3, passes: 92},
		"1,000 nodes, seven controllers":  {size: 1000, controllers: 7, passes: 143},
		"1,000 nodes, and a dear request": {size: 1000, controllers: 3, perRequest: 350 * time.Millisecond, passes: 250},
	} {
		f, seen := newFleet(test.size, test.controllers, test.perRequest), map[plugins.Claim]bool{}
		for range test.passes {
			read, cost := f.pass(idleInterval)
			if cost >= idleInterval/20 || !slices.Contains(read, "0") {
				t.Fatalf("%s: a pass reads %v, for %s", name, read, cost)
			}
			for _, claim := range read {
				seen[claim] = true
			}
		}
		if len(seen) != test.size {
			t.Errorf("%s: %d are read in %d passes", name, len(seen), test.passes)
		}
	}
}

func TestMachinesThatAreDownGoFirstAndStarveNoOthers(t *testing.T) {
	f := newFleet(1000, 3, 0)
	f.pass(idleInterval)
	f.down[f.attempts[900].Machine] = true
	for range 3 {
		if read, _ := f.pass(idleInterval); !slices.Contains(read, "900") {
			t.Fatalf("a pass reads %v", read)
		}
	}
	for _, of := range f.attempts[:500] {
		f.down[of.Machine] = true
	}
	for range 200 {
		if read, _ := f.pass(idleInterval); slices.Contains(read, "999") {
			return
		}
	}
	t.Error("with half of the fleet down, the last machine is never read")
}

func TestABootIsFollowedWithoutReadingTheRest(t *testing.T) {
	f := newFleet(1000, 3, 0)
	f.pass(idleInterval)
	f.attempts[900].Phase = domain.Booting
	if read, _ := f.pass(time.Second); !slices.Equal(read, []plugins.Claim{"0", "1", "2", "900"}) {
		t.Errorf("a pass reads %v", read)
	}
	for i := range f.attempts {
		f.attempts[i].Phase = domain.Booting
	}
	first, _ := f.pass(time.Second)
	second, _ := f.pass(time.Second)
	if len(first) != 3+mostBooting || slices.Contains(second, first[3]) {
		t.Errorf("with all booting, passes read %v and then %v", first, second)
	}
}

func TestAHeldMachineIsReadInTurnThoughItCountsAsBooting(t *testing.T) {
	f := newFleet(1000, 3, 0)
	f.attempts[900].Phase, f.held = domain.Booting, f.attempts[900].Claim
	f.pass(idleInterval)
	if read, _ := f.pass(time.Second); len(read) != 3 {
		t.Errorf("between turns, a pass reads %v", read)
	}
	if read, _ := f.pass(idleInterval); len(read) <= 3+shortestTurn {
		t.Errorf("the turn has not grown: a pass reads %v", read)
	}
}
