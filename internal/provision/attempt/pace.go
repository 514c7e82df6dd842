package attempt

import (
	"time"

	"github.com/muster-ha/muster/internal/base/backoff"
)

const (
	firstPause = 250 * time.Millisecond
	// longestPause is for a call that works, and has yet to give the awaited answer.
	longestPause = 10 * time.Second
	// longestBackoff is the longest pause after a call that failed.
	longestBackoff = time.Minute
)

var (
	polls   = backoff.Policy{First: firstPause, Limit: longestPause}
	retries = backoff.Policy{First: firstPause, Limit: longestBackoff}
	// ForegroundPolls and ForegroundRetries are the client's: quick at first, for clouds that are quick.
	ForegroundPolls   = backoff.Policy{First: 25 * time.Millisecond, Factor: 1.5, Limit: 5 * time.Second}
	ForegroundRetries = backoff.Policy{First: 25 * time.Millisecond, Factor: 1.5, Limit: longestBackoff}
)

// pace spaces out the repeats of a call.
type pace struct {
	tries int
	// failures counts the latest tries that failed, in a row.
	failures int
	next     time.Time
}

// failed backs off from a call that keeps failing.
func (p *pace) failed(pauses backoff.Policy, now time.Time) {
	p.next = later(p.next, now.Add(pauses.Delay(p.failures)))
	p.failures++
}

// again arranges for a call to be repeated.
func (p pass) again(call *pace) {
	pauses := polls
	if p.job.Foreground != nil {
		pauses = ForegroundPolls
	}
	call.next = later(call.next, p.Clock.Now().Add(pauses.Delay(call.tries)))
	call.tries++
}

// ended takes in how a call went.
func (p pass) ended(call *pace, err error) {
	switch p.step.Cause = err; {
	case err == nil:
		call.failures = 0
	case p.job.Foreground != nil:
		call.failed(ForegroundRetries, p.Clock.Now())
	default:
		call.failed(retries, p.Clock.Now())
	}
}
