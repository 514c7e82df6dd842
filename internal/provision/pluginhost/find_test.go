package pluginhost_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

func TestPluginsAreFoundOnThePath(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for name, mode := range map[string]os.FileMode{
		"first/muster-provider-both":    0o700,
		"first/muster-provider-text":    0o600,
		"first/muster-provider-dir/x":   0o700,
		"first/muster-provider-":        0o700,
		"second/muster-provider-both":   0o700,
		"second/muster-provider-text":   0o700,
		"second/target":                 0o700,
		"muster-provider-working-place": 0o700,
	} {
		check(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), nil, mode))
	}
	t.Chdir(dir)
	check(t, os.Symlink("target", "second/muster-provider-link"))
	check(t, os.Symlink("nothing", "second/muster-provider-dangling"))
	t.Setenv("MUSTER_PLUGIN_PATH", "missing::first:"+dir+"/second")

	want := map[string]string{
		"both": dir + "/first/muster-provider-both",
		"text": dir + "/second/muster-provider-text",
		"link": dir + "/second/target",
	}
	if diff := cmp.Diff(want, pluginhost.Installed()); diff != "" {
		t.Error(diff)
	}
	if path, err := pluginhost.Find("both"); err != nil || path != want["both"] {
		t.Errorf("found %q, %v; want %q", path, err, want["both"])
	}

	self, err := os.Executable()
	check(t, err)
	_, err = pluginhost.Find("dir/x")
	if err == nil || !strings.Contains(err.Error(), `"muster-provider-dir/x"`) || !strings.Contains(err.Error(), filepath.Dir(self)) {
		t.Errorf("got %v; want an error naming the file, and the binary's folder among those searched", err)
	}
}
