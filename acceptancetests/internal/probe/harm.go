package probe

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// RaftLog returns the path of a controller's log.
func RaftLog(t testing.TB, node harness.Node) string {
	t.Helper()
	logs, err := filepath.Glob(filepath.Join(ReplicaDir(node), "*.raft"))
	if err != nil || len(logs) != 1 {
		t.Fatalf("%s has the logs %v: %v", node.Dir, logs, err)
	}
	return logs[0]
}

// Overwrite changes every copy of some text in a file, as a failing disk might.
func Overwrite(t testing.TB, path, old, replacement string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(content, []byte(old)) {
		t.Fatalf("%s has no %q: %v", path, old, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	// Only those bytes are written, so the file may be in use.
	for at := 0; bytes.Contains(content[at:], []byte(old)); at += len(old) {
		at += bytes.Index(content[at:], []byte(old))
		_, writeErr := file.WriteAt([]byte(replacement), int64(at))
		err = errors.Join(err, writeErr)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}

// Tamper changes a running controller's rows behind raft's back.
func Tamper(t testing.TB, node harness.Node, statement string) {
	t.Helper()
	db, err := openState(node, "mode=rw")
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.Exec(statement)
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
}
