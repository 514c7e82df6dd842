package clouds

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// site is a cloud that lists partly, and the gate of a cluster with 1,000 machines in it.
type site struct {
	Provider
	gate    *Gate
	clock   *testclock.Clock
	records Records
	nodes   []plugins.Instance
	// failure ends each listing, after it has taken so long.
	failure error
	takes   time.Duration

	listings, returned int
}

func newSite(controllers ...int) *site {
	s := &site{clock: testclock.NewClock(time.Now())}
	for i := range 1000 {
		node := plugins.Instance{ID: plugins.InstanceID(fmt.Sprint(i)), Mark: plugins.Mark{Generation: 1}}
		of := domain.Attempt{Cloud: "cloud", Claim: plugins.Claim(node.ID), Phase: domain.Joined, Instance: node}
		s.nodes, s.records.Attempts = append(s.nodes, node), append(s.records.Attempts, of)
		if slices.Contains(controllers, i) {
			s.records.Controllers.Machines = append(s.records.Controllers.Machines, domain.Controller{Attempt: of})
		}
	}
	s.gate = &Gate{
		Cluster: domain.Cluster{Generation: 1}, Clock: s.clock,
		Provider: func(context.Context, domain.CloudName) (Provider, error) { return s, nil },
		Records:  func(context.Context) (Records, error) { return s.records, nil },
	}
	return s
}

func (*site) Info(context.Context) (pluginhost.Info, error) {
	return pluginhost.Info{Abilities: plugins.Abilities{Inspect: true, ListOnly: true}}, nil
}

func (s *site) answer(nodes []plugins.Instance) ([]plugins.Instance, error) {
	s.clock.Advance(s.takes)
	s.listings++
	s.returned += len(nodes)
	return nodes, s.failure
}

func (s *site) List(context.Context, plugins.ClusterID) ([]plugins.Instance, error) {
	return s.answer(s.nodes)
}

func (s *site) ListOnly(_ context.Context, _ plugins.ClusterID, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	return s.answer(slices.DeleteFunc(slices.Clone(s.nodes), func(i plugins.Instance) bool { return !slices.Contains(ids, i.ID) }))
}

func (*site) Inspect(context.Context, plugins.InstanceID, plugins.Claim) (plugins.Instance, error) {
	return plugins.Instance{}, plugins.Errorf(plugins.NotFound, "gone")
}

func (s *site) open(t *testing.T) plugins.Kind {
	_, err := s.gate.Open(t.Context(), "cloud")
	return plugins.KindOf(err)
}

func TestChangesReadOnlyTheControllersAndShareALook(t *testing.T) {
	s := newSite(10, 20, 30, 40, 50)
	for range 100 {
		if kind := s.open(t); kind != "" || s.listings != 1 || s.returned != 5 {
			t.Fatalf("kind %q, after %d listings of %d nodes in all", kind, s.listings, s.returned)
		}
	}
	s.nodes[50].Mark.Generation = 2
	s.clock.Advance(lookLifetime)
	if kind := s.open(t); kind != plugins.Fenced || s.returned != 10 {
		t.Errorf("kind %q, after reading %d nodes", kind, s.returned)
	}
}

func TestOldMachinesStandInForMissingControllers(t *testing.T) {
	s := newSite(10, 20)
	s.records.Controllers.Machines[1].Attempt.Lost = true
	s.records.Attempts[0].Machine.Model = "another"
	if got := InstanceIDs(s.records.Sentinels("cloud")); !slices.Equal(got, []plugins.InstanceID{"10", "1", "2"}) {
		t.Errorf("the sentinels are %v", got)
	}
}

func TestEveryInstanceIsReadIfTheSentinelsAreGone(t *testing.T) {
	s := newSite(0, 1, 2)
	s.nodes[999].Mark.Generation = 2
	s.nodes = s.nodes[3:]
	if kind := s.open(t); kind != plugins.Fenced {
		t.Errorf("kind %q", kind)
	}
}

func TestALookThatKeepsFailingIsRepeatedLessAndLess(t *testing.T) {
	for takes, most := range map[time.Duration]int{0: 45, 30 * time.Second: 6} {
		s := newSite(0, 1, 2)
		s.failure, s.takes = plugins.Errorf(plugins.Transient, "down"), takes
		for end := s.clock.Now().Add(10 * time.Minute); s.clock.Now().Before(end); s.clock.Advance(100 * time.Millisecond) {
			if kind := s.open(t); kind != plugins.Transient {
				t.Fatalf("kind %q", kind)
			}
		}
		if s.listings > most {
			t.Errorf("%d listings in ten minutes, each failing after %s", s.listings, takes)
		}
		// The instance-poller's look ends the wait.
		s.failure, s.takes = nil, 0
		if _, err := s.gate.ListOnly(t.Context(), "cloud", nil); err != nil || s.open(t) != "" {
			t.Errorf("the gate stays shut once the cloud answers: %v", err)
		}
	}
}
