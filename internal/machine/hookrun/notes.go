package hookrun

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
)

// A process that has been killed is looked for this often, for this long. It can outlast that inside a system call.
const deathPoll, deathTimeout = 5 * time.Millisecond, 30 * time.Second

// notes records which process is a running hook, for the next agent if this one is killed.
//
// A note is a file whose content does not matter. It is named for the process's id, its start time and
// the boot, which no other process shares. It need not survive a crash of the machine, since the hook would not.
type notes struct {
	dir, bootID string
	clock       clock.Clock
}

func openNotes(dir string, clk clock.Clock) (notes, error) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return notes{}, err
	}
	return notes{dir: dir, bootID: string(bytes.TrimSpace(bootID)), clock: clk}, os.MkdirAll(dir, 0o700)
}

// nameOf returns the name of a living process's note.
func (n notes) nameOf(pid int) (name string, alive bool) {
	process, alive := inspect(pid)
	return fmt.Sprintf("%d_%s_%s", pid, process.started, n.bootID), alive
}

// add notes a process, and returns the function that removes the note.
// The note is a link to a file that exists, which spares the disk a new one for each hook.
func (n notes) add(pid int, existing string) (remove func(), err error) {
	name, _ := n.nameOf(pid)
	path := filepath.Join(n.dir, name)
	// A note that stays behind matches no process.
	return func() { _ = os.Remove(path) }, os.Link(existing, path)
}

// endAll kills each noted hook that is still running. What a hook that has exited left behind is not touched.
func (n notes) endAll() error {
	entries, err := os.ReadDir(n.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		number, _, _ := strings.Cut(entry.Name(), "_")
		pid, _ := strconv.Atoi(number)
		if name, alive := n.nameOf(pid); alive && name == entry.Name() && pid > 1 {
			if err := killGroup(pid); err != nil {
				return err
			}
			if err := n.awaitDeath(pid); err != nil {
				return err
			}
		}
		if err := os.Remove(filepath.Join(n.dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func killGroup(group int) error {
	if err := syscall.Kill(-group, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
		return errors.Annotatef(err, "killing process group %d", group)
	}
	return nil
}

// awaitDeath waits until a group that has been killed holds nothing, such as a package manager's lock.
func (n notes) awaitDeath(group int) error {
	for deadline := n.clock.Now().Add(deathTimeout); ; <-n.clock.After(deathPoll) {
		pid, err := livingMember(group)
		if err != nil || pid == 0 {
			return err
		}
		if n.clock.Now().After(deadline) {
			return errors.Errorf("process %d of a hook was killed, and is still running after %s; it may be waiting for a disk", pid, deathTimeout)
		}
	}
}

// livingMember returns the id of a process in the group, or 0 if there is none.
func livingMember(group int) (int, error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if process, alive := inspect(pid); alive && process.group == strconv.Itoa(group) {
				return pid, nil
			}
		}
	}
	return 0, err
}

// processStat has fields of /proc/PID/stat, as they are written there.
type processStat struct{ group, started string }

// inspect describes a process. One that has exited is not alive, even if its parent has yet to wait for it.
func inspect(pid int) (process processStat, alive bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// These count from the end of the program's name, which can hold any character.
	const state, group, started = 0, 2, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= started {
		return processStat{}, false
	}
	return processStat{group: fields[group], started: fields[started]}, fields[state] != "Z" && fields[state] != "X"
}
