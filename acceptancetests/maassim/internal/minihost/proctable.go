package minihost

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// processTable reads /proc. Nodes that stop together share each reading.
type processTable struct {
	begun atomic.Int64

	mu     sync.Mutex
	latest map[int]process
	err    error
}

// read returns the processes by pid, from a reading that began after the call.
func (t *processTable) read() (map[int]process, error) {
	stale := t.begun.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.begun.CompareAndSwap(stale, stale+1) {
		var entries []os.DirEntry
		entries, t.err = os.ReadDir("/proc")
		t.latest = map[int]process{}
		for _, entry := range entries {
			if p, ok := readProcess(entry.Name()); ok {
				t.latest[p.pid] = p
			}
		}
	}
	return t.latest, t.err
}

// processID is unique even when pids are used again.
type processID struct {
	pid     int
	started string
}

type process struct {
	processID
	parent, session int
	// nodeRoot is the value of rootVariable.
	nodeRoot string
	// charmDir is the value of charmVariable.
	charmDir string
	// noEnvironment is also true in the middle of an exec.
	noEnvironment bool
}

// readProcess is false for a process that is gone or only waits to be reaped.
func readProcess(name string) (process, bool) {
	pid, err := strconv.Atoi(name)
	if err != nil {
		return process{}, false
	}
	stat, _ := os.ReadFile("/proc/" + name + "/stat")
	// These index the fields of proc_pid_stat(5) that follow the command's name.
	const state, parent, session, threads, started = 0, 1, 3, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started || fields[state] == "Z" && fields[threads] == "1" {
		return process{}, false
	}
	p := process{processID: processID{pid, fields[started]}}
	p.parent, _ = strconv.Atoi(fields[parent])
	p.session, _ = strconv.Atoi(fields[session])
	environment, err := os.ReadFile("/proc/" + name + "/environ")
	p.noEnvironment = err == nil && len(environment) == 0
	for variable := range strings.SplitSeq(string(environment), "\x00") {
		if root, ok := strings.CutPrefix(variable, rootVariable+"="); ok {
			p.nodeRoot = root
		} else if dir, ok := strings.CutPrefix(variable, charmVariable+"="); ok {
			p.charmDir = dir
		}
	}
	return p, true
}
