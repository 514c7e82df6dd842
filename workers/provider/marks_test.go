package provider

import (
	"testing"
	"time"
)

func TestPassesAreSpacedByWhatTheirListingsCost(t *testing.T) {
	const quick, slow = 10 * time.Millisecond, 36 * time.Second
	for _, test := range []struct {
		listing  time.Duration
		failures int
		want     time.Duration
	}{
		{quick, 0, time.Minute}, {quick, 1, 5 * time.Second}, {quick, 2, 10 * time.Second}, {quick, 1000, time.Minute},
		{slow, 0, 2 * time.Hour}, {slow, 1, 4 * slow}, {slow, 2, 8 * slow}, {slow, 1000, 2 * time.Hour},
	} {
		if got := pauseAfter(test.listing, test.failures); got != test.want {
			t.Errorf("after a listing of %s and %d failures: %s; want %s", test.listing, test.failures, got, test.want)
		}
	}
}
