package local_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/plugintest"
	"github.com/muster-ha/muster/providers/local"
)

const pluginName = "muster-provider-local"

// TestMain makes the test binary the plugin too, when run under that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == pluginName {
		plugins.Serve(local.New())
		return
	}
	m.Run()
}

func pluginPath(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	path := filepath.Join(t.TempDir(), pluginName)
	check(t, os.Symlink(self, path))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	root := filepath.Join(t.TempDir(), "it's a $root")
	plugintest.Run(t, plugintest.Config{Binary: pluginPath(t), Cloud: plugins.Cloud{Endpoint: root}, Processes: true})
	if left, err := os.ReadDir(root); err != nil || len(left) > 0 {
		t.Errorf("the root holds %v, %v; want nothing", left, err)
	}
}
