package trial

import (
	"context"
	stderrors "errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// Supervisor is the old release during a trial. It holds the folder's lock.
type Supervisor struct {
	Dir agentconfig.Dir
	// Args are the agent's arguments.
	Args   []string
	Clock  clock.Clock
	Logger *slog.Logger
}

// Run tries the binary that the last record names, and then installs it or
// records why not. If ctx ends first it does neither.
func (s Supervisor) Run(ctx context.Context) error {
	record, err := Last(s.Dir)
	if err != nil {
		return err
	}
	candidate := Staging(s.Dir).Path(record.SHA256)
	s.Logger.InfoContext(ctx, "trying another release", "version", record.Version)
	failure := s.try(ctx, candidate, record)
	if ctx.Err() != nil {
		return nil
	}
	if failure == nil {
		if failure = os.Rename(candidate, s.Dir.Binary()); failure == nil {
			s.Logger.InfoContext(ctx, "the release is healthy, and has been installed", "version", record.Version)
			return atomicfile.SyncDir(string(s.Dir))
		}
	}
	s.Logger.ErrorContext(ctx, "going back to the old release", "tried", record.Version, "error", failure)
	record.Failure = failure.Error()
	return record.Save(s.Dir)
}

func (s Supervisor) try(ctx context.Context, candidate string, record Record) error {
	if err := os.WriteFile(s.Dir.Path(notesFile), nil, 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, candidate, s.Args...)
	cmd.Env = append(os.Environ(), supervisorVariable+"="+strconv.Itoa(os.Getpid()))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// Killing the agent's pid must stop both. The signal follows the thread.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		if failure, ok := stderrors.AsType[*fs.PathError](err); ok {
			err = failure.Err
		}
		return errors.Annotate(err, "it does not run")
	}
	deadline := s.Clock.AfterFunc(record.HealthTimeout, cancel)
	ended := cmd.Wait()
	inTime := deadline.Stop()

	notes, err := os.ReadFile(s.Dir.Path(notesFile))
	if err != nil {
		return err
	}
	text := strings.TrimSpace(string(notes))
	note := text[strings.LastIndexByte(text, '\n')+1:]
	healthyVersion, passed := strings.CutPrefix(note, healthyNote)
	switch {
	case ended == nil && passed && healthyVersion == record.Version:
		return nil
	case passed && healthyVersion != record.Version:
		return errors.Errorf("it turned out to be release %s", healthyVersion)
	case !inTime:
		return withNote(fmt.Sprintf("it was not healthy within %s", record.HealthTimeout), note)
	default:
		return withNote(fmt.Sprintf("it ended (%s) before it was healthy", cmd.ProcessState), note)
	}
}

func withNote(what, note string) error { return errors.New(strings.TrimSuffix(what+": "+note, ": ")) }

// Restart turns this process into the folder's musterd. It returns only an error.
func (s Supervisor) Restart() error {
	binary := s.Dir.Binary()
	return fmt.Errorf("starting %s: %w", binary, syscall.Exec(binary, append([]string{binary}, s.Args...), os.Environ()))
}
