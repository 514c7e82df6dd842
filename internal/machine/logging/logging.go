// Package logging gives each of the agent's modules a logger, at the level
// that logging-config sets for it. What they log is written out, and also waits
// in an outbox to be sent to a controller.
package logging

import (
	"context"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Root makes loggers that write to one place.
type Root struct {
	handler slog.Handler
	levels  atomic.Pointer[config.Logging]
	outbox  *Outbox
}

// New returns a root that logs INFO and above until it is configured.
func New(out io.Writer) *Root {
	root := &Root{handler: TextHandler(out, slog.Level(-100)), outbox: newOutbox()}
	root.levels.Store(&config.Logging{})
	return root
}

// TextHandler is slog's, except that it writes an error as its message. slog would
// write the stack of one that juju/errors made.
func TextHandler(out io.Writer, lowest slog.Level) slog.Handler {
	return slog.NewTextHandler(out, &slog.HandlerOptions{Level: lowest, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if err, isError := attr.Value.Any().(error); isError {
			return slog.String(attr.Key, err.Error())
		}
		return attr
	}})
}

// Configure applies a logging-config to every logger, old and new.
func (r *Root) Configure(loggingConfig string) error {
	levels, err := config.ParseLogging(loggingConfig)
	if err == nil {
		r.levels.Store(&levels)
	}
	return err
}

// Outbox holds what has been logged and not yet sent.
func (r *Root) Outbox() *Outbox { return r.outbox }

// For returns a module's logger.
func (r *Root) For(module string) *slog.Logger {
	return slog.New(r.handlerFor(module, ""))
}

func (r *Root) handlerFor(module string, unit domain.UnitName) moduleHandler {
	attrs := []slog.Attr{slog.String("module", module)}
	if unit != "" {
		attrs = append(attrs, slog.String("unit", string(unit)))
	}
	return moduleHandler{out: r.handler.WithAttrs(attrs), root: r, module: module, unit: unit}
}

// ForUnit returns a logger of the same module, whose records debug-log shows as the unit's
// and not the machine's. It takes the place of any attributes of a Root's logger.
// Call [Flush] before the unit is reported as finished.
func ForUnit(logger *slog.Logger, unit domain.UnitName) *slog.Logger {
	if handler, fromRoot := logger.Handler().(moduleHandler); fromRoot {
		return slog.New(handler.root.handlerFor(handler.module, unit))
	}
	return logger.With("unit", string(unit))
}

// JujuLog is the source of the records that a charm writes with juju-log.
const JujuLog = "juju-log"

// ForCharm is ForUnit for what the unit's charm writes. The source is JujuLog, or the name of the
// hook whose output this is. As in Juju, the module is "unit.web/0.juju-log" or "unit.web/0.install".
func ForCharm(logger *slog.Logger, unit domain.UnitName, source string) *slog.Logger {
	module := "unit." + string(unit) + "." + source
	if handler, fromRoot := logger.Handler().(moduleHandler); fromRoot {
		return slog.New(handler.root.handlerFor(module, unit))
	}
	return logger.With("module", module)
}

// flushTimeout keeps logs that cannot be sent from holding up a removal.
const flushTimeout = 3 * time.Second

// Flush waits, for a few seconds at most, until a controller has what the logger's Root has
// logged so far. A unit's machine may be released as soon as the unit has finished.
func Flush(ctx context.Context, logger *slog.Logger) {
	if handler, fromRoot := logger.Handler().(moduleHandler); fromRoot {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		handler.root.outbox.awaitDelivery(ctx)
	}
}

type moduleHandler struct {
	out    slog.Handler
	root   *Root
	module string
	// unit is "" for the machine's own records.
	unit domain.UnitName
	// attrs is the logger's own, as text; group goes before each further key.
	attrs, group string
}

func (h moduleHandler) Enabled(_ context.Context, level slog.Level) bool {
	// Agents are sent no term with a slash, so "unit.web-0" is what stands for "unit.web/0".
	return level >= h.root.levels.Load().Level(strings.ReplaceAll(h.module, "/", "-"))
}

func (h moduleHandler) Handle(ctx context.Context, record slog.Record) error {
	message := []byte(record.Message + h.attrs)
	record.Attrs(func(attr slog.Attr) bool {
		message = appendAttr(message, h.group, attr)
		return true
	})
	h.root.outbox.add(record.Time, record.Level, h.module, h.unit, string(message))
	return h.out.Handle(ctx, record)
}

func (h moduleHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.out = h.out.WithAttrs(attrs)
	for _, attr := range attrs {
		h.attrs += string(appendAttr(nil, h.group, attr))
	}
	return h
}

func (h moduleHandler) WithGroup(name string) slog.Handler {
	h.out, h.group = h.out.WithGroup(name), h.group+name+"."
	return h
}

func appendAttr(text []byte, group string, attr slog.Attr) []byte {
	value := attr.Value.Resolve().String()
	if value == "" || strings.ContainsAny(value, " =\"\n") {
		value = strconv.Quote(value)
	}
	return append(text, " "+group+attr.Key+"="+value...)
}
