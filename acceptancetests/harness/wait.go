package harness

import (
	"testing"
	"time"

	"github.com/juju/retry"
)

// patience allows for the race detector on a busy machine.
const patience = 2 * time.Minute

// Eventually calls check until it returns nil. If that takes too long, it ends
// the test with what was awaited and check's last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	delay := retry.ExpBackoff(5*time.Millisecond, 250*time.Millisecond, 2, false)
	for tries := 0; ; tries++ {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
		time.Sleep(delay(0, tries))
	}
}
