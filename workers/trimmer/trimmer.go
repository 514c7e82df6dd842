// Package trimmer gives back the memory that only an agent's start-up needed.
//
// Starting touches most of the binary, whose pages then stay resident although
// an agent at rest runs little of it. Those that it needs come back by themselves.
package trimmer

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/loop"
)

// settling is long enough for an agent to have joined and reported.
const settling = 15 * time.Second

// Config is what the worker needs.
type Config struct {
	Clock  clock.Clock
	Logger *slog.Logger
}

// Worker runs on every machine.
type Worker struct {
	loop.Worker
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{}
	return w, w.Start("trimmer", func(ctx context.Context) error {
		if err := loop.Pause(ctx, config.Clock, settling, nil); err != nil {
			return err
		}
		if err := trim(); err != nil {
			config.Logger.DebugContext(ctx, "could not give back memory", "error", err)
		}
		<-ctx.Done()
		return nil
	})
}

func trim() error {
	debug.FreeOSMemory()
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return err
	}
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return err
	}
	for _, pages := range unchanged(string(smaps), program) {
		if _, _, errno := syscall.Syscall(syscall.SYS_MADVISE, pages.start, pages.end-pages.start, syscall.MADV_DONTNEED); errno != 0 {
			return errno
		}
	}
	return nil
}

type mapping struct{ start, end uintptr }

// unchanged returns the read-only mappings of a file that still equal it. One
// that the loader or a debugger has written to would lose those writes.
func unchanged(smaps, path string) (found []mapping) {
	var current mapping
	eligible := false
	for line := range strings.Lines(smaps) {
		var access string
		var next mapping
		switch _, err := fmt.Sscanf(line, "%x-%x %s", &next.start, &next.end, &access); {
		case err == nil:
			current, eligible = next, !strings.Contains(access, "w") && strings.HasSuffix(line, " "+path+"\n")
		case strings.HasPrefix(line, "Anonymous:"), strings.HasPrefix(line, "Swap:"):
			eligible = eligible && strings.HasSuffix(line, " 0 kB\n")
		case strings.HasPrefix(line, "VmFlags:") && eligible:
			found = append(found, current)
		}
	}
	return found
}
