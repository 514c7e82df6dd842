package remotecmd

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// offeredInput returns standard input if it is meant for this command, and otherwise nil.
// A process inherits its caller's input, so reading it regardless would take
// the lines of a "while read" loop, or the rest of a script that a shell is reading.
func offeredInput(env *command.Env) io.Reader {
	file, isFile := env.Stdin.(*os.File)
	if !isFile {
		return env.Stdin
	}
	info, err := file.Stat()
	if _, isTerminal := env.StdinTerminal(); err != nil || isTerminal || isNullDevice(info) {
		return nil
	}
	var hasData bool
	if info.Mode().IsRegular() {
		offset, err := file.Seek(0, io.SeekCurrent)
		if err == nil && offset == 0 {
			// Nobody has begun on the file. This leaves its offset alone, in case the caller means to.
			return io.NewSectionReader(file, 0, math.MaxInt64)
		}
		hasData = offset < info.Size()
	} else {
		if isOwnInput(info) {
			return file
		}
		polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}} //nolint:gosec // A descriptor is small.
		_, err := unix.Poll(polled, 0)
		hasData = err == nil && polled[0].Revents&unix.POLLIN != 0
	}
	if hasData {
		env.Infof("standard input may belong to muster's caller, so the command gets none; --stdin passes it on, and --stdin=false drops this note")
	}
	return nil
}

// isNullDevice matters because nohup opens it only for writing.
func isNullDevice(info os.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// isOwnInput reports whether the caller is known to have another standard input than this process.
// A parent that was given muster's arguments, as timeout and sudo are, only stands in for its own caller.
func isOwnInput(own os.FileInfo) bool {
	for pid := os.Getppid(); ; {
		parent, err := procfs.NewProc(pid)
		if err != nil {
			return false
		}
		if theirs, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", pid)); err == nil && !os.SameFile(own, theirs) {
			return true
		}
		words, err := parent.CmdLine()
		if err != nil || !endsWith(words, os.Args[1:]) {
			return false
		}
		stat, err := parent.Stat()
		if err != nil {
			return false
		}
		pid = stat.PPID
	}
}

func endsWith(words, end []string) bool {
	return len(words) >= len(end) && slices.Equal(words[len(words)-len(end):], end)
}
