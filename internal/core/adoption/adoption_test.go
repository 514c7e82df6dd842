package adoption

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestSelect(t *testing.T) {
	node := func(id plugins.InstanceID, name string, state plugins.State, tags ...string) plugins.Adoptee {
		return plugins.Adoptee{Aliases: []string{name + ".maas"}, Instance: plugins.Instance{ID: id, Name: name, State: state, Hardware: plugins.Hardware{Tags: tags}}}
	}
	all := []plugins.Adoptee{
		node("aaa", "one", plugins.StateRunning, "web", "ssd"), node("bbb", "two", plugins.StateStopped, "web"),
		node("ccc", "free", plugins.StateUnknown, "web"), node("ddd", "aaa", plugins.StateRunning),
	}
	for _, test := range []struct{ hosts, tags, want string }{
		{"TWO.maas bbb one", "", "[two one] []"},
		{"free", "web", "[free one two] []"},
		{"", "web ssd", "[one] []"},
		{"aaa", "", "[] [{aaa that could mean one (aaa) or aaa (ddd)}]"},
	} {
		chosen, misses := Select(all, strings.Fields(test.hosts), strings.Fields(test.tags))
		var names []string
		for _, adoptee := range chosen {
			names = append(names, adoptee.Instance.Name)
		}
		if got := fmt.Sprint(names, misses); got != test.want {
			t.Errorf("hosts %q, tags %q: got %s; want %s", test.hosts, test.tags, got, test.want)
		}
	}
}

func TestDecide(t *testing.T) {
	marked := func(mark plugins.Mark) func(*Situation) {
		mark.Claim = "other"
		return func(s *Situation) { s.Instance.Mark = mark }
	}
	held := func(change func(*Situation, *domain.Machine, *domain.Attempt)) func(*Situation) {
		return func(s *Situation) {
			s.Tenant.Machine = &domain.Machine{Life: domain.Alive, Claim: "claim", Agent: &domain.Agent{}}
			s.Tenant.Attempts = []domain.Attempt{{Claim: "claim", Phase: domain.Joined, Instance: s.Instance}}
			change(s, s.Tenant.Machine, &s.Tenant.Attempts[0])
		}
	}
	for name, test := range map[string]struct {
		change func(*Situation)
		want   Step
		reason string
	}{
		"a stranger":              {func(*Situation) {}, Adopt, ""},
		"with no agent to run":    {func(s *Situation) { s.Arches = []string{"arm64"} }, Refuse, "only for arm64"},
		"with no address":         {func(s *Situation) { s.Instance.Interfaces = nil }, Refuse, "no address"},
		"on a cloud that cannot":  {func(s *Situation) { s.Adopter = false }, Refuse, "no record"},
		"lost by a restore":       {func(s *Situation) { s.Adopter, s.NoTakingBack = false, nil }, TakeBack, ""},
		"lost, and locked":        {func(s *Situation) { s.NoTakingBack, s.Obstacle = nil, "locked" }, Refuse, "locked"},
		"kept before a restore":   {func(s *Situation) { s.NoTakingBack, s.Instance.Mark.Keep = nil, true }, Adopt, ""},
		"half taken back":         {func(s *Situation) { s.Adopter, s.NoTakingBack, s.Instance.Mark.Keep = false, nil, true }, TakeBack, ""},
		"another cluster's":       {marked(plugins.Mark{Cluster: "other"}), Refuse, "another muster cluster"},
		"kept by another cluster": {marked(plugins.Mark{Cluster: "other", Keep: true}), Adopt, ""},
		"a newer generation's":    {marked(plugins.Mark{Cluster: "own", Generation: 3, Keep: true}), Refuse, "generation 3"},
		"a machine":               {held(func(*Situation, *domain.Machine, *domain.Attempt) {}), None, ""},
		"a dying machine":         {held(func(_ *Situation, m *domain.Machine, _ *domain.Attempt) { m.Life = domain.Dying }), Refuse, "being removed"},
		"a failed attempt's":      {held(func(_ *Situation, m *domain.Machine, _ *domain.Attempt) { m.Claim = "" }), Refuse, "giving it up"},
		"a removed machine's":     {held(func(s *Situation, _ *domain.Machine, _ *domain.Attempt) { s.Tenant.Machine = nil }), Refuse, "giving it up"},
		"lost by its machine":     {held(func(_ *Situation, _ *domain.Machine, a *domain.Attempt) { a.Lost = true }), Refuse, "--keep-instance"},
		"reused since a backup":   {held(func(s *Situation, _ *domain.Machine, _ *domain.Attempt) { s.Instance.Mark.Claim = "later" }), Refuse, "--force"},
		"half adopted":            {held(func(_ *Situation, m *domain.Machine, _ *domain.Attempt) { m.Adopted, m.Agent = "node", nil }), Adopt, ""},
	} {
		s := Situation{Cluster: domain.Cluster{UUID: "own", Generation: 2}, Adopter: true, Arches: []string{"amd64"}, NoTakingBack: errors.New("no record")}
		s.Instance = plugins.Instance{
			ID: "node", Hardware: plugins.Hardware{Arch: "amd64"}, Interfaces: []plugins.Interface{{Addresses: []netip.Addr{netip.IPv6Loopback()}}},
		}
		test.change(&s)
		if got := Decide(s); got.Step != test.want || !strings.Contains(got.Refusal, test.reason) {
			t.Errorf("%s: got %+v; want %s, saying %q", name, got, test.want, test.reason)
		}
	}
}
