package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// charmVariable is in the environment of every hook, and so of what a hook starts, however
// that detaches itself. Its value is INSTANCE/units/UNIT/charm.
const charmVariable = "JUJU_CHARM_DIR"

// killWorkloads ends the instance's hooks and whatever they started, and waits until all have gone.
// The agent must be dead. A process that has dropped its environment is found only through its parent.
func (f folder) killWorkloads(ctx context.Context) error {
	// A process stays on the list when its parent's death orphans it.
	doomed := map[process]bool{}
	// One empty reading can miss the child of a process that forked and exited.
	for empty := 0; empty < 2; {
		living, err := f.findWorkloads(doomed)
		if err != nil {
			return err
		}
		if len(living) == 0 {
			empty++
			continue
		}
		empty = 0
		for _, workload := range living {
			workload.kill()
		}
		if err := pause(ctx); err != nil {
			return fmt.Errorf("waiting for process %d to end: %w", living[0].pid, err)
		}
	}
	return nil
}

// findWorkloads adds the instance's workloads to doomed, and lists those that are alive.
func (f folder) findWorkloads(doomed map[process]bool) (living []process, err error) {
	instance, err := os.Stat(string(f))
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	children := map[string][]process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		stat, err := readStat(pid)
		if err != nil || !canRun(stat) {
			continue
		}
		found := process{pid: pid, began: stat[statStartTime]}
		if doomed[found] || isWorkloadOf(instance, pid) {
			living = append(living, found)
		} else {
			children[stat[statParent]] = append(children[stat[statParent]], found)
		}
	}
	for i := 0; i < len(living); i++ {
		doomed[living[i]] = true
		living = append(living, children[strconv.Itoa(living[i].pid)]...)
	}
	return living, nil
}

func isWorkloadOf(instance os.FileInfo, pid int) bool {
	// Another user's process cannot be read, and is not the instance's.
	environment, _ := os.ReadFile(procPath(pid, "environ"))
	for variable := range strings.SplitSeq(string(environment), "\x00") {
		if dir, ok := strings.CutPrefix(variable, charmVariable+"="); ok && filepath.IsAbs(dir) {
			// Join drops the last three names without looking, since the unit's folder may have gone.
			theirs, err := os.Stat(filepath.Join(dir, "../../.."))
			return err == nil && os.SameFile(instance, theirs)
		}
	}
	return false
}

// kill signals the process, unless its pid has gone to another. The next reading tells whether it worked.
func (p process) kill() {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if alive, _ := p.alive(); alive {
		_ = handle.Kill()
	}
}
