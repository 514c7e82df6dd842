package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Binary returns the path of one of the programs under test, such as "musterd".
func Binary(t testing.TB, name string) string {
	t.Helper()
	dir, err := binDir()
	if err != nil {
		t.Fatal(err)
	}
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var binDir = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("MUSTER_BIN"); dir != "" {
		return filepath.Abs(dir)
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	checkout := filepath.Dir(strings.TrimSpace(string(goMod)))
	if _, err := os.Stat(filepath.Join(checkout, "cmd", "musterd")); err != nil {
		return "", errors.New("set MUSTER_BIN to the folder that holds muster's binaries")
	}
	return filepath.Join(checkout, "bin"), build(checkout)
})

// build takes turns with the other packages that go test is running.
func build(checkout string) error {
	makefile, err := os.Open(filepath.Join(checkout, "Makefile"))
	if err != nil {
		return err
	}
	defer func() { _ = makefile.Close() }()
	if err := syscall.Flock(int(makefile.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", makefile.Name(), err)
	}
	if output, err := exec.Command("make", "-C", checkout, "build").CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, output)
	}
	return nil
}
