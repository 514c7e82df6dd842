package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// untilSignalled returns a context that ends at the first interrupt,
// termination or hang-up, so that a command can give back what it has taken.
// After that, an interrupt or a termination ends the process at once.
func untilSignalled() context.Context {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Under nohup the command is meant to carry on.
	if !signal.Ignored(syscall.SIGHUP) {
		endings = append(endings, syscall.SIGHUP)
		// A lost terminal hangs up twice, through the shell and through the
		// kernel, and the second must not cut the clean-up short.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	context.AfterFunc(ctx, stop)
	return ctx
}

// stderrWithoutSIGPIPE returns stderr under another descriptor. Go ends a
// process that writes to a broken pipe on descriptor 2, so a dropped SSH session
// would kill a command at its next line of progress, with no clean-up.
func stderrWithoutSIGPIPE() *os.File {
	fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if err != nil {
		return os.Stderr
	}
	return os.NewFile(uintptr(fd), os.Stderr.Name())
}
