package hookrun

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// outputGrace is how long output is still taken from a process that outlives its hook, such as tee.
const outputGrace = 100 * time.Millisecond

// output carries what a hook prints to two writers.
//
// A service that the hook starts inherits the pipes, and would die of SIGPIPE once nothing could read them.
// So a second process, the drain, holds them open too. It takes over when the agent has
// finished with them or has died, and exits with the last process that can write.
type output struct {
	stdout, stderr pipe
	// drainInput is closed to have the drain take over.
	drainInput io.Closer
	copiers    sync.WaitGroup
}

type pipe struct{ readEnd, writeEnd *os.File }

// openPipe is os.Pipe, except that the reading end keeps its deadlines when it is passed to a process.
func openPipe() (pipe, error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return pipe{}, err
	}
	err := syscall.SetNonblock(ends[0], true)
	return pipe{os.NewFile(uintptr(ends[0]), "output"), os.NewFile(uintptr(ends[1]), "output")}, err
}

func openOutput(program string, stdout, stderr io.Writer) (_ *output, err error) {
	o := &output{}
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	if o.stdout, err = openPipe(); err != nil {
		return nil, err
	}
	if o.stderr, err = openPipe(); err != nil {
		return nil, err
	}
	drain := exec.Command(program, wire.Drain)
	drain.Dir, drain.Env, drain.ExtraFiles = "/", []string{}, []*os.File{o.stdout.readEnd, o.stderr.readEnd}
	drain.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if o.drainInput, err = drain.StdinPipe(); err != nil {
		return nil, err
	}
	if err := drain.Start(); err != nil {
		return nil, err
	}
	// Nothing can wait for this goroutine: the drain is meant to outlive the hook, and even the agent.
	go func() { _ = drain.Wait() }()
	o.copiers.Go(func() { o.stdout.copyTo(stdout) })
	o.copiers.Go(func() { o.stderr.copyTo(stderr) })
	return o, nil
}

// copyTo copies until nothing can write, or until the deadline and then what the pipe already holds.
func (p pipe) copyTo(w io.Writer) {
	w = unfailing{w}
	if _, err := io.Copy(w, p.readEnd); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	if held, err := unix.IoctlGetUint32(int(p.readEnd.Fd()), unix.TIOCINQ); err == nil && p.readEnd.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.CopyN(w, p.readEnd, int64(held))
	}
}

// close passes on all that the hook printed before it exited, and leaves the pipes to the drain.
func (o *output) close() {
	pipes := []pipe{o.stdout, o.stderr}
	for _, p := range pipes {
		_ = p.writeEnd.Close()
		_ = p.readEnd.SetReadDeadline(time.Now().Add(outputGrace))
	}
	o.copiers.Wait()
	for _, p := range pipes {
		_ = p.readEnd.Close()
	}
	if o.drainInput != nil {
		_ = o.drainInput.Close()
	}
}

// unfailing hides a writer's errors, since a hook would block if its output were no longer read.
type unfailing struct{ io.Writer }

func (u unfailing) Write(data []byte) (int, error) {
	_, _ = u.Writer.Write(data)
	return len(data), nil
}
