// Package rootshell runs the system's own tools for an agent that has its host
// to itself.
package rootshell

import (
	"bytes"
	"context"
	"os/exec"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/termsafe"
)

const (
	// outputGrace is how long a process that is left behind may hold the output open.
	outputGrace = 2 * time.Second
	// A failure is explained by at most this much of the end of the output.
	causeLines, causeBytes = 3, 400
)

// Run runs a script with the usual umask, in place of the agent's. The script
// travels as input, so it may hold secrets. An error quotes the end of its output.
func Run(ctx context.Context, timeout time.Duration, script string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-s", "--"}, args...)...)
	// The braces keep the script's commands from reading the rest of it.
	cmd.Stdin, cmd.WaitDelay = strings.NewReader("umask 022\n{\n"+script+"\n} < /dev/null\n"), outputGrace
	output, err := cmd.CombinedOutput()
	switch output = bytes.TrimSpace(output); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case len(output) == 0:
		return err
	}
	lines := strings.Split(string(output), "\n")
	cause := strings.Join(strings.Fields(strings.Join(lines[max(0, len(lines)-causeLines):], " ")), " ")
	return errors.New(termsafe.Line(cause[max(0, len(cause)-causeBytes):]))
}
