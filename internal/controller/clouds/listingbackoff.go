package clouds

import (
	"time"

	"github.com/muster-ha/muster/internal/base/backoff"
)

// quickFailures are the pauses for a cloud that fails at once, which costs it little.
var quickFailures = backoff.Policy{First: 250 * time.Millisecond, Limit: 15 * time.Second}

// A listing that was slow to fail may still be running. The pause after it is as
// long again, and grows to slowFactor times that.
const slowFactor = 4

// ListingBackoff spaces out the repeats of a listing that fails. Its zero value has seen no failure.
type ListingBackoff struct {
	failures int
	until    time.Time
	cause    error
}

// Observe takes in how a listing ended.
func (s *ListingBackoff) Observe(err error, began, now time.Time) {
	if err == nil {
		*s = ListingBackoff{}
		return
	}
	pause := quickFailures.Delay(s.failures)
	if took := now.Sub(began); took > 0 {
		pause = max(pause, backoff.Policy{First: took, Limit: slowFactor * took}.Delay(s.failures))
	}
	*s = ListingBackoff{failures: s.failures + 1, until: now.Add(pause), cause: err}
}

// Err returns the last failure while it is too soon to list again, and then nil.
func (s *ListingBackoff) Err(now time.Time) error {
	if now.Before(s.until) {
		return s.cause
	}
	return nil
}
