package manualcloud

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestEachHostHasOneID(t *testing.T) {
	for text, want := range map[string]plugins.InstanceID{
		"root@Node1.Example.": "manual:node1.example",
		"node1:022":           "manual:node1",
		"me@node1:2222":       "manual:node1:2222",
		"me@[2001:DB8:0::1]":  "manual:2001:db8::1",
		"[2001:db8::1]:2222":  "manual:[2001:db8::1]:2222",
	} {
		target, err := ParseTarget(text)
		if err != nil || target.ID() != want || HostOf(domain.Machine{Placement: target.Placement()}) != want {
			t.Errorf("%s is %+v, %v; want %s", text, target, err, want)
		}
	}
}

func TestHostsFollowTheirMachines(t *testing.T) {
	host := Host{Target: Target{User: "me", Name: "node1", Port: "22"}, Key: "ssh-ed25519 AAAA"}
	stored := With(New(Name, "key"), host)
	machine := func(life domain.Life, letGo bool) []domain.Machine {
		return []domain.Machine{{Life: life, Placement: host.Placement(), Forced: letGo, KeepInstance: letGo}}
	}
	attempt := func(phase domain.Phase, doubt bool) []domain.Attempt {
		return []domain.Attempt{{Phase: phase, Instance: plugins.Instance{ID: host.ID()}, Doubt: domain.Doubt{Release: doubt}}}
	}
	for name, test := range map[string]struct {
		machines          []domain.Machine
		attempts          []domain.Attempt
		enrolled, forgets bool
	}{
		"a failed attempt keeps the key":  {machine(domain.Alive, false), attempt(domain.Releasing, false), true, false},
		"a dead machine loses the key":    {machine(domain.Dead, false), attempt(domain.Releasing, false), true, true},
		"a kept host can still be marked": {machine(domain.Dead, true), attempt(domain.Joined, false), true, true},
		"a stuck release can be let go":   {machine(domain.Dead, true), attempt(domain.Releasing, true), false, false},
		"doubt outlives the machine":      {nil, attempt(domain.Released, true), true, true},
		"a host given back is forgotten":  {nil, nil, false, false},
	} {
		cloud := InUse(stored, test.machines, test.attempts)
		if enrolled, forgets := len(Hosts(cloud)) == 1, cloud.Config[forgetKey] == "manual:node1"; enrolled != test.enrolled || forgets != test.forgets {
			t.Errorf("%s: got %q", name, cloud.Config)
		}
	}
}
