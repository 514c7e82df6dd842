// Command muster bootstraps and operates highly available controllers and
// their machines.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster-ha/muster/internal/cli"
	"github.com/muster-ha/muster/internal/cli/command"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal lets a command clean up; a second ends it at once.
	context.AfterFunc(ctx, stop)
	env := &command.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	os.Exit(cli.Run(ctx, env, os.Args[1:]))
}
