// Package logging gives each of the agent's modules a logger, at the level
// that logging-config sets for it.
package logging

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/muster-ha/muster/internal/config"
)

// Root makes loggers that write to one place.
type Root struct {
	handler slog.Handler
	levels  atomic.Pointer[config.Logging]
}

// New returns a root that logs INFO and above until it is configured.
func New(out io.Writer) *Root {
	root := &Root{handler: slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.Level(-100)})}
	root.levels.Store(&config.Logging{})
	return root
}

// Configure applies a logging-config to every logger, old and new.
func (r *Root) Configure(loggingConfig string) error {
	levels, err := config.ParseLogging(loggingConfig)
	if err == nil {
		r.levels.Store(&levels)
	}
	return err
}

// For returns a module's logger.
func (r *Root) For(module string) *slog.Logger {
	return slog.New(moduleHandler{Handler: r.handler, root: r, module: module}).With("module", module)
}

type moduleHandler struct {
	slog.Handler
	root   *Root
	module string
}

func (h moduleHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.root.levels.Load().Level(h.module)
}

func (h moduleHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h moduleHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}
