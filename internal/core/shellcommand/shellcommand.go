// Package shellcommand has the limits of exec, which the client, the
// controllers and the agents must agree on.
package shellcommand

import (
	"cmp"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/juju/errors"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	// DefaultTimeout is how long a command may run unless the caller says.
	DefaultTimeout = 5 * time.Minute
	// MaxTimeout is the longest that the caller may say.
	MaxTimeout = 24 * time.Hour
	// DefaultParallel is how many machines run a command at a time unless the caller says.
	DefaultParallel = 100
	// MaxParallel bounds the output that a controller holds at once.
	MaxParallel = 250
	// MaxOutput is how much is kept of each of stdout and stderr.
	MaxOutput = 256 << 10
	// MaxInput bounds standard input, of which a controller sends a copy to each machine.
	MaxInput = 1 << 20
	// maxScript is half of what Linux allows in one argument.
	maxScript = 64 << 10
)

// ErrInputTooLong refuses more than MaxInput.
const ErrInputTooLong = errors.ConstError(`standard input is over the limit of 1 MiB; copy larger files with "muster scp"`)

// An id is used as the name of a file.
var idPattern = regexp.MustCompile(`^[A-Za-z0-9-]{16,64}$`)

// Complete returns a command with its defaults filled in, or says what is wrong with it.
func Complete(given *musterv1.ShellCommand, defaultID string) (*musterv1.ShellCommand, error) {
	id, script := cmp.Or(given.GetId(), defaultID), given.GetScript()
	timeout := cmp.Or(given.GetTimeout().AsDuration(), DefaultTimeout)
	switch {
	case !idPattern.MatchString(id):
		return nil, errors.New("a command's id must be 16 to 64 letters, digits and hyphens")
	case strings.TrimSpace(script) == "":
		return nil, errors.New("the command is empty")
	case len(script) > maxScript:
		return nil, errors.Errorf("the command is %d bytes, and the limit is %d (64 KiB)", len(script), maxScript)
	case !utf8.ValidString(script) || strings.ContainsRune(script, 0):
		return nil, errors.New("the command must be UTF-8 text, with no NUL")
	case timeout < 0 || timeout > MaxTimeout:
		return nil, errors.Errorf("a command may run for up to 24h, and not for %s", timeout)
	case len(given.GetInput()) > MaxInput:
		return nil, ErrInputTooLong
	case len(given.GetInput()) > 0 && given.GetInputFollows():
		return nil, errors.New("a command cannot both have its input and wait for it")
	}
	return &musterv1.ShellCommand{
		Id: id, Script: script, Timeout: durationpb.New(timeout), Interrupt: given.GetInterrupt(),
		Input: given.GetInput(), InputFollows: given.GetInputFollows(),
	}, nil
}
