// Package jujuexec is the agent's side of juju-exec, which runs a command in a unit's hook context from outside a hook.
package jujuexec

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/hookrun"
	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
	"github.com/muster-ha/muster/internal/machine/unitexec"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

const (
	// acceptPause follows a failure to accept a call, as when the agent has too many open files.
	acceptPause = 100 * time.Millisecond

	exitFailed, exitUsage = 1, 2
)

// Serve answers juju-exec at the host's address until stop is called. That kills the commands under way, and waits for them.
//
// The address is abstract, so any user can connect. Only root and the agent's own user are answered.
func Serve(ctx context.Context, host *unithost.Host, units *unitexec.Router) (stop func(), _ error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: host.ExecAddress})
	if err != nil {
		return nil, errors.Annotate(err, "opening the socket for juju-exec")
	}
	ctx, cancel := context.WithCancel(ctx)
	var calls sync.WaitGroup
	calls.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.AcceptUnix(); err != nil {
				_ = loop.Pause(ctx, host.Clock, acceptPause, nil)
			} else {
				calls.Go(func() { answer(ctx, conn, host, units) })
			}
		}
	})
	return func() {
		cancel()
		_ = listener.Close()
		calls.Wait()
	}, nil
}

// answer serves one run of juju-exec. A caller that has gone needs no answer, so errors in sending are dropped.
func answer(ctx context.Context, conn *net.UnixConn, host *unithost.Host, units *unitexec.Router) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if !fromRootOrOwnUser(conn) {
		return
	}
	call, err := wire.Receive(conn)
	if err != nil || call.Kind != wire.Call {
		return
	}
	// The caller sends nothing more, so this ends when it does, and that kills its command.
	watcher.Go(func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, conn)
	})
	exit := func(code int, stdout, stderr string) {
		_ = wire.Send(conn, wire.Exit, string([]byte{byte(code)}), stdout, stderr)
	}
	switch asked, err := parseArgs(call.Fields); {
	case errors.Is(err, pflag.ErrHelp):
		exit(0, usage, "")
	case err != nil:
		exit(exitUsage, "", "ERROR "+err.Error()+"; see juju-exec --help\n")
	case asked.unit == "":
		lendLock(ctx, conn, host.Lock, asked.script)
	default:
		switch ended := units.Run(ctx, asked.unit, unitexec.Command{Script: asked.script, Stdout: stream{conn, 0}, Stderr: stream{conn, 1}}); ended.Outcome {
		case unitexec.NotRun:
			exit(exitFailed, "", "ERROR the command was not run: "+ended.Err.Error()+"\n")
		case unitexec.Killed:
			exit(exitFailed, "", "ERROR the command was killed, as the agent is stopping or the machine is to reboot\n")
		case unitexec.Exited:
			exit(ended.ExitCode, "", "")
		}
	}
}

// lendLock holds the machine lock while the caller runs a script itself.
func lendLock(ctx context.Context, conn net.Conn, lock unithost.Lock, script string) {
	select {
	case lock <- struct{}{}:
		defer lock.Release()
		_ = wire.Send(conn, wire.RunLocked, hookrun.ShellCommand(script)...)
		<-ctx.Done()
	case <-ctx.Done():
	}
}

func fromRootOrOwnUser(conn *net.UnixConn) (allowed bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
			allowed = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
		})
	}
	return allowed
}

// stream sends what is written to it as one field of a wire.Output.
type stream struct {
	conn  net.Conn
	field int
}

func (s stream) Write(data []byte) (int, error) {
	var fields [2]string
	fields[s.field] = string(data)
	return len(data), wire.Send(s.conn, wire.Output, fields[:]...)
}
