package remotecmd

import (
	"bytes"
	"io"
	"os"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-ha/muster/internal/core/shellcommand"
)

// pipeCopy reads what a pipe or a socket holds, and takes nothing out of it. The first
// Read waits for the writer to finish, which one with more than the pipe can hold never does.
type pipeCopy struct {
	fd       int
	isSocket bool
	content  io.Reader
}

func (p *pipeCopy) Read(into []byte) (int, error) {
	if p.content == nil {
		data, err := p.whole()
		if err != nil {
			return 0, err
		}
		p.content = bytes.NewReader(data)
	}
	return p.content.Read(into)
}

func (p *pipeCopy) whole() ([]byte, error) {
	// If the pipe may not grow, it only holds less.
	_, _ = unix.FcntlInt(uintptr(p.fd), unix.F_SETPIPE_SZ, shellcommand.MaxInput) //nolint:gosec // A descriptor is small.
	for {
		// Without POLLIN, only the writer's going ends the wait.
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLRDHUP}}, -1) //nolint:gosec // As above.
		if err == nil {
			break
		} else if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
	size, err := unix.IoctlGetInt(p.fd, unix.TIOCINQ)
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	if !p.isSocket {
		return data, peekPipe(p.fd, data)
	}
	got, _, err := unix.Recvfrom(p.fd, data, unix.MSG_PEEK)
	if err == nil && got < size {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

// peekPipe fills data from the start of a pipe, by way of a second one of the same capacity.
func peekPipe(fd int, data []byte) error {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = readEnd.Close() }()
	// If it stays too small, the read below comes up short.
	_, _ = unix.FcntlInt(writeEnd.Fd(), unix.F_SETPIPE_SZ, shellcommand.MaxInput)
	_, err = unix.Tee(fd, int(writeEnd.Fd()), len(data), unix.SPLICE_F_NONBLOCK) //nolint:gosec // A descriptor is small.
	_ = writeEnd.Close()
	if err == nil {
		_, err = io.ReadFull(readEnd, data)
	}
	return err
}
