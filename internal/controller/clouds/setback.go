package clouds

import "time"

const (
	firstSetback = 250 * time.Millisecond
	// longestSetback is for a cloud that fails at once, which costs it little.
	longestSetback = 15 * time.Second
	// A listing that was slow to fail may still be running. The pause after it is as
	// long again, and grows to slowFactor times that.
	slowFactor = 4
)

// Setback spaces out the repeats of a listing that fails. Its zero value has seen no failure.
type Setback struct {
	failures int
	until    time.Time
	cause    error
}

// Observe takes in how a listing ended.
func (s *Setback) Observe(err error, began, now time.Time) {
	if err == nil {
		*s = Setback{}
		return
	}
	growth := time.Duration(1) << min(s.failures, 10)
	pause := max(min(growth*firstSetback, longestSetback), min(growth, slowFactor)*now.Sub(began))
	*s = Setback{failures: s.failures + 1, until: now.Add(pause), cause: err}
}

// Err returns the last failure while it is too soon to list again, and then nil.
func (s *Setback) Err(now time.Time) error {
	if now.Before(s.until) {
		return s.cause
	}
	return nil
}
