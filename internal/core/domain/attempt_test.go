package domain

import (
	"testing"
	"time"
)

func TestTheRetryDelayDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{
		0: 0, 1: 3 * time.Second, 2: 6 * time.Second, 7: 192 * time.Second,
		8: 5 * time.Minute, 101: 5 * time.Minute, 5000: 5 * time.Minute,
	} {
		if got := RetryDelay(failures); got != want {
			t.Errorf("after %d failures: got %s; want %s", failures, got, want)
		}
	}
}
