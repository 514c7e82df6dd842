package hookrun

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hooktool"
	"github.com/muster-ha/muster/internal/machine/logging"
)

const (
	// maxLoggedLine bounds a line of output in bytes, and maxLoggedLines the lines of each stream.
	maxLoggedLine, maxLoggedLines = 4096, 10_000
	// maxLoggedMessage bounds a message from juju-log. It is Linux's limit for one argument.
	maxLoggedMessage = 128 << 10
)

// hookLog logs what a hook prints, and keeps the last lines in case it fails.
type hookLog struct {
	stdout, stderr io.Writer
	// streams is empty for a command, whose output goes to its caller.
	streams []*lineWriter
	charm   *slog.Logger

	mu   sync.Mutex
	last []string
}

func newHookLog(request Request) *hookLog {
	unit := request.Assignment.Unit.Key.Name
	log := &hookLog{charm: logging.ForCharm(request.Logger, unit, logging.JujuLog)}
	if request.isCommand() {
		log.stdout, log.stderr = cmp.Or(request.Stdout, io.Discard), cmp.Or(request.Stderr, io.Discard)
		return log
	}
	logger := logging.ForCharm(request.Logger, unit, request.Hook.Name())
	log.streams = []*lineWriter{
		{take: log.stream(logger, slog.LevelDebug, "standard output")},
		{take: log.stream(logger, slog.LevelWarn, "standard error")},
	}
	log.stdout, log.stderr = log.streams[0], log.streams[1]
	return log
}

// stream returns the function that takes each line of one stream.
func (l *hookLog) stream(logger *slog.Logger, level slog.Level, name string) func(string) {
	count := 0
	return func(line string) {
		if !l.keep(line) {
			return
		}
		if count++; count <= maxLoggedLines {
			logger.Log(context.Background(), level, hooktool.Clip(line, maxLoggedLine))
		} else if count == maxLoggedLines+1 {
			logger.Log(context.Background(), level, fmt.Sprintf("the hook has written %d lines to %s; the rest are not logged", maxLoggedLines, name))
		}
	}
}

// fromCharm takes a message from juju-log. Errors are kept, because that is how ops reports an exception.
func (l *hookLog) fromCharm(level slog.Level, message string) {
	l.charm.Log(context.Background(), level, hooktool.Clip(message, maxLoggedMessage))
	if level >= slog.LevelError {
		for line := range strings.SplitSeq(message, "\n") {
			l.keep(line)
		}
	}
}

// keep adds a line to the last ones, unless it is blank.
func (l *hookLog) keep(line string) bool {
	if strings.TrimSpace(line) == "" {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The copy lets go of the rest of a long line.
	l.last = append(l.last, strings.Clone(hooktool.Clip(line, domain.MaxFailureLine)))
	l.last = l.last[max(0, len(l.last)-domain.MaxFailureLines):]
	return true
}

// finish returns the last lines, once nothing more is being written.
func (l *hookLog) finish() []string {
	for _, stream := range l.streams {
		stream.endLine()
	}
	return l.last
}

// lineWriter passes on the start of each line. A carriage return ends one too, as in a progress bar.
type lineWriter struct {
	take func(string)
	line []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for rest := data; ; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			w.add(rest)
			return len(data), nil
		}
		w.add(rest[:end])
		w.endLine()
		rest = rest[end+1:]
	}
}

func (w *lineWriter) add(part []byte) {
	w.line = append(w.line, part[:min(len(part), maxLoggedLine-len(w.line))]...)
}

func (w *lineWriter) endLine() {
	w.take(string(w.line))
	w.line = w.line[:0]
}
