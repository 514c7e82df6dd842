// Package notify lets goroutines wait for a value to change.
package notify

import "sync"

// Value holds the latest of something. Its zero value is ready to use.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the value, and a channel that closes when it is next set.
func (v *Value[T]) Get() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Set replaces the value and wakes whoever waits.
func (v *Value[T]) Set(value T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value = value
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Signal wakes one listener. It coalesces: however many wake-ups are sent before
// the listener receives, it wakes once.
type Signal chan struct{}

// NewSignal returns one with no wake-up pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify sends a wake-up, and never blocks.
func (b Signal) Notify() {
	select {
	case b <- struct{}{}:
	default:
	}
}
