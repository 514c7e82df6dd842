package harness

import (
	"context"
	"path/filepath"
	"testing"
)

// Shell runs a bash script in the sandbox's home folder, with the programs under
// test first on its PATH. The script ends at the first command that fails.
func (s *Sandbox) Shell(t testing.TB, script string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	cmd := s.command(ctx, "bash", "-e", "-o", "pipefail", "-c", "PATH=$0:$PATH\n"+script, filepath.Dir(Binary(t, "muster")))
	return capture(t, cmd, cancel).Wait()
}

// MustShell is Shell, and ends the test unless the script succeeds.
func (s *Sandbox) MustShell(t testing.TB, script string) Result {
	t.Helper()
	result := s.Shell(t, script)
	if result.Code != 0 {
		t.Fatalf("the script failed:\n%s", result)
	}
	return result
}
