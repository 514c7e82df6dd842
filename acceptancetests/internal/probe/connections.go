package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// Calls reports whether one running node's agent has a connection to another's.
func Calls(t testing.TB, caller, callee harness.Node) bool {
	t.Helper()
	served := socketsOf(t, callee)
	return slices.ContainsFunc(socketsOf(t, caller), func(s socket) bool {
		return slices.Contains(served, socket{local: s.remote, remote: s.local})
	})
}

// socket has the two addresses of a TCP socket, as the kernel lists them.
type socket struct{ local, remote string }

func socketsOf(t testing.TB, node harness.Node) (sockets []socket) {
	t.Helper()
	process := fmt.Sprint("/proc/", Agent(t, node))
	descriptors, _ := filepath.Glob(process + "/fd/*")
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		// This fails for one that has just been closed.
		target, _ := os.Readlink(descriptor)
		open[target] = true
	}
	// The local cloud's addresses are all IPv4.
	table, err := os.ReadFile(process + "/net/tcp")
	if err != nil {
		t.Fatal(err)
	}
	const local, remote, inode = 1, 2, 9
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > inode && open["socket:["+fields[inode]+"]"] {
			sockets = append(sockets, socket{local: fields[local], remote: fields[remote]})
		}
	}
	return sockets
}
