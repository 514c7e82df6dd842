// Package flag is a worker that holds one value, and asks to be restarted when
// that changes. The engine then restarts whatever depends on it.
package flag

import (
	"context"

	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/base/loop"
)

// Config is what the worker needs.
type Config[T any] struct {
	// Watch returns the value, or nil if the flag is down, and a channel that
	// closes when it may have changed.
	Watch func() (*T, <-chan struct{})
	Same  func(a, b *T) bool
}

// Worker is a flag.
type Worker[T any] struct {
	loop.Worker
	value *T
}

// New starts the worker.
func New[T any](config Config[T]) (*Worker[T], error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	value, changed := config.Watch()
	w := &Worker[T]{value: value}
	return w, w.Start("flag", func(ctx context.Context) error {
		for config.Same(value, w.value) {
			select {
			case <-changed:
				value, changed = config.Watch()
			case <-ctx.Done():
				return nil
			}
		}
		return dependency.ErrBounce
	})
}

// IsSet reports whether the flag is up.
func (w *Worker[T]) IsSet() bool { return w.value != nil }

// Value returns the value, or nil while the flag is down.
func (w *Worker[T]) Value() *T { return w.value }

// Report implements dependency.Reporter.
func (w *Worker[T]) Report() map[string]any { return map[string]any{"set": w.IsSet()} }
