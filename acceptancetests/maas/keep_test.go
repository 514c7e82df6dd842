package maas

import (
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestDestroyModelAfterARestoreSparesAKeptNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.shortenDoubt(t)
	s.bootstrap(t, "--to", "node-a", "--config", calmElections)
	controller, backup := s.Node(t, "0"), filepath.Join(s.Home, "backup.tar")
	s.MustRun(t, "add-model", "web", "--no-switch")
	s.MustRun(t, "add-machine", "-m", "web", "node-b", "--wait")
	s.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	s.MustRun(t, "remove-machine", "-m", "web", "0", "--keep-instance", "--no-prompt", "--wait")
	controller.PowerCut(t)
	s.MustRun(t, "restore-backup", backup, "--no-prompt", "--to", "node-c")

	step(t, "a new writer needs a superuser's word that no unit has read the credential since the backup", func(t *testing.T) {
		s.MustRun(t, "add-user", "bob", "--access", "none")
		says(t, s.MustFail(t, "grant", "bob", "write", "web").Stderr, "may have lost the record", "update-credential", "--force")
		says(t, s.MustRun(t, "grant", "bob", "write", "web", "--force").Stderr, "now has write access")
		says(t, s.MustRun(t, "audit-log", "-m", "web").Stdout, "force")
	})

	s.MustRun(t, "destroy-model", "web", "--force", "--no-prompt")
	s.sim.wantOwned(t, "node-a", "node-b", "node-c")
	says(t, s.MustRun(t, "kill-controller", s.Name, "--no-prompt").Output(), "node-b")
	s.sim.wantOwned(t, "node-b")
	must(t, s.sim.Operator.Release("node-b"))
}
