package harness

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

const maasDir = "maas"

// StartMAAS runs the MAAS simulator on an inventory file until the test ends. It
// returns the folder that holds the clouds.yaml and credentials.yaml of cloud "maas".
func (s *Sandbox) StartMAAS(t testing.TB, inventory string) (dir string) {
	t.Helper()
	inventory, err := filepath.Abs(inventory)
	if err != nil {
		t.Fatal(err)
	}
	dir = s.path(maasDir)
	s.maas = capture(t, s.command(context.Background(), Binary(t, "maassim"), "--inventory", inventory, "--dir", dir), func() {})
	Eventually(t, "the MAAS simulator to be ready", func() error {
		select {
		case <-s.maas.done:
			t.Fatalf("the MAAS simulator ended:\n%s", s.maas.Wait())
		default:
		}
		_, err := os.Stat(filepath.Join(dir, "clouds.yaml"))
		return err
	})
	return dir
}

func (s *Sandbox) stopMAAS(t testing.TB) {
	if s.maas == nil {
		return
	}
	// Stopping the simulator would hide these.
	for _, node := range s.nodes() {
		if node.Running() {
			t.Errorf("%s is running after destroy-controller", node.Dir)
		}
	}
	s.maas.Signal(t, syscall.SIGTERM)
}

// MAASDir is the folder to give a simulator that the test runs in its own
// process, so that the sandbox finds its nodes and ends their processes.
func (s *Sandbox) MAASDir() string { return s.path(maasDir) }
