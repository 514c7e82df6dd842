package agentconfig_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

func TestAKeptReplicaGoesOnlyWithTheMachine(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := agentconfig.Dir(t.TempDir())
	must(agentconfig.Write(dir, agentconfig.Config{Key: "old key"}))
	live, err := agentconfig.Open(dir)
	must(err)

	// The second replica stands for one that an operator put back by hand.
	kept := map[string]agentconfig.Dir{}
	for _, content := range []string{"first", "second"} {
		for _, folder := range []string{dir.Replica(), string(dir.Blobs())} {
			must(os.MkdirAll(folder, 0o700))
			must(os.WriteFile(filepath.Join(folder, "file"), []byte(content), 0o600))
		}
		kept[content], err = live.KeepReplica(2)
		must(err)
		must(dir.EraseController())
	}
	for content, folder := range kept {
		for _, part := range []string{folder.Replica(), string(folder.Blobs())} {
			if got, err := os.ReadFile(filepath.Join(part, "file")); err != nil || string(got) != content {
				t.Errorf("%s holds %q (%v), want %q", part, got, err, content)
			}
		}
		_, err := agentconfig.Open(folder)
		must(err)
	}

	must(dir.Erase())
	if left, err := os.ReadDir(string(dir)); err != nil || len(left) > 0 {
		t.Errorf("a removed machine still has %v (%v)", left, err)
	}
}
