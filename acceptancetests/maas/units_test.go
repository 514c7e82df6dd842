package maas

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/standin"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func TestMain(m *testing.M) { standin.Main(m) }

func TestUnitsOnNodes(t *testing.T) {
	t.Parallel()
	hardware := inventory(t, "two-spaces")
	s := newSite(t, maassim.Config{Inventory: hardware})
	standin.Install(t, s.Sandbox, "lxd")
	s.bootstrap(t, "--to", "node-a")
	s.MustRun(t, "add-model", "prod", "--config", "provisioning-retries=0")
	hooks := testcharm.NewRecorder(t, s.Home)
	hostOf := func(t *testing.T, unit string) string {
		t.Helper()
		status := s.ModelStatus(t, "prod")
		return machine{Machine: status.Machines[status.Unit(unit).Machine]}.hostname()
	}
	inUnit := func(t *testing.T, unit, script string) string {
		t.Helper()
		return strings.TrimSpace(s.MustRun(t, "exec", "--unit", unit, script).Stdout)
	}

	step(t, "are placed, configured and removed", func(t *testing.T) {
		for i := range 6 {
			s.sim.enlist(t, fmt.Sprint("rack-", i), "rack")
		}
		s.sim.enlist(t, "kibana-3", "search")
		s.MustRun(t, "deploy", hooks.Charm("ubuntu", "").Archive(t), "-n", "6", "--constraints", "tags=rack", "--wait")
		s.MustRun(t, "set-constraints", "ubuntu", "tags=")
		s.MustRun(t, "add-unit", "ubuntu", "--to", "lxd:0")
		says(t, s.MustRun(t, "add-unit", "ubuntu", "--to", "kibana-3.maas").Output(), "ubuntu/7 on new machine 6")
		says(t, s.MustRun(t, "add-unit", "ubuntu", "--to", "rack-2.maas").Output(), "ubuntu/8 on machine ")
		s.MustRun(t, "config", "ubuntu", "greeting=hello", "--wait")
		units := s.ModelStatus(t, "prod").Units()
		equal(t, "units", len(units), 9)
		for name, unit := range units {
			equal(t, name, unit.Workload, harness.State{Current: "active", Message: "hello"})
		}
		equal(t, "the machine of ubuntu/6", units["ubuntu/6"].Machine, "0/lxd/0")
		equal(t, "the host of ubuntu/7", hostOf(t, "ubuntu/7"), "kibana-3")
		equal(t, "the host of ubuntu/8", hostOf(t, "ubuntu/8"), "rack-2")
		says(t, s.MustRun(t, "status").Stdout, "\nApp ", "\nUnit ", "\nMachine ", "kibana-3")

		declined := s.MustFail(t, "remove-unit", "ubuntu/7", "ubuntu/8")
		says(t, declined.Stderr, "will remove machine 6", "kibana-3", "ubuntu/8 from machine "+units["ubuntu/8"].Machine, "which stays", "aborted")
		s.MustRun(t, "remove-application", "ubuntu", "--no-prompt", "--wait")
		s.sim.wantOwned(t, "node-a")
		wantSet(t, "containers", s.Instances())
	})
	step(t, "are bound to spaces", func(t *testing.T) {
		charm := hooks.Charm("db", "").WithMetadata("provides: {sql: mysql}\nextra-bindings: {replication: }").Archive(t)
		s.MustRun(t, "deploy", charm, "--bind", "space-first replication=space-isolated", "--trust", "--wait")
		node := s.sim.node(t, hostOf(t, "db/0"))
		first, isolated := node.Addresses[0].String(), node.Addresses[1].String()
		const addresses = "echo $(network-get sql --bind-address) $(network-get replication --ingress-address) $(unit-get private-address)"
		equal(t, "the addresses", inUnit(t, "db/0", addresses), first+" "+isolated+" "+first)
		says(t, inUnit(t, "db/0", "network-get replication --format json"), hardware.Spaces["space-isolated"].String(), `"interface-name"`, isolated+"/32")
		says(t, s.MustFail(t, "exec", "--unit", "db/0", "network-get nothing").Output(), "no network config found for binding")
		s.MustRun(t, "add-unit", "db", "--to", "one-nic.maas")
		s.WaitForModel(t, "prod", "db/1 to say that its node lacks a space", func(status harness.Status) error {
			if unit := status.Unit("db/1"); !strings.Contains(unit.Waiting, "space-isolated") {
				return fmt.Errorf("it is %+v", unit)
			}
			return nil
		})
		s.MustRun(t, "remove-unit", "db/1", "--no-prompt", "--wait")

		s.MustRun(t, "bind", "db", "sql=space-isolated")
		s.MustRun(t, "wait-for", "unit", "db/0", "--query", "settled", "--timeout", "2m")
		equal(t, "the addresses", inUnit(t, "db/0", addresses), isolated+" "+isolated+" "+first)
		equal(t, "the binding", s.ModelStatus(t, "prod").Applications["db"].Bindings["sql"], "space-isolated")
		says(t, s.MustFail(t, "bind", "db", "sql=space-third").Stderr, "space-third")
	})
	step(t, "stand for their machines in ssh", func(t *testing.T) {
		for _, login := range []struct{ model, unit, host string }{{"prod", "db/leader", hostOf(t, "db/0")}, {"controller", "controller/0", "node-a"}} {
			harness.Eventually(t, "ssh to log in to "+login.unit, func() error {
				// -F keeps ssh from reading the config of whoever runs the test.
				result := s.Run(t, "ssh", "-m", login.model, login.unit, "-F", os.DevNull, "-oBatchMode=yes", "hostname")
				if result.Stdout != login.host+"\n" {
					return errors.New(result.String())
				}
				return nil
			})
		}
	})
	step(t, "get the cloud's key if they are trusted", func(t *testing.T) {
		// The site's own MustRun would take the key for a leak.
		credential := s.Cluster.MustRun(t, "exec", "--unit", "db/0", "credential-get --format json").Stdout
		says(t, credential, `"type":"maas"`, `"auth-type":"oauth1"`, s.sim.APIKey(maassim.DefaultUser))
	})
	step(t, "keep their numbers through a failed deployment", func(t *testing.T) {
		s.sim.enlist(t, "flaky", "flaky", func(n *maassim.Node) { n.FailDeploys = 1 })
		failed := s.MustFail(t, "deploy", hooks.Charm("web", "").Archive(t), "--constraints", "tags=flaky", "--wait")
		says(t, failed.Stderr, "web/0", "Failed deployment", "retry-provisioning")
		waiting := s.ModelStatus(t, "prod").Unit("web/0")
		says(t, waiting.Waiting, "waiting for machine "+waiting.Machine, "Failed deployment")

		s.MustRun(t, "retry-provisioning", waiting.Machine)
		s.MustRun(t, "wait-for", "application", "web", "--timeout", "2m")
		web := s.ModelStatus(t, "prod").Applications["web"]
		wantSet(t, "units", web.UnitNames(), "web/0")
		equal(t, "its machine", web.Units["web/0"].Machine, waiting.Machine)
		equal(t, "attempts", s.machine(t, waiting.Machine).history(), "flaky failed, flaky succeeded")

		says(t, s.MustFail(t, "bind", "web", "space-isolated").Stderr, "space-isolated", "--force")
	})
}
