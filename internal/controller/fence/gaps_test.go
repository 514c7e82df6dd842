package fence

import (
	"testing"
	"time"
)

func TestOnlyALongAbsenceIsAGap(t *testing.T) {
	var seen leaderContact
	now := time.Now()
	for _, reading := range []struct {
		what      string
		after     time.Duration
		hasLeader bool
		newGap    bool
	}{
		{"the start", 0, true, true},
		{"an ordinary reading", time.Second, true, false},
		{"an election", time.Second, false, false},
		{"its end", time.Second, true, false},
		{"waking with a leader in mind", time.Minute, true, true},
		{"losing that leader", time.Second, false, false},
		{"no quorum", 3 * time.Second, false, true},
		{"the return of quorum, which needs a check of its own", time.Millisecond, true, true},
		{"afterwards", time.Second, true, false},
	} {
		now = now.Add(reading.after)
		next := seen.observed(now, reading.hasLeader, 3*time.Second)
		if got := next.gaps > seen.gaps; got != reading.newGap {
			t.Errorf("%s: a new gap is %t, want %t", reading.what, got, reading.newGap)
		}
		seen = next
	}
}
