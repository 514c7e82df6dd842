// Package command is what muster's commands share: their streams and client
// files, the choice of controller and model, output formats, prompts, progress
// and the way errors are reported.
//
// Results go to stdout. Everything else goes to stderr.
package command

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/machine/logging"
)

// Env is the streams and global flags of one run of a command. Its methods make text safe
// for a terminal; whoever writes to a stream directly must do so too.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Debug, Quiet and Verbose are the global flags, set before a command runs.
	Debug, Quiet, Verbose bool
	// Store is the client's files. OpenStore sets it before any command that needs them runs.
	Store *clientstore.Store

	answers *bufio.Reader
	// mu guards Stderr and live.
	mu   sync.Mutex
	live *Progress
}

// OpenStore finds the client's files.
func (e *Env) OpenStore() (err error) {
	e.Store, err = clientstore.Default()
	return err
}

// Logger writes to stderr under --debug, and otherwise nowhere.
func (e *Env) Logger() *slog.Logger {
	if !e.Debug {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(logging.TextHandler(noteWriter{e}, slog.LevelDebug))
}

type noteWriter struct{ env *Env }

func (w noteWriter) Write(line []byte) (int, error) {
	w.env.note(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// Printf writes one line of the command's result to stdout.
func (e *Env) Printf(format string, args ...any) error {
	_, err := fmt.Fprintln(e.Stdout, termsafe.Line(fmt.Sprintf(format, args...)))
	return err
}

// Infof writes one line to stderr, unless --quiet.
func (e *Env) Infof(format string, args ...any) {
	if !e.Quiet {
		e.note(fmt.Sprintf(format, args...))
	}
}

// Verbosef writes one line to stderr under --verbose or --debug.
func (e *Env) Verbosef(format string, args ...any) {
	if e.Verbose || e.Debug {
		e.note(fmt.Sprintf(format, args...))
	}
}

// Noticef writes one line to stderr even under --quiet, such as what a prompt is about.
func (e *Env) Noticef(format string, args ...any) { e.note(fmt.Sprintf(format, args...)) }

// Warnf writes a warning to stderr, even under --quiet.
func (e *Env) Warnf(format string, args ...any) { e.note("WARNING " + fmt.Sprintf(format, args...)) }

// NoteDryRun ends the output of --dry-run.
func (e *Env) NoteDryRun() { e.Infof("this was a dry run; nothing was changed") }

// PrintDryRun writes the whole output of --dry-run.
func (e *Env) PrintDryRun(lines []string) error {
	for _, line := range lines {
		if err := e.Printf("%s", line); err != nil {
			return err
		}
	}
	e.NoteDryRun()
	return nil
}

func (e *Env) note(line string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	line = termsafe.Line(line) + "\n"
	if e.live != nil {
		line = e.live.erase() + line + e.live.frame()
	}
	e.writeStderr(line)
}

// writeStderr drops its error, since there is nowhere left to report it.
func (e *Env) writeStderr(text string) { _, _ = io.WriteString(e.Stderr, text) }

// StdinTerminal returns the descriptor of stdin, and whether that is a terminal.
func (e *Env) StdinTerminal() (fd int, isTerminal bool) {
	file, isFile := e.Stdin.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// IsTerminal reports whether a stream is a terminal that can move its cursor.
func IsTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
