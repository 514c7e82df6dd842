package hookrun

import (
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// outputGrace is how long output is still taken from a process that outlives its hook, such as tee.
const outputGrace = 100 * time.Millisecond

// output carries what a hook prints to two writers. A drain holds its pipes open too.
type output struct {
	stdout, stderr pipe
	// drainInput is closed to have the drain take over.
	drainInput io.Closer
	copier     sync.WaitGroup
	// graceOver has the copier stop, although something can still write.
	graceOver atomic.Bool
}

type pipe struct{ readEnd, writeEnd *os.File }

// newPipe is os.Pipe without Go's poller, which nothing here uses, and which would be woken as each end closed.
func newPipe() (readEnd, writeEnd *os.File, _ error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	return os.NewFile(uintptr(ends[0]), "|0"), os.NewFile(uintptr(ends[1]), "|1"), nil
}

func (r *Runner) openOutput(stdout, stderr io.Writer) (_ *output, err error) {
	o := &output{}
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	if o.stdout.readEnd, o.stdout.writeEnd, err = newPipe(); err != nil {
		return nil, err
	}
	if o.stderr.readEnd, o.stderr.writeEnd, err = newPipe(); err != nil {
		return nil, err
	}
	if o.drainInput, err = r.drain.hold(r.tools.program(), o.stdout.readEnd, o.stderr.readEnd); err != nil {
		return nil, err
	}
	o.copier.Go(func() { o.copyTo(unfailing{stdout}, unfailing{stderr}) })
	return o, nil
}

// copyTo copies until nothing can write, or until the grace is over and then what the pipes already hold.
//
// Two pipes do not tell which was written first. Standard output is taken first,
// so that an error is never shown above what the hook had printed before it.
func (o *output) copyTo(stdout, stderr io.Writer) {
	open := []unix.PollFd{o.stdout.watch(), o.stderr.watch()}
	for last := false; !last; {
		// An interrupted wait only costs a turn.
		_, _ = unix.Poll(open, int(outputGrace.Milliseconds()))
		open = slices.DeleteFunc(open, func(p unix.PollFd) bool { return p.Revents&unix.POLLHUP != 0 })
		last = len(open) == 0 || o.graceOver.Load()
		errorBytes := o.stderr.held()
		_, _ = io.CopyN(stdout, o.stdout.readEnd, o.stdout.held())
		_, _ = io.CopyN(stderr, o.stderr.readEnd, errorBytes)
	}
}

func (p pipe) watch() unix.PollFd {
	return unix.PollFd{Fd: int32(p.readEnd.Fd()), Events: unix.POLLIN} //nolint:gosec // A descriptor fits.
}

// held returns how many bytes can be read without waiting.
func (p pipe) held() int64 {
	count, _ := unix.IoctlGetUint32(int(p.readEnd.Fd()), unix.TIOCINQ)
	return int64(count)
}

// close passes on all that the hook printed before it exited, and leaves the pipes to the drain.
func (o *output) close() {
	pipes := []pipe{o.stdout, o.stderr}
	for _, p := range pipes {
		_ = p.writeEnd.Close()
	}
	defer time.AfterFunc(outputGrace, func() { o.graceOver.Store(true) }).Stop()
	o.copier.Wait()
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
