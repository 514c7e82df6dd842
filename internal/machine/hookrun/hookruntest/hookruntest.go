// Package hookruntest lets a test run real hooks, whether or not "make build" has been run.
package hookruntest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

const programPackage = "github.com/muster-ha/muster/cmd/" + wire.Program

// Program returns the present source of the hook tools' program, built, for hookrun.Config.
func Program(t testing.TB) []byte {
	t.Helper()
	program, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

var build = sync.OnceValues(func() ([]byte, error) {
	// Go's test cache cannot see what a child process reads, but does note a folder that the test lists.
	source, err := exec.Command("go", "list", "-f", "{{.Dir}}", programPackage).Output()
	if err == nil {
		_, err = os.ReadDir(strings.TrimSpace(string(source)))
	}
	if err != nil {
		return nil, errors.Annotatef(err, "finding %s", programPackage)
	}
	dir, err := os.MkdirTemp("", "hookruntest")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, wire.Program)
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", path, programPackage)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, errors.Errorf("building %s: %v\n%s", wire.Program, err, output)
	}
	return os.ReadFile(path)
})
