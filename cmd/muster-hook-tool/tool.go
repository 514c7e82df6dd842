package main

import (
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// callTool has the agent run a tool, and returns its exit code.
func callTool(name string, args []string) int {
	address, contextID := os.Getenv(wire.SocketVariable), os.Getenv(wire.ContextVariable)
	if address == "" || contextID == "" {
		return fail(name + " works only inside a hook: " + wire.ContextVariable + " or " + wire.SocketVariable +
			" is not set. sudo and su unset them, so call it from the hook itself")
	}
	ended := func(err error) int {
		return fail(name + " cannot reach the agent, because its hook has ended or the agent has stopped: " + err.Error())
	}
	agent, owner, err := dial(address)
	if err != nil {
		return ended(err)
	}
	// Once a hook has ended, any user can take its socket's name, and ask for files.
	if self := os.Geteuid(); owner != self {
		return fail(name + " works only as the hook's user, " + strconv.Itoa(owner) + ", and was run as user " + strconv.Itoa(self) +
			". Call it from the hook itself")
	}
	err = wire.Send(agent, wire.Call, append([]string{contextID, name}, args...)...)
	for err == nil {
		var message wire.Message
		if message, err = wire.Receive(agent); err != nil {
			break
		}
		if message.Kind == wire.Exit {
			return finish(message)
		}
		if content, failure := transfer(message); failure != nil {
			err = wire.Send(agent, wire.Failed, failure.Error())
		} else {
			err = wire.Send(agent, wire.Done, string(content))
		}
	}
	return ended(err)
}

// dial connects to a socket, and returns the user who listens there.
func dial(address string) (socket *os.File, owner int, err error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: address}); err != nil {
		return nil, 0, err
	}
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return nil, 0, err
	}
	return os.NewFile(uintptr(fd), "socket"), int(peer.Uid), nil
}

// transfer reads or writes a file for the agent. A relative path, or one
// such as /dev/fd/63, has its meaning only in this process.
func transfer(message wire.Message) (content []byte, err error) {
	path := message.Field(0)
	if message.Kind == wire.Write {
		return nil, os.WriteFile(path, []byte(message.Field(1)), 0o666)
	}
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
	}
	return io.ReadAll(io.LimitReader(file, wire.MaxFile+1))
}

func finish(exit wire.Message) int {
	code, stdout, stderr := exit.Field(0), exit.Field(1), exit.Field(2)
	if stderr != "" {
		_, _ = os.Stderr.WriteString(stderr)
	}
	if stdout != "" {
		if _, err := os.Stdout.WriteString(stdout); err != nil {
			return fail(err.Error())
		}
	}
	return int(code[0])
}
