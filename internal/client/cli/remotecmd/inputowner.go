package remotecmd

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// offeredInput returns standard input, or nil if it has nothing for a command. A process inherits its caller's
// input, so reading it regardless would take the lines of a "while read" loop, or the rest of a script that a shell
// is reading. Nothing tells those from data that was piped to a shell function for this command. So
// input that the caller may share is copied, and both find all of it.
func offeredInput(env *command.Env) (_ io.Reader, shared bool) {
	file, isFile := env.Stdin.(*os.File)
	if !isFile {
		return env.Stdin, false
	}
	info, err := file.Stat()
	if _, isTerminal := env.StdinTerminal(); err != nil || isTerminal || isNullDevice(info) {
		return nil, false
	}
	switch {
	case info.Mode().IsRegular():
		// This leaves the offset alone. A file that cannot seek fails when it is read.
		offset, _ := file.Seek(0, io.SeekCurrent)
		return io.NewSectionReader(file, offset, math.MaxInt64), offset > 0
	case isOwnInput(info):
		return file, false
	case info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0:
		return &pipeCopy{fd: int(file.Fd()), isSocket: info.Mode()&os.ModeSocket != 0}, true //nolint:gosec // A descriptor is small.
	}
	return nil, false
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
