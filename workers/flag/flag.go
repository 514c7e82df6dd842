// Package flag is a worker that holds one value, and asks to be restarted when
// that changes. The engine then restarts whatever depends on it.
package flag

import (
	"context"

	"github.com/juju/errors"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/base/loop"
)

// Config is what the worker needs.
type Config[T any] struct {
	// Watch returns the value, or nil if the flag is not set, and a channel that
	// closes when it may have changed.
	Watch func() (*T, <-chan struct{})
	// Same reports whether two values are equal. Either may be nil.
	Same func(a, b *T) bool
}

// Validate returns an error if the config cannot be used.
func (c Config[T]) Validate() error {
	switch {
	case c.Watch == nil:
		return errors.NotValidf("nil Watch")
	case c.Same == nil:
		return errors.NotValidf("nil Same")
	}
	return nil
}

// Worker is a flag.
type Worker[T any] struct {
	loop.Worker
	value *T
}

// New starts the worker.
func New[T any](config Config[T]) (*Worker[T], error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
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

// IsSet reports whether the flag has a value.
func (w *Worker[T]) IsSet() bool { return w.value != nil }

// Value returns the value, or nil while the flag is not set.
func (w *Worker[T]) Value() *T { return w.value }

// Report implements dependency.Reporter.
func (w *Worker[T]) Report() map[string]any { return map[string]any{"set": w.IsSet()} }
