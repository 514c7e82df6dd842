package teardown

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/agent/api/apierror"
)

func TestOnlyAnUnbrokenOutageEndsADrain(t *testing.T) {
	down := apierror.New(apierror.Unavailable, "no quorum")
	began := time.Now()
	var trouble outage
	for i, call := range []struct {
		at              time.Duration
		err             error
		wasOut, lasting bool
	}{
		{0, nil, false, false},
		// However long the first call took to fail, it is tried again.
		{time.Hour, down, false, false},
		{time.Hour + outagePatience/2, down, true, false},
		{time.Hour + outagePatience, nil, true, false},
		{2 * time.Hour, down, false, false},
		{2*time.Hour + outagePatience, down, true, true},
	} {
		if wasOut, lasting := trouble.observe(call.err, began.Add(call.at)); wasOut != call.wasOut || lasting != call.lasting {
			t.Errorf("call %d: wasOut is %t, and lasting %t", i, wasOut, lasting)
		}
	}
}

func TestADrainAsksLessOftenTheSlowerTheAnswer(t *testing.T) {
	for answer, want := range map[time.Duration]time.Duration{time.Millisecond: 4 * time.Millisecond, time.Second: 4 * time.Second, time.Minute: longestRest} {
		if got := restAfter(answer); got != want {
			t.Errorf("after an answer that took %s it rests %s; want %s", answer, got, want)
		}
	}
}
