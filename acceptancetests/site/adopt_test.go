package site

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func racks() maassim.Inventory {
	inventory := maassim.Inventory{Spaces: map[string]netip.Prefix{"site": netip.MustParsePrefix("127.94.1.0/24")}}
	for tag, names := range map[string]string{"controller": "head1 head2", "web": "web1 web2 spare", "db": "db1 db2 locked rekeyed theirs"} {
		for name := range strings.FieldsSeq(names) {
			inventory.Nodes = append(inventory.Nodes, maassim.Node{
				Name: name, Zone: "hall-" + tag, Tags: []string{tag}, Cores: 2, Mem: 4096, Spaces: []string{"site"},
			})
		}
	}
	return inventory
}

func adoptedAs(t *testing.T, result harness.Result, hostname string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + hostname + `: adopted as machine (\d+)`).FindStringSubmatch(result.Stdout)
	if match == nil {
		t.Fatalf("%s was not adopted:\n%s", hostname, result)
	}
	return match[1]
}

func TestAdoptedNodesOutliveMuster(t *testing.T) {
	t.Parallel()
	e := newEstate(t, maassim.Config{Inventory: racks()})
	e.deploy(t, maassim.DefaultUser, "web1", "web2", "db1", "db2", "locked", "rekeyed")
	e.deploy(t, maassim.OtherUser, "theirs")
	must(t, e.sim.Operator.SetLocked("locked", true))
	e.know(t, e.node(t, "web1").Addresses[0].String(), e.hostKey(t, "web1"))
	e.know(t, "web2.maas", e.hostKey(t, "web2"))
	e.know(t, "rekeyed", e.key)
	c := e.Bootstrap(t, "maas", "prod", "--to", "head1")
	annotate := maassim.Match{Op: "set_workload_annotations"}
	ids := map[string]string{}

	step(t, "refusals and dry runs change nothing", func(t *testing.T) {
		before := e.sim.Count(annotate)
		says(t, e.MustFail(t, "adopt-machine").Stderr, "name the nodes")
		says(t, e.MustFail(t, "adopt-machine", "--tag", "web,db").Stderr, "no deployed node that muster's credential can see is tagged web and db")
		says(t, e.MustFail(t, "adopt-machine", "db1").Stderr, "db1 (127.94.1.", "not in known_hosts", "aborted", "--accept-new-host-keys")
		says(t, e.MustFail(t, "adopt-machine", "db1", "--no-prompt").Stdout, "db1: refused", "SHA256:", "--accept-new-host-keys")
		result := e.MustFail(t, "adopt-machine", "--dry-run", "--tag", "web", "spare", "locked", "rekeyed", "theirs", "head1", "wbe1")
		says(t, result.Output(), "web1: would be adopted", "web2: would be adopted", "head1: already machine 0",
			"spare: refused: it is Ready, not Deployed", "locked: refused: it is locked", "rekeyed: failed: the host key", "known_hosts:3",
			"theirs: refused", `wbe1: refused`, `did you mean "web1"`, "5 of 8")
		equal(t, "annotations made", e.sim.Count(annotate), before)
		equal(t, "machines", len(c.Status(t).Machines), 1)
	})
	step(t, "one failure does not stop the rest", func(t *testing.T) {
		result := e.MustFail(t, "adopt-machine", "--tag", "web", "locked", e.node(t, "web1").SystemID)
		equal(t, "lines", strings.Count(result.Stdout, "\n"), 3)
		for _, hostname := range []string{"web1", "web2"} {
			ids[hostname] = adoptedAs(t, result, hostname)
			machine := c.Status(t).Machines[ids[hostname]]
			equal(t, "agent", machine.Agent.Current, "started")
			equal(t, "adopted", machine.Adopted, true)
			equal(t, "instance", machine.InstanceID, e.node(t, hostname).SystemID)
			says(t, machine.Hardware, "tags=web", "availability-zone=hall-web")
		}
		e.wantJujus(t, true, "web1", "web2")
	})
	step(t, "adopting twice changes nothing", func(t *testing.T) {
		pidFile := filepath.Join(e.sim.NodeDir("web1"), "musterd.pid")
		pid, before := read(t, pidFile), e.sim.Count(annotate)
		says(t, e.MustRun(t, "adopt-machine", "WEB1.maas").Stdout, "web1: already machine "+ids["web1"])
		equal(t, "the agent's pid", read(t, pidFile), pid)
		equal(t, "annotations made", e.sim.Count(annotate), before)
		says(t, e.MustFail(t, "enable-ha", "--to", ids["web1"]).Stderr, "it was adopted")
	})
	step(t, "an adoption that is interrupted times out, and is taken up again", func(t *testing.T) {
		e.MustRun(t, "add-model", "data", "--config", "provisioning-timeout=1s")
		hold := e.sim.Faults.Hold(maassim.Match{Op: annotate.Op, Node: "db1"})
		interrupted := e.Start(t, "adopt-machine", "db1", "--accept-new-host-keys")
		harness.Eventually(t, "db1 to be marked", func() error {
			if len(hold.Reached()) == 0 {
				return errors.New("no request has come")
			}
			return nil
		})
		interrupted.Signal(t, os.Interrupt)
		says(t, interrupted.Wait().Stderr, "interrupted")
		hold.Resume()
		e.MustRun(t, "wait-for", "machine", "0", "--query", `instance-status=="provisioning error"`, "--timeout", "2m")
		says(t, e.MustRun(t, "status").Stdout, "adopt-machine tries again")
		says(t, e.MustFail(t, "retry-provisioning", "0").Output(), "a retry would wipe it")

		e.MustRun(t, "model-config", "provisioning-timeout=1h")
		result := e.RunWithInput(t, "yes\n", "adopt-machine", "db1")
		equal(t, "the machine", adoptedAs(t, result, "db1"), "0")
		e.wantJujus(t, true, "db1")
	})
	step(t, "removal and destroy-model uninstall the agent, and no more", func(t *testing.T) {
		hold := e.sim.Faults.Hold(maassim.Match{Op: annotate.Op, Node: "db1"})
		destroy := e.Start(t, "destroy-model", "data", "--no-prompt")
		harness.Eventually(t, "db1 to lose its mark", func() error {
			if len(hold.Reached()) == 0 {
				return errors.New("no request has come")
			}
			return nil
		})
		says(t, e.MustFail(t, "adopt-machine", "db2", "--dry-run").Stdout, `db2: refused: model "data" is being destroyed`)
		hold.Resume()
		equal(t, "destroy-model's exit code", destroy.Wait().Code, 0)
		e.MustRun(t, "switch", "controller")
		says(t, e.MustRun(t, "remove-machine", ids["web1"], "--wait").Stderr, "leaving web1 running")
		e.awaitUninstalled(t, "web1", "db1")
		e.wantJujus(t, false, "web1", "db1")
	})
	step(t, "--release asks, and releases", func(t *testing.T) {
		id := adoptedAs(t, e.MustRun(t, "adopt-machine", "db2", "--no-prompt", "--accept-new-host-keys"), "db2")
		says(t, e.MustFail(t, "remove-machine", id, "--release").Stderr, "releasing db2", "aborted")
		e.MustRun(t, "remove-machine", id, "--release", "--no-prompt", "--wait")
		equal(t, "db2", e.node(t, "db2").Status, maassim.Ready)
	})
	step(t, "another cluster must wait until kill-controller has let go", func(t *testing.T) {
		e.Bootstrap(t, "maas", "next", "--to", "head2")
		says(t, e.MustFail(t, "adopt-machine", "web2", "head1").Stdout,
			"web2: refused: it is machine "+ids["web2"]+" of another muster cluster", "head1: refused: it is machine 0 of another")
		says(t, e.MustRun(t, "kill-controller", "prod", "--no-prompt").Stderr, "web2 (to be left running)", "uninstall.sh")
		e.wantJujus(t, false, "web2")
		adoptedAs(t, e.MustRun(t, "adopt-machine", "web2"), "web2")
	})
	step(t, "destroy-controller leaves them too", func(t *testing.T) {
		says(t, e.MustRun(t, "destroy-controller", "next", "--no-prompt").Stderr, e.node(t, "web2").SystemID+" (to be left running)")
		e.awaitUninstalled(t, "web2")
		e.wantJujus(t, false, "web1", "web2", "db1", "locked", "rekeyed", "theirs")
		released := e.sim.MisdirectedReleases()
		if len(released) != 1 || released[0].Hostname != "db2" {
			t.Errorf("of Juju's nodes, muster released %+v; want only db2", released)
		}
	})
}
