// Command muster bootstraps and operates highly available controllers and
// their machines.
package main

import (
	"os"
	"runtime/debug"

	"github.com/muster-ha/muster/internal/client/cli"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

func main() {
	if os.Getenv("GOGC") == "" {
		// A command is soon over, and the status of a large fleet would be mostly collecting.
		debug.SetGCPercent(400)
	}
	env := &command.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: stderrWithoutSIGPIPE()}
	os.Exit(cli.Run(untilSignalled(), env, os.Args[1:]))
}
