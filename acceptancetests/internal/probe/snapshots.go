package probe

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// HasSnapshot fails unless a controller has a whole snapshot on disk.
func HasSnapshot(node harness.Node) error {
	found, err := filepath.Glob(filepath.Join(ReplicaDir(node), "snapshots", "*"))
	if err == nil && !slices.ContainsFunc(found, func(path string) bool { return !strings.HasSuffix(path, ".tmp") }) {
		err = fmt.Errorf("%s has no snapshot", node.Dir)
	}
	return err
}

// WantPrivate checks that only their owner can use a folder and all in it.
func WantPrivate(t testing.TB, dir string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// StallState holds up a controller's writes to its state, as a very slow disk would.
func StallState(t testing.TB, node harness.Node) (resume func()) {
	t.Helper()
	db, err := openState(node, "mode=rw&_txlock=immediate")
	if err != nil {
		t.Fatal(err)
	}
	lock, err := db.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		_ = lock.Rollback()
		_ = db.Close()
	}
}
