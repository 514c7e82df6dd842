package harness

import (
	"testing"
	"time"
)

// patience allows for the race detector on a busy machine.
const patience = 2 * time.Minute

// Eventually calls check until it returns nil. If that takes too long, it ends
// the test with what was awaited and check's last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
		time.Sleep(pause)
	}
}
