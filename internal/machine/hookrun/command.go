package hookrun

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

const errNoHook = errors.ConstError("the charm has no such hook")

// shellChoice runs a script with bash, if the machine has it.
const shellChoice = `command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1"`

// ShellCommand returns the program and arguments that run a script.
func ShellCommand(script string) []string {
	return []string{"/bin/sh", "-c", shellChoice, "sh", script}
}

// command is a program and its arguments.
type command struct {
	args []string
	// name is the program's for people: its path within the charm.
	name string
	// firstLine is the start of the program's file.
	firstLine string
}

func (r Request) isCommand() bool { return r.Hook == domain.Hook{} }

// commandFor returns what to run, or errNoHook.
func commandFor(request Request) (command, error) {
	// Without this, a unit whose charm has gone would pass every hook.
	if _, err := os.Stat(request.CharmDir); err != nil {
		return command{}, errors.Annotate(err, "finding the charm")
	}
	if request.isCommand() && request.Task == nil {
		return command{args: ShellCommand(request.Script), name: "/bin/sh"}, nil
	}
	for _, name := range []string{"dispatch", request.dispatchPath()} {
		path, err := filepath.Abs(filepath.Join(request.CharmDir, name))
		if err != nil {
			return command{}, err
		}
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case err != nil:
			return command{}, errors.Annotatef(err, "cannot run %s", name)
		case !info.Mode().IsRegular():
			return command{}, errors.Errorf("cannot run %s: it is not a file", name)
		default:
			found := command{args: []string{path}, name: name, firstLine: firstLineOf(path)}
			return found, found.check(info.Mode())
		}
	}
	return command{}, errNoHook
}

// Lacks reports whether a charm has no program for a hook, so that running it would do nothing.
func Lacks(charmDir string, hook domain.Hook) bool {
	_, err := commandFor(Request{CharmDir: charmDir, Hook: hook})
	return errors.Is(err, errNoHook)
}

// firstLineOf only serves to explain a failure, so it returns "" for a file that it cannot read.
func firstLineOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	// Linux reads no more than this.
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	line, _, _ := strings.Cut(string(start), "\n")
	return line
}

// check finds the mistakes that the system would report in misleading words.
func (c command) check(mode fs.FileMode) error {
	switch {
	case mode&0o111 == 0:
		return c.cannotRun("it is not executable; run chmod +x on it")
	case strings.HasPrefix(c.firstLine, "\ufeff"), strings.HasPrefix(c.firstLine, "\xff\xfe"), strings.HasPrefix(c.firstLine, "\xfe\xff"):
		return c.cannotRun("it starts with a byte order mark; save it as UTF-8 without one")
	case strings.HasPrefix(c.firstLine, "#!") && strings.HasSuffix(c.firstLine, "\r"):
		return c.cannotRun("it has Windows (CRLF) line endings; convert them to LF")
	}
	return nil
}

// explain says why the system refused to run the command.
func (c command) explain(refusal syscall.Errno) error {
	rest, isScript := strings.CutPrefix(c.firstLine, "#!")
	interpreter, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	switch {
	case isScript && refusal == syscall.ENOENT:
		return errors.Errorf("cannot run %s: its interpreter %q is not on this machine", c.name, interpreter)
	case isScript:
		return errors.Errorf("cannot run %s with its interpreter %q: %v", c.name, interpreter, refusal)
	case refusal == syscall.ENOEXEC:
		return c.cannotRun(`it has no "#!" line, and is not a program for this machine's architecture; fix that`)
	default:
		return errors.Errorf("cannot run %s: %v", c.name, refusal)
	}
}

func (c command) cannotRun(problemAndFix string) error {
	return errors.Errorf("cannot run %s: %s, and refresh the charm with --force-units", c.name, problemAndFix)
}
