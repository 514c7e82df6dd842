package declaration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

func places(text string) []placement.Directive {
	return lists.Map(strings.Fields(text), func(word string) placement.Directive { to, _ := placement.Parse(word); return to })
}

func nodeCalled(name, zone string) domain.Whereabouts {
	return domain.Whereabouts{Instance: plugins.Instance{ID: plugins.InstanceID("id-" + name), Name: name + ".maas", Hardware: plugins.Hardware{Zone: zone}}}
}

func changesOf(difference Difference) string {
	var changes []string
	for _, entry := range difference.Existing {
		if entry.Fate != Kept {
			changes = append(changes, fmt.Sprint(entry.Fate, " ", entry.ID))
		}
	}
	for _, addition := range difference.Additions {
		changes = append(changes, strings.TrimSpace(fmt.Sprint("add ", addition.Count, " ", addition.Placement)))
	}
	for _, machine := range difference.Rewritten {
		changes = append(changes, fmt.Sprint("rewrite ", machine.Key.ID, " as ", machine.Label))
	}
	return strings.Join(changes, ", ")
}

func TestAListIsMatchedByWhatMachinesAre(t *testing.T) {
	machines := fleet("0:ceph 1:ceph 2:ceph 3:ceph:pending")
	machines[0].Placement, machines[1].Placement, machines[3].Placement = places("n0")[0], places("zone=a")[0], places("n3")[0]
	nodes := Nodes{"0": nodeCalled("n0", "a"), "1": nodeCalled("n1", "a"), "2": nodeCalled("n2", "b")}
	health := map[domain.MachineID]Health{"0": Healthy, "1": Unhealthy, "2": Healthy}
	for _, c := range []struct {
		list  string
		spare int
		want  string
	}{
		{"n0 zone=a zone=b n3", 0, ""},
		{"N0.maas system-id=id-n1 n2 n3", 0, ""},
		{"zone=a zone=b n3", 0, "removed 0"},
		{"n0 zone=b n3", 0, "removed 1"},
		{"zone=a n3", 1, "removed 0"},
		{"n0 zone=a zone=c n3", 0, "removed 2, add 1 zone=c"},
		{"n0 zone=a n2 n3 zone=a zone=a", 0, "add 2 zone=a"},
	} {
		list := places(c.list)
		for range 2 {
			slices.Reverse(list)
			group := Group{Label: "ceph", Count: len(list) + c.spare, Placements: list}
			got, err := Diff(Declaration{Machines: []Group{group}}, machines, nodes, Options{Prune: true, Health: health})
			if err == nil {
				err = CheckPrune("m", got.Existing, health)
			}
			if err != nil || changesOf(got) != c.want {
				t.Errorf("%v: got %q, %v; want %q", list, changesOf(got), err, c.want)
			}
		}
	}
	twice := Group{Label: "ceph", Count: 2, Placements: places("n0 system-id=id-n0")}
	if _, err := Diff(Declaration{Machines: []Group{twice}}, machines, nodes, Options{}); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("one node under two names: %v", err)
	}
}

func TestRenaming(t *testing.T) {
	renamed := Declaration{Machines: []Group{{Label: "front", Count: 1, RenamedFrom: []string{"web"},
		Containers: []Group{{Label: "cache", Count: 1, RenamedFrom: []string{"redis"}}}}}}
	for machines, want := range map[string]string{
		"0:web 0/lxd/0:redis 1:web:dying": "rewrite 0 as front, rewrite 0/lxd/0 as cache, rewrite 1 as front",
		"0:front 0/lxd/0:cache":           "",
		// The file was first applied without renamed-from.
		"0:web 0/lxd/0:cache 1:front": "removed 1, rewrite 0 as front",
	} {
		if got, err := Diff(renamed, fleet(machines), nil, Options{Prune: true}); err != nil || changesOf(got) != want {
			t.Errorf("%s: got %q, %v; want %q", machines, changesOf(got), err, want)
		}
	}
	renamed.Machines = append(renamed.Machines, Group{Label: "web"})
	if _, err := Diff(renamed, nil, nil, Options{}); err == nil {
		t.Error("a rename from a label that is still declared was taken")
	}
}

func TestOnlyAMachineWithoutANodeChangesPool(t *testing.T) {
	machines := fleet("0:ceph 1:ceph:pending")
	got, err := Diff(Declaration{Machines: []Group{{Label: "ceph", Count: 2, Pool: "storage"}}}, machines, nil, Options{})
	if err != nil || changesOf(got) != "rewrite 1 as ceph" || !strings.Contains(got.Existing[0].Note, "pool storage") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func drawSite(t *rapid.T) Export {
	site := Export{Nodes: Nodes{}, UserData: map[domain.Digest]string{domain.UserDataDigest("a: b"): "a: b"}, PinNodes: rapid.Bool().Draw(t, "pin")}
	site.Cloud.Description.NamedHosts = true
	add := func(id string) *domain.Machine {
		machine := fleet(id + ":" + rapid.SampledFrom([]string{"", "", "web", "unlabelled"}).Draw(t, "label"))[0]
		machine.Constraints, _ = constraints.Parse(rapid.SampledFrom([]string{"", "mem=1G", "mem=1G cores=2"}).Draw(t, "constraints"))
		machine.Base, _ = constraints.ParseBase(rapid.SampledFrom([]string{"", "ubuntu@24.04"}).Draw(t, "base"))
		if machine.Label == "web" {
			machine.Group.UserData = domain.UserDataDigest("a: b")
		}
		site.Machines = append(site.Machines, machine)
		return &site.Machines[len(site.Machines)-1]
	}
	for i := range rapid.IntRange(0, 6).Draw(t, "hosts") {
		host, name := add(fmt.Sprint(i)), fmt.Sprint("n", i)
		site.Nodes[host.Key.ID] = nodeCalled(name, "a")
		host.Placement, _ = placement.Parse(rapid.SampledFrom([]string{"", "", "zone=a", name, "system-id=id-" + name}).Draw(t, "placement"))
		if host.Placement.Kind == placement.None && rapid.Bool().Draw(t, "adopted") {
			host.Adopted = plugins.InstanceID("id-" + name)
		}
		for j := range rapid.IntRange(0, 3).Draw(t, "containers") {
			add(fmt.Sprint(i, "/lxd/", j))
		}
	}
	return site
}

// build adds machines as the store does.
func build(machines []domain.Machine, host domain.MachineID, group Group) []domain.Machine {
	for range group.Count {
		id := domain.MachineID(fmt.Sprint(len(machines)))
		if host != "" {
			id = host + "/lxd/" + id
		}
		machine := domain.Machine{
			Key: domain.MachineKey{ID: id}, Life: domain.Alive, Base: group.Base, Constraints: group.Constraints, Placement: group.Placement, Group: group.Settings(),
		}
		if !group.Unlabelled {
			machine.Label = group.Label
		}
		machines = append(machines, machine)
		for _, container := range group.Containers {
			machines = build(machines, id, container)
		}
	}
	return machines
}

func TestAnExportChangesNothingAndRebuildsTheSite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		site := drawSite(t)
		groups, _ := site.Groups()
		wantNoChange := func(machines []domain.Machine, nodes Nodes) {
			same, err := Diff(Declaration{Machines: groups}, machines, nodes, Options{Prune: true})
			if err != nil || changesOf(same) != "" || len(same.Existing) != len(machines) {
				t.Fatalf("%+v\nchanges %q, %v, and counts %d of %d machines", groups, changesOf(same), err, len(same.Existing), len(machines))
			}
		}
		wantNoChange(site.Machines, site.Nodes)
		empty, _ := Diff(Declaration{Machines: groups}, nil, nil, Options{})
		var rebuilt []domain.Machine
		for _, addition := range empty.Additions {
			rebuilt = build(rebuilt, "", addition.Group)
		}
		if len(rebuilt) != len(site.Machines) {
			t.Fatalf("%d machines were rebuilt as %d", len(site.Machines), len(rebuilt))
		}
		wantNoChange(rebuilt, nil)
	})
}
