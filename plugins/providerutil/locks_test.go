package providerutil_test

import (
	"context"
	"errors"
	"testing"

	"github.com/muster-ha/muster/plugins/providerutil"
)

func TestALockBlocksOnlyItsOwnKey(t *testing.T) {
	var locks providerutil.Locks
	// With this context, a Lock that would have to wait fails.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	unlock, err := locks.Lock(ended, "a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := locks.Lock(ended, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("locking a key twice returned %v; want it to wait", err)
	}
	if _, err := locks.Lock(ended, "b"); err != nil {
		t.Errorf("locking another key: %v", err)
	}
	go unlock()
	if _, err := locks.Lock(t.Context(), "a"); err != nil {
		t.Errorf("locking a key after its unlock: %v", err)
	}
}
