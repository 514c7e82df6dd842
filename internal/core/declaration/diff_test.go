package declaration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// fleet reads machines such as "3:web:pending". Each has started unless it says otherwise.
func fleet(text string) (machines []domain.Machine) {
	for word := range strings.FieldsSeq(text) {
		parts := strings.Split(word+"::", ":")
		machine := domain.Machine{Key: domain.MachineKey{ID: domain.MachineID(parts[0])}, Label: parts[1], Life: domain.Alive, Agent: &domain.Agent{}}
		switch parts[2] {
		case "pending":
			machine.Agent, machine.Halted = nil, true
		case "dying":
			machine.Life = domain.Dying
		case "controller":
			machine.Controller = &domain.Role{}
		}
		machines = append(machines, machine)
	}
	return machines
}

func TestDiff(t *testing.T) {
	web := func(count int, containers ...Group) []Group {
		return []Group{{Label: "web", Count: count, Containers: containers}}
	}
	db, prune := Group{Label: "db", Count: 1}, Options{Prune: true}
	adopt := func(id domain.MachineID, label string) Options {
		return Options{Prune: true, Adopt: map[domain.MachineID]string{id: label}}
	}
	for name, c := range map[string]struct {
		groups   []Group
		machines string
		options  Options
		want     string
	}{
		"a failed machine keeps its place":    {web(2), "0:web 1:web:pending", prune, "0 kept, 1 kept"},
		"a dying machine does not":            {web(1), "0:web:dying", prune, "+1 web"},
		"unlabelled machines are left alone":  {web(1), "0 0/lxd/0", prune, "+1 web"},
		"surplus stays without prune":         {web(1), "0:web 1:web 2:old", Options{}, "0 kept, 1 surplus, 2 surplus"},
		"the unstarted and then the new go":   {web(1), "0:web:pending 1:web 2:web", prune, "1 kept, 2 removed, 0 removed"},
		"a controller is never pruned":        {nil, "0:web:controller", prune, "0 surplus"},
		"containers go with their host":       {web(0, db), "0:web 0/lxd/0:db", prune, "0 removed, 0/lxd/0 removed"},
		"each host gets its containers":       {web(2, db), "0:web 0/lxd/0:db 1:web", prune, "0 kept, 0/lxd/0 kept, 1 kept, +1 db1"},
		"a mapping adopts":                    {web(1), "4", adopt("4", "web"), "4 adopted"},
		"a mapping can be repeated":           {web(1), "4:web", adopt("4", "web"), "4 kept"},
		"a container can be adopted":          {web(1, db), "0:web 0/lxd/3", adopt("0/lxd/3", "db"), "0 kept, 0/lxd/3 adopted"},
		"a mapping pushes nothing out":        {web(1), "0 1:web:pending", adopt("0", "web"), "has its machines already"},
		"a mistyped label prunes nothing":     {web(1), "0", adopt("0", "wbe"), "not declared"},
		"a mapping takes no other's machine":  {web(1), "0:db", adopt("0", "web"), `it has label "db"`},
		"a mapping needs its machine":         {web(1), "", adopt("0", "web"), "does not exist"},
		"numbers adopt only what is free":     {[]Group{{Label: "0", Count: 1}, {Label: "1", Count: 1}, {Label: "2", Count: 1}}, "0 1 2:1", Options{AdoptByNumber: true}, "0 adopted, 2 kept, +1 2"},
		"a label is declared once":            {append(web(1), web(1)...), "", prune, "twice"},
		"counts multiply towards their limit": {web(1000, Group{Label: "db", Count: 1000}), "", prune, "more than 10000"},
	} {
		difference, err := Diff(Declaration{Machines: c.groups}, fleet(c.machines), nil, c.options)
		var parts []string
		for _, entry := range difference.Existing {
			parts = append(parts, fmt.Sprint(entry.ID, " ", entry.Fate))
		}
		for _, addition := range difference.Additions {
			parts = append(parts, fmt.Sprintf("+%d %s%s", addition.Count, addition.Label, addition.Host))
		}
		if got := strings.Join(parts, ", "); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestTheLeastHealthyGoFirst(t *testing.T) {
	machines := fleet("0:web:pending 1:web:pending 2:web 3:web 4:web 5:web")
	options := Options{Prune: true, Health: map[domain.MachineID]Health{"0": Unhealthy, "2": Unhealthy, "3": Undecided}}
	got, err := Diff(Declaration{Machines: []Group{{Label: "web", Count: 1}}}, machines, nil, options)
	var order []domain.MachineID
	for _, entry := range got.Existing {
		order = append(order, entry.ID)
	}
	if want := "4, 5, 3, 2, 1, 0"; domain.JoinIDs(order) != want || err != nil {
		t.Errorf("from the one kept to the first to go: got %v, %v; want %s", order, err, want)
	}
}

func TestAPruneMayNotKeepTheWorseMachine(t *testing.T) {
	entries := []Entry{{ID: "0", Label: "web", Fate: Kept}, {ID: "1", Label: "web", Fate: Removed}, {ID: "2", Label: "db", Fate: Kept}}
	for _, c := range []struct {
		kept, removed Health
		want          string
	}{
		{Unhealthy, Healthy, "upgrade-controller"},
		{Unhealthy, Undecided, "remove-machine -m prod 0"},
		{Undecided, Healthy, "yet to reconnect"},
		{Undecided, Undecided, "yet to reconnect"},
		{Healthy, Healthy, "<nil>"},
		{Healthy, Undecided, "<nil>"},
		{Undecided, Unhealthy, "<nil>"},
		{Unhealthy, Unhealthy, "<nil>"},
	} {
		err := CheckPrune("prod", entries, map[domain.MachineID]Health{"0": c.kept, "1": c.removed, "2": Unhealthy})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("keeping %q and removing %q: got %v, want %s", c.kept, c.removed, err, c.want)
		}
	}
}

func TestABaseIsNoticedOnMachinesAddedWithoutOne(t *testing.T) {
	jammy, noble := plugins.Base{OS: "ubuntu", Channel: "22.04"}, plugins.Base{OS: "ubuntu", Channel: "24.04"}
	machines := fleet("0:web 1:web 2:web:pending")
	machines[0].Agent.Base, machines[1].Agent.Base = noble, jammy
	declared := Declaration{Machines: []Group{{Label: "web", Count: 3, Base: noble}}}
	shown, err := Preview(declared, machines, nil, Options{})
	stored, _ := Diff(declared, machines, nil, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"", "it runs ubuntu@22.04", "the cloud's default"} {
		if note := shown.Existing[i].Note; (note == "") != (want == "") || !strings.Contains(note, want) || stored.Existing[i].Note != "" {
			t.Errorf("machine %d: got %q, and %q to store; want %q, and nothing to store", i, note, stored.Existing[i].Note, want)
		}
	}
}

func TestAChangedDeclarationReplacesNothing(t *testing.T) {
	machines := fleet("0:web")
	machines[0].Base = plugins.Base{OS: "ubuntu", Channel: "22.04"}
	declared := Declaration{Machines: []Group{{Label: "web", Count: 1, Base: plugins.Base{OS: "ubuntu", Channel: "24.04"}}}}
	got, err := Diff(declared, machines, nil, Options{Prune: true})
	if err != nil || len(got.Additions) > 0 || got.Existing[0].Fate != Kept || !strings.Contains(got.Existing[0].Note, "ubuntu@24.04") {
		t.Fatalf("got %+v, %v", got, err)
	}
}
