package maas

import (
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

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

	says(t, s.MustRun(t, "unlock-machine", "0", "1", "2").Output(), "unlocked machine 0")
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
	s.MustRun(t, "lock-machine", "0")
	s.MustRun(t, "create-backup", "--filename", backup, "--unencrypted")
	s.MAASNode("node-a").PowerCut(t)

	says(t, s.MustFail(t, "kill-controller", s.Name, "--force", "--no-prompt").Stderr, "last saw a lock on machine 0 of model controller", "--ignore-locks")
	s.sim.wantOwned(t, "node-a")

	s.MustRun(t, "restore-backup", backup, "--no-prompt")
	s.sim.wantOwned(t, "node-a", "node-c")
	says(t, s.MustFail(t, "kill-controller", s.Name, "--ignore-locks", "--no-prompt").Stderr, "machine 0 is locked")

	s.MAASNode("node-c").PowerCut(t)
	says(t, s.MustRun(t, "kill-controller", s.Name, "--ignore-locks", "--no-prompt").Stderr, "cannot say which machines are locked")
	s.sim.wantOwned(t)
}
