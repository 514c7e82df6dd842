package remotecmd

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestACopyOfAPipeOrSocketIsWholeAndTakesNothing(t *testing.T) {
	// This is more than a pipe holds until it is grown.
	want := strings.Repeat("0123456789", 10_000)
	for _, isSocket := range []bool{false, true} {
		var fds [2]int
		var err error
		if isSocket {
			fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		} else {
			err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
		}
		if err != nil {
			t.Fatal(err)
		}
		readEnd, writeEnd := os.NewFile(uintptr(fds[0]), "read"), os.NewFile(uintptr(fds[1]), "write")
		var writer sync.WaitGroup
		writer.Go(func() {
			_, _ = writeEnd.WriteString(want)
			_ = writeEnd.Close()
		})
		for _, source := range []io.Reader{&pipeCopy{fd: fds[0], isSocket: isSocket}, readEnd} {
			if got, err := io.ReadAll(source); err != nil || string(got) != want {
				t.Errorf("socket %t, %T: got %d bytes of %d, and error %v", isSocket, source, len(got), len(want), err)
			}
		}
		_ = readEnd.Close()
		writer.Wait()
	}
}
