package hookrun

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// drainLinger is how long a drain is kept for the next hook. An idle machine has none.
const drainLinger = time.Second

// drain is a process that holds open the pipes of hooks' output.
//
// A service that a hook starts inherits the pipes, and would die of SIGPIPE once nothing could read them. The drain
// takes them over when the agent has finished with them or has died, and exits after the last process that can
// write. Starting one costs as much as a small hook, so hooks that follow each other share it.
type drain struct {
	mu sync.Mutex
	// socket is nil while there is no drain that takes more pipes.
	socket *os.File
	linger *time.Timer
}

// hold gives the drain the reading ends of a hook's pipes. It takes over when the result is closed.
func (d *drain) hold(program string, stdout, stderr *os.File) (io.Closer, error) {
	signal, release, err := newPipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = signal.Close() }()
	d.mu.Lock()
	defer d.mu.Unlock()
	// The one that was there may have been killed or stopped.
	if d.socket == nil || d.send(signal, stdout, stderr) != nil {
		if err = d.start(program); err == nil {
			err = d.send(signal, stdout, stderr)
		}
	}
	if err != nil {
		_ = release.Close()
		return nil, err
	}
	return release, nil
}

func (d *drain) send(signal, stdout, stderr *os.File) error {
	d.linger.Reset(drainLinger)
	files := syscall.UnixRights(int(signal.Fd()), int(stdout.Fd()), int(stderr.Fd()))
	return syscall.Sendmsg(int(d.socket.Fd()), []byte{0}, files, nil, syscall.MSG_NOSIGNAL|syscall.MSG_DONTWAIT)
}

func (d *drain) start(program string) error {
	d.dismiss()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	socket, drainsEnd := os.NewFile(uintptr(ends[0]), "drain"), os.NewFile(uintptr(ends[1]), "agent")
	defer func() { _ = drainsEnd.Close() }()
	cmd := exec.Command(program, wire.Drain)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{wire.OneCore}, []*os.File{drainsEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		_ = socket.Close()
		return err
	}
	// Nothing can wait for this goroutine: the drain is meant to outlive the hook, and even the agent.
	go func() { _ = cmd.Wait() }()
	d.socket, d.linger = socket, time.AfterFunc(drainLinger, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.dismiss()
	})
	return nil
}

// dismiss tells the drain that no more pipes will come. It keeps those that it has.
func (d *drain) dismiss() {
	if d.socket != nil {
		d.linger.Stop()
		_ = d.socket.Close()
		d.socket = nil
	}
}
