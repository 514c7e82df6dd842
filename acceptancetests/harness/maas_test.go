package harness

import (
	"path/filepath"
	"testing"
)

func TestSimulatedMAASCanBeAddedAsACloud(t *testing.T) {
	s := New(t)
	dir := s.StartMAAS(t, "../maassim/testdata/inventories/three-nodes.yaml")
	s.MustRun(t, "add-cloud", "maas", "-f", filepath.Join(dir, "clouds.yaml"))
	s.MustRun(t, "add-credential", "maas", "-f", filepath.Join(dir, "credentials.yaml"))
}
