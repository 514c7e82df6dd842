// Package probe reaches beneath a node of the local cloud, for the faults and
// the evidence that no command offers: its processes, and its copy of the state.
package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// Agent returns the pid of a running node's agent.
func Agent(t testing.TB, node harness.Node) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(node.Dir, "musterd.pid"))
	if err != nil || !node.Running() {
		t.Fatalf("no agent is running in %s: %v", node.Dir, err)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

// Plugin returns the pid of a plugin that a running node's agent has launched.
func Plugin(t testing.TB, node harness.Node) (int, error) {
	t.Helper()
	agent := Agent(t, node)
	agentProgram, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", agent))
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// Both are empty for a process that has ended.
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		if program == agentProgram || !strings.HasPrefix(program, node.Dir+"/") {
			continue
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", agent)) {
			return pid, nil
		}
	}
	return 0, fmt.Errorf("the agent in %s runs no plugin", node.Dir)
}

// FillDisk fails every write to a file by a node's agent, until there is room again.
func FillDisk(t testing.TB, node harness.Node) (makeRoom func()) {
	t.Helper()
	pid := Agent(t, node)
	var before unix.Rlimit
	limit := func(to, was *unix.Rlimit) {
		t.Helper()
		if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, to, was); err != nil {
			t.Fatalf("limiting the files of process %d: %v", pid, err)
		}
	}
	limit(nil, &before)
	limit(&unix.Rlimit{Cur: 0, Max: before.Max}, nil)
	return func() { limit(&before, nil) }
}
