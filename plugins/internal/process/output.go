package process

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
)

// maxLine is how much of an unfinished line is buffered before it is logged anyway.
const maxLine = 16 << 10

// output logs one stream of a plugin's, a line at a time.
type output struct {
	logger *slog.Logger

	mu       sync.Mutex
	partial  []byte
	last     string
	panicked bool
	closed   bool
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for piece := range bytes.Lines(data) {
		o.partial = append(o.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(o.partial) >= maxLine {
			o.emit(strings.TrimRight(string(o.partial), "\r\n"))
			o.partial = o.partial[:0]
		}
	}
	return len(data), nil
}

func (o *output) emit(line string) {
	if line == "" || o.closed {
		return
	}
	o.logger.Info("plugin output", "line", line)
	if !o.panicked {
		o.last = line
		o.panicked = strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	}
}

// close logs an unfinished line, and nothing after it: go-plugin does not wait
// for all of its copying goroutines.
func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.emit(string(o.partial))
	o.closed = true
}

// lastLine returns the line most likely to say why the plugin ended: the head
// of a panic, or else the latest.
func (o *output) lastLine() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last
}
