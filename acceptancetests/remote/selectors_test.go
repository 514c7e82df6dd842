package remote

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// racks is a controller and machine 1 in zone r1, and machine 2 in zone r2.
type racks struct {
	*harness.Cluster
	homeOf func(hostname string) string
}

func TestSayingWhichMachines(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	inventory := must(maassim.ReadInventory(filepath.Join("testdata", "racks.yaml")))
	sim := must(maassim.Start(context.WithoutCancel(t.Context()), maassim.Config{Inventory: inventory, Dir: s.MAASDir()}))
	t.Cleanup(func() { equal(t, sim.Close(), nil) })
	s.MustRun(t, "add-cloud", "maas", "-f", sim.CloudsFile(), "--client")
	s.MustRun(t, "add-credential", "maas", "-f", sim.CredentialsFile(), "--client")
	r := racks{s.Bootstrap(t, "maas", "site", "--to", "ctl-r1-01"), func(hostname string) string {
		return filepath.Join(sim.NodeRoot(hostname), "home", "ubuntu")
	}}
	t.Cleanup(func() { r.MustRun(t, "destroy-controller", r.Name, "--no-prompt", "--destroy-all-models") })
	r.MustRun(t, "add-machine", "web-r1-01", "--label", "web")
	r.MustRun(t, "add-machine", "web-r2-01", "--label", "web")
	r.MustRun(t, "wait-for", "machine", "1")
	r.MustRun(t, "wait-for", "machine", "2")
	r.MustRun(t, "deploy", testcharm.Named("db").Folder(t), "--to", "web-r2-01", "--wait")

	step(t, "selectors", r.selectors)
	t.Run("standard input", r.standardInput)
	t.Run("scp", r.scp)
	step(t, "labels", r.labels)
}

// labelled returns "id:label" for each machine that a command shows.
func (r racks) labelled(t *testing.T, args ...string) string {
	t.Helper()
	var shown struct {
		Machines map[string]struct{ Label string }
	}
	equal(t, json.Unmarshal([]byte(r.MustRun(t, append(args, "--format", "json")...).Stdout), &shown), nil)
	var pairs []string
	for _, id := range slices.Sorted(maps.Keys(shown.Machines)) {
		pairs = append(pairs, id+":"+shown.Machines[id].Label)
	}
	return strings.Join(pairs, " ")
}

func (r racks) selectors(t *testing.T) {
	for selector, want := range map[string]string{
		"web": "1:web 2:web", "web-r1-01": "1:web", "WEB-r2-01.maas": "2:web", r.Status(t).Machines["1"].InstanceID: "1:web",
		"db": "2:web", "zone=r1": "0: 1:web", "tag=ssd": "2:web", "controller": "0:",
	} {
		for _, command := range []string{"show-machine", "status", "machines"} {
			if got := r.labelled(t, command, selector); got != want {
				t.Errorf("%s %s shows %q; want %q", command, selector, got, want)
			}
		}
	}
	ran := outcomes(t, r.MustRun(t, "exec", "--machine", "web,zone=r2", "--format", "json", "hostname"))
	equal(t, len(ran), 2)
	equal(t, ran["1"].Results.Stdout+ran["2"].Results.Stdout, "web-r1-01\nweb-r2-01\n")
	equal(t, r.MustRun(t, "exec", "--machine", "db", "hostname").Stdout, "2: web-r2-01\n")

	says(t, r.MustRun(t, "engine-report", "web-r1-01").Stdout, "machiner")
	says(t, r.MustRun(t, "show-status-log", "db").Stdout, "started")
	says(t, r.MustRun(t, "wait-for", "machine", "tag=ssd").Stdout, "started")
	says(t, r.MustRun(t, "audit-log", "--machine", "web-r1-01").Stdout, "add-machine")
	says(t, r.MustRun(t, "maintenance", "ctl-r1-01", "--done").Stderr, "machine 0")
	says(t, r.MustFail(t, "retry-provisioning", "zone=r2").Stderr, "cannot retry machine 2")
	says(t, r.MustRun(t, "add-unit", "db", "--to", "lxd:web-r1-01", "--dry-run").Stdout, "1/lxd/0")
	r.MustRun(t, "operations", "--machines", "web")
	harness.Eventually(t, "the log of one machine", func() error {
		log := r.MustRun(t, "debug-log", "--replay", "-i", "web", "-x", "zone=r2").Stdout
		if !strings.Contains(log, "machine-1: ") || strings.Contains(log, "machine-0: ") || strings.Contains(log, "machine-2: ") {
			return errors.New(log)
		}
		return nil
	})

	for _, command := range []string{"status", "show-machine", "remove-machine", "ssh", "debug-log -i", "set-label x", "exec true --machine"} {
		says(t, r.MustFail(t, strings.Fields(command+" wbe")...).Stderr, `no machine matches "wbe"`, `did you mean "web"?`)
	}
	says(t, r.MustFail(t, "ssh", "web").Stderr, "matches 2 machines", "1 (web-r1-01", "2 (web-r2-01")
	says(t, r.MustRun(t, "status", "down", "7", "x*").Stderr, "no machine matches")

	says(t, r.MustFail(t, "remove-machine", "zone=r1", "--no-prompt").Stderr, "would also wipe a controller: 0 (ctl-r1-01")
	says(t, r.MustFail(t, "remove-machine", "tag=front", "--force").Stderr, "web-r1-01", "web-r2-01")
	equal(t, r.labelled(t, "machines"), "0: 1:web 2:web")
}

func (r racks) labels(t *testing.T) {
	// Neither a file without the label, nor one that wants fewer, removes what was labelled by hand.
	for _, machines := range []string{"{other: {count: 0}}", "{web: {count: 1}}"} {
		file := write(t, filepath.Join(t.TempDir(), "fleet.yaml"), "machines: "+machines+"\n")
		says(t, r.MustRun(t, "apply", file, "--prune", "--no-prompt").Stderr, "machine 2", "given by hand")
		says(t, r.MustRun(t, "show-machine", "2").Stdout, "label: web")
	}
	says(t, r.MustRun(t, "set-label", "db", "web-r1-01").Stderr, "machine 1 now has label db, in place of web", `apply counted machine 1 under "web"`)
	says(t, r.MustFail(t, "exec", "--machine", "db", "true").Stderr, "label=db for 1", "application=db for 2")
	says(t, r.MustRun(t, "set-label", "db", "label=db").Stderr, "already has label db")
	says(t, r.MustFail(t, "set-label", "1", "web").Stderr, "reads as a machine id")
	says(t, r.MustFail(t, "set-label", "lost", "1", "7").Stderr, "machine 7")
	r.MustRun(t, "set-label", "--clear", "application=db")
	equal(t, r.labelled(t, "machines"), "0: 1:db 2:")
	says(t, r.MustRun(t, "audit-log", "--action", "set-label").Stdout, "label=db")
	says(t, r.MustRun(t, "remove-machine", "label=db", "--no-prompt", "--wait").Output(), "machine 1")
}
