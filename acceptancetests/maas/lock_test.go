package maas

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func (s *site) annotation(t *testing.T, hostname, key string) string {
	t.Helper()
	for _, node := range s.sim.Nodes() {
		if node.Hostname == hostname {
			return node.Annotations[key]
		}
	}
	t.Fatalf("there is no node %s", hostname)
	return ""
}

func (s *site) wantMarkedAs(t *testing.T, hostname, machine string) {
	t.Helper()
	equal(t, "the machine in the mark of "+hostname, s.annotation(t, hostname, "muster-machine"), machine)
}

func TestLockedMachinesAreNeverWiped(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "failed-deployment")})
	s.bootstrap(t, "--bootstrap-constraints", "tags=juju")
	s.MustRun(t, "add-model", "data", "--config", "provisioning-retries=0")
	s.sim.enlist(t, "db-1", "db")
	s.sim.enlist(t, "web-1", "web")
	s.MustRun(t, "deploy", testcharm.NewRecorder(t, s.Home).Charm("db", "").Archive(t), "--constraints", "tags=db", "--wait")
	s.MustRun(t, "apply", s.file(t, "fleet.yaml", "machines:\n  web:\n    constraints: tags=web\n"), "--wait")
	s.MustFail(t, "add-machine", "broken.maas", "--wait")

	says(t, s.MustRun(t, "lock-machine", "db", "web", "2").Output(), "locked machine 0", "locked machine 1", "locked machine 2")
	s.wantMarkedAs(t, "db-1", "0/locked")
	says(t, s.MustRun(t, "lock-machine", "0").Output(), "machine 0 is already locked")
	says(t, s.MustFail(t, "lock-machine", "9").Stderr, "machine 9 not found")
	says(t, s.MustRun(t, "show-machine", "0", "--format", "json").Stdout, `"locked":true`)

	for _, args := range [][]string{
		{"remove-machine", "0", "--force", "--no-prompt"},
		{"remove-machine", "1", "--keep-instance", "--no-prompt"},
		{"remove-machine", "1", "--dry-run"},
		{"retry-provisioning", "2"},
		{"apply", s.file(t, "fewer.yaml", "machines:\n  web:\n    count: 0\n"), "--prune", "--no-prompt"},
		{"destroy-model", "data", "--force", "--no-prompt"},
		{"destroy-controller", s.Name, "--destroy-all-models", "--force", "--no-prompt"},
		{"kill-controller", s.Name, "--force", "--no-prompt"},
	} {
		says(t, s.MustFail(t, args...).Output(), " locked. To allow this: muster unlock-machine -m data ")
	}
	says(t, s.MustRun(t, "remove-application", "db", "--no-prompt", "--wait").Output(), "machine 0 is locked, so it stays")
	s.sim.wantOwned(t, "controller", "db-1", "web-1", "broken")

	s.MustRun(t, "add-machine", "--constraints", "tags=late")
	says(t, s.MustRun(t, "lock-machine", "3").Output(), "its next one gets the lock")
	s.sim.enlist(t, "late-1", "late")
	s.WaitForModel(t, "data", "machine 3 starts", func(status harness.Status) error {
		if agent := status.Machines["3"].Agent.Current; agent != "started" {
			return fmt.Errorf("its agent is %s", agent)
		}
		return nil
	})
	s.wantMarkedAs(t, "late-1", "3/locked")

	says(t, s.MustRun(t, "unlock-machine", "0", "1", "2", "3").Output(), "unlocked machine 0")
	s.wantMarkedAs(t, "db-1", "0")
	s.remove(t, "0")
	says(t, s.MustRun(t, "audit-log").Stdout, " lock-machine", "unlock-machine")
}

func TestLocksAndQuarantinesOutliveTheControllers(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.shortenDoubt(t)
	// A restore waits for as long as a call may take.
	s.bootstrap(t, "--to", "node-a", "--config", calmElections, "--config", "provider-call-timeout=10s")
	backup := filepath.Join(s.Home, "backup.tar")
	s.MustRun(t, "quarantine", "node-b", "untagged")
	s.MustRun(t, "create-backup", "--filename", backup, "--unencrypted")
	// Neither the backup nor this second client ever sees the lock.
	s.MustShell(t, `cp -a "$MUSTER_DATA" "$HOME/second"`)

	outage := s.sim.Faults.Inject(maassim.Fault{Match: maassim.Match{Op: "set_workload_annotations"}, Count: maassim.Always, Fail: maassim.InternalError})
	says(t, s.MustFail(t, "lock-machine", "0", "--timeout", "1s").Stderr, "timed out", "kill-controller would wipe the machine")
	says(t, s.MustRun(t, "status", "--format", "yaml").Stdout, "locked: true", "the cloud does not have the lock yet")
	outage.Remove()
	says(t, s.MustRun(t, "lock-machine", "0").Output(), "the cloud has the lock")
	s.MAASNode("node-a").PowerCut(t)

	second := s.Shell(t, `MUSTER_DATA="$HOME/second" muster kill-controller `+s.Name+` --force --no-prompt || echo "exit $?"`)
	says(t, second.Output(), "nothing was released", "lock on machine 0 of model controller (node-a)", "--ignore-locks", "exit 1")
	s.sim.wantOwned(t, "node-a")

	s.MustRun(t, "restore-backup", backup, "--no-prompt")
	s.sim.wantOwned(t, "node-a", "node-c")
	says(t, s.MustFail(t, "remove-machine", "0", "--force", "--no-prompt").Stderr, "machine 0 is locked")
	says(t, s.MustFail(t, "kill-controller", s.Name, "--ignore-locks", "--no-prompt").Stderr, "machine 0 is locked")
	harness.Eventually(t, "node-a has the new generation's mark", func() error {
		if generation := s.annotation(t, "node-a", "muster-generation"); generation != "2" {
			return fmt.Errorf("it has generation %s", generation)
		}
		return nil
	})
	s.wantMarkedAs(t, "node-a", "0/locked")

	s.MAASNode("node-c").PowerCut(t)
	says(t, s.MustRun(t, "kill-controller", s.Name, "--ignore-locks", "--no-prompt").Output(), "node-a (LOCKED, and wiped all the same)")
	s.sim.wantOwned(t)
}
