package harness

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// revive undoes a test's power cuts and freezes, and waits until its clusters
// have quorum. One that has long been without refuses a command at once, even
// while the missing controllers are starting.
func (s *Sandbox) revive(t testing.TB) {
	s.mu.Lock()
	dirs := slices.Collect(maps.Keys(s.disturbed))
	s.mu.Unlock()
	if len(dirs) == 0 {
		return
	}
	for _, dir := range dirs {
		node := Node{Dir: dir, sandbox: s}
		if node.Running() {
			node.Thaw(t)
		} else if _, err := os.Stat(filepath.Join(dir, pidFile)); err == nil {
			node.PowerOn(t)
		}
	}
	for _, name := range s.Controllers(t) {
		if c := (&Cluster{Sandbox: s, Name: name}); c.inService(t) {
			c.waitForQuorum(t)
		}
	}
}

// inService is false for a cluster that was left half made or half destroyed,
// which may never answer.
func (c *Cluster) inService(t testing.TB) bool {
	t.Helper()
	path := filepath.Join(c.Data, "controllers", c.Name, "private", "ledger.json")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Another client bootstrapped it.
		return true
	}
	var file struct{ Data struct{ Stage string } }
	if err == nil {
		err = json.Unmarshal(content, &file)
	}
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return file.Data.Stage == "running"
}

func (c *Cluster) waitForQuorum(t testing.TB) {
	t.Helper()
	client := c.Dial(t)
	defer client.Close()
	// The test's own context has ended by the time of its clean-up.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	Eventually(t, "controller "+c.Name+" to have quorum", func() error {
		_, err := client.Controller().GetController(ctx, &musterv1.GetControllerRequest{})
		if errors.Is(err, apierror.Unavailable) {
			return err
		}
		// Waiting cures nothing else, and the next command will report it.
		return nil
	})
}
