//go:build hosts

package hosts

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	// Bridge is the default profile's network, and BridgeAddress the tests' address on it.
	Bridge        = "mbr0"
	BridgeAddress = "10.77.0.1"
	// Image is the alias of the test image.
	Image = "muster/default"

	patience = 4 * time.Minute
)

// Binary is the path of one of the programs under test.
func Binary(t testing.TB, name string) string {
	t.Helper()
	requireIsolation(t)
	return filepath.Join(os.Getenv("MUSTER_BIN"), name)
}

// LXC runs the lxc command, and returns its trimmed output.
func LXC(t testing.TB, args ...string) string {
	t.Helper()
	return run(t, "lxc", append([]string{"--quiet"}, args...)...)
}

// Eventually waits until check returns nil.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(250 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// requireIsolation keeps the helpers away from a developer's own LXD and firewall.
func requireIsolation(t testing.TB) {
	t.Helper()
	if os.Getenv("MUSTER_TEST_ISOLATED") == "" {
		t.Fatal("these tests run only under scripts/test-hosts/run (make test-hosts)")
	}
}

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := try(t, program, args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func try(t testing.TB, program string, args ...string) (string, error) {
	t.Helper()
	requireIsolation(t)
	// Not t.Context, which has ended by the time of clean-up.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s%s", program, args, err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), err
}

func uniqueName(prefix string) string { return prefix + strings.ToLower(rand.Text()[:8]) }
