package main

import (
	"io"
	"os"
	"sync"
	"syscall"
)

// drain is sent three pipes for each hook: one that closes when the agent stops reading the hook's output or dies, and the
// reading ends of that output. It then discards what comes, for as long as anything can write, so that a process
// which the hook left running is neither blocked nor sent SIGPIPE. It ends when it has no pipe left, and can be sent none.
func drain() {
	var readers sync.WaitGroup
	defer readers.Wait()
	for pipes := receivePipes(); len(pipes) > 0; pipes = receivePipes() {
		readers.Go(func() {
			discard(pipes[0])
			for _, output := range pipes[1:] {
				readers.Go(func() { discard(output) })
			}
		})
	}
}

// receivePipes returns nil once the agent has closed its end of the socket.
func receivePipes() []int {
	const count, bytesEach = 3, 4
	control := make([]byte, syscall.CmsgSpace(count*bytesEach))
	_, size, _, _, err := syscall.Recvmsg(firstExtraFile, make([]byte, 1), control, 0)
	if err == syscall.EINTR {
		return receivePipes()
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:size])
	if len(messages) == 0 {
		return nil
	}
	pipes, _ := syscall.ParseUnixRights(&messages[0])
	return pipes
}

func discard(fd int) {
	pipe := os.NewFile(uintptr(fd), "pipe")
	_, _ = io.Copy(io.Discard, pipe)
	_ = pipe.Close()
}
