package maas

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestARestoreGivesWayToAClusterThatComesBackBeforeItCanKnow(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.shortenDoubt(t)
	s.bootstrap(t, "--to", "node-a", "--config", calmElections)
	controller, backup := s.Node(t, "0"), filepath.Join(s.Home, "backup.tar")
	s.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	controller.PowerCut(t)
	allocation := s.sim.Faults.HoldBefore(allocate)
	restore := s.Start(t, "restore-backup", backup, "--no-prompt", "--to", "node-b")
	reached(t, allocation)

	controller.PowerOn(t)
	s.WaitForControllers(t, "0")
	s.MustRun(t, "add-model", "acknowledged", "--no-switch")
	allocation.Resume()
	says(t, restore.Wait().Stderr, "has come back", "nothing was restored")
	s.sim.wantOwned(t, "node-a")

	harness.Eventually(t, "the cluster to carry on", func() error {
		if result := s.Run(t, "destroy-model", "acknowledged", "--no-prompt"); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	})
}
