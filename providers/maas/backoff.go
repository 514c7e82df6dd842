package maas

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/juju/retry"
)

const (
	firstDelay   = 5 * time.Second
	longestDelay = 5 * time.Minute
	// failureMemory is how long a failure counts after the last try. It is longer
	// than most erases, which can take hours to fail.
	failureMemory = 24 * time.Hour
)

// backoffs delays the requests that keep failing and are costly to repeat:
// a release cycles a server's power, and composing holds up every allocation.
// muster cannot pace these itself, since its calls also look for other changes.
type backoffs[K comparable] struct {
	mu      sync.Mutex
	entries map[K]backoff
}

// backoff is the failures of one request.
type backoff struct {
	// pending means that the latest try has not been seen to fail.
	pending       bool
	tried, failed time.Time
	failures      int
	reason        string
}

// delay is the pause after the latest failure. The first costs none.
func (s backoff) delay() time.Duration {
	if s.failures < 2 {
		return 0
	}
	return retry.ExpBackoff(firstDelay, longestDelay, 2, false)(0, s.failures-2)
}

// try notes that the request is being sent.
func (s *backoffs[K]) try(key K, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[K]backoff{}
	}
	maps.DeleteFunc(s.entries, func(_ K, e backoff) bool { return now.Sub(e.tried) > failureMemory })
	entry := s.entries[key]
	entry.pending, entry.tried = true, now
	s.entries[key] = entry
}

// fail counts the latest try as a failure, once however often that is seen.
func (s *backoffs[K]) fail(key K, reason string, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.entries[key]; entry.pending {
		s.entries[key] = backoff{tried: entry.tried, failed: now, failures: entry.failures + 1, reason: reason}
	}
}

func (s *backoffs[K]) forget(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, key)
}

// of returns the zero value for a request that has not been tried.
func (s *backoffs[K]) of(key K) backoff {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[key]
}

// obstacle says why the request is not to be sent now, or is "".
func (s backoff) obstacle(now time.Time) string {
	if !now.Before(s.failed.Add(s.delay())) {
		return ""
	}
	return fmt.Sprintf("%s; that is %d failures in a row, so the next try is %s after the last",
		strings.TrimSuffix(s.reason, "."), s.failures, s.delay())
}
