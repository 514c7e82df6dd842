package main

import "syscall"

// pipeSize is what a pipe holds by default.
const pipeSize = 64 << 10

// drain is sent three pipes for each hook: one that closes when the agent stops reading the hook's output or dies, and the
// reading ends of that output. It then discards what comes, for as long as anything can write, so that a process
// which the hook left running is neither blocked nor sent SIGPIPE. It ends when it has no pipe left, and can be sent none.
//
// One loop serves all the pipes, since a thread that waits on each is a large part of what a small hook costs.
func drain() error {
	poller, err := syscall.EpollCreate1(0)
	if err != nil {
		return err
	}
	// watched has each descriptor that is being read, and those that are to be read once it has closed.
	watched := map[int][]int{}
	watch := func(fd int, afterwards []int) {
		// A pipe that cannot be watched stays open, which at least spares its writer SIGPIPE.
		if syscall.EpollCtl(poller, syscall.EPOLL_CTL_ADD, fd, &syscall.EpollEvent{Events: syscall.EPOLLIN, Fd: int32(fd)}) == nil { //nolint:gosec // A descriptor fits.
			watched[fd] = afterwards
		}
	}
	// take reads once from a descriptor that is ready, and reports whether more may come.
	discarded := make([]byte, pipeSize)
	take := func(fd int) bool {
		if fd != firstExtraFile {
			count, err := syscall.Read(fd, discarded)
			return count > 0 || err == syscall.EINTR || err == syscall.EAGAIN
		}
		pipes := receivePipes()
		if len(pipes) > 0 {
			watch(pipes[0], pipes[1:])
		}
		return len(pipes) > 0
	}
	var events [16]syscall.EpollEvent
	for watch(firstExtraFile, nil); len(watched) > 0; {
		ready, err := syscall.EpollWait(poller, events[:], -1)
		if err == syscall.EINTR {
			continue
		} else if err != nil {
			return err
		}
		for _, event := range events[:ready] {
			if fd := int(event.Fd); !take(fd) {
				for _, output := range watched[fd] {
					watch(output, nil)
				}
				delete(watched, fd)
				// Closing would not end the watch while another process has the same pipe open.
				_ = syscall.EpollCtl(poller, syscall.EPOLL_CTL_DEL, fd, nil)
				_ = syscall.Close(fd)
			}
		}
	}
	return nil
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
