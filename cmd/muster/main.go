// Command muster bootstraps and operates highly available controllers and
// their machines.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/muster-ha/muster/internal/cli"
	"github.com/muster-ha/muster/internal/cli/command"
)

func main() {
	if os.Getenv("GOGC") == "" {
		// A command is soon over, and the status of a large fleet would be mostly collecting.
		debug.SetGCPercent(400)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal lets a command clean up; a second ends it at once.
	context.AfterFunc(ctx, stop)
	env := &command.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	os.Exit(cli.Run(ctx, env, os.Args[1:]))
}
