package maas

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"
)

const (
	firstHold   = 5 * time.Second
	longestHold = 5 * time.Minute
	// setbackMemory is how long a failure counts after the last try. It is longer
	// than most erases, which can take hours to fail.
	setbackMemory = 24 * time.Hour
)

// setbacks holds back the requests that keep failing and are costly to repeat:
// a release cycles a server's power, and composing holds up every allocation.
// muster cannot pace these itself, since its calls also look for other news.
type setbacks[K comparable] struct {
	mu      sync.Mutex
	entries map[K]setback
}

type setback struct {
	// pending means that the latest try has not been seen to fail.
	pending       bool
	tried, failed time.Time
	failures      int
	reason        string
}

// hold is the pause after the latest failure. The first costs none.
func (s setback) hold() time.Duration {
	if s.failures < 2 {
		return 0
	}
	return min(firstHold<<min(s.failures-2, 10), longestHold)
}

// try notes that the request is being sent.
func (s *setbacks[K]) try(key K, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[K]setback{}
	}
	maps.DeleteFunc(s.entries, func(_ K, e setback) bool { return now.Sub(e.tried) > setbackMemory })
	entry := s.entries[key]
	entry.pending, entry.tried = true, now
	s.entries[key] = entry
}

// fail counts the latest try as a failure, once however often that is seen.
func (s *setbacks[K]) fail(key K, reason string, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.entries[key]; entry.pending {
		s.entries[key] = setback{tried: entry.tried, failed: now, failures: entry.failures + 1, reason: reason}
	}
}

func (s *setbacks[K]) forget(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, key)
}

// of returns the zero value for a request that has not been tried.
func (s *setbacks[K]) of(key K) setback {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[key]
}

// obstacle says why the request is not to be sent now, or is "".
func (s setback) obstacle(now time.Time) string {
	if !now.Before(s.failed.Add(s.hold())) {
		return ""
	}
	return fmt.Sprintf("%s; that is %d failures in a row, so the next try is %s after the last",
		strings.TrimSuffix(s.reason, "."), s.failures, s.hold())
}
