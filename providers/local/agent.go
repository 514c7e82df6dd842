package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// settleTimeout bounds the wait for a process that is between two programs.
const settleTimeout = 2 * time.Second

// process is one process, as distinct from a later one with the same pid.
type process struct {
	pid     int
	began   string
	booting bool
}

// agent returns the process that the pid file names, if it is this instance's.
// The file outlives a killed agent, whose pid may since have gone to anything.
func (f folder) agent() (agent process, running bool, err error) {
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		text, err := os.ReadFile(f.path(pidFile))
		if err != nil {
			return process{}, false, unlessGone(err)
		}
		if len(text) == 0 && justWritten(f.path(pidFile)) {
			continue // The agent is rewriting it.
		}
		pid, err := strconv.Atoi(string(bytes.TrimSpace(text)))
		if err != nil || pid <= 0 {
			return process{}, false, nil
		}
		began, alive, err := processStart(pid)
		if err != nil || !alive {
			return process{}, false, err
		}
		cmdline, err := readCmdline(pid)
		if err != nil {
			return process{}, false, unlessGone(err)
		}
		// A process shows no arguments in the middle of exec or exit.
		if len(cmdline) > 0 {
			args := strings.Split(string(cmdline), "\x00")
			return process{pid: pid, began: began, booting: slices.Contains(args, bootScript)}, f.isDataDir(pid, args), nil
		}
	}
	return process{}, false, fmt.Errorf("cannot tell what the process in %s is running", f.path(pidFile))
}

func justWritten(path string) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()).Abs() < settleTimeout/2
}

// readCmdline reads once: a second read could see the process's next program.
func readCmdline(pid int) ([]byte, error) {
	file, err := os.Open(procPath(pid, "cmdline"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	cmdline := make([]byte, 16<<10)
	n, err := file.Read(cmdline)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return cmdline[:n], err
}

// isDataDir reports whether a process's arguments make this folder its data folder.
func (f folder) isDataDir(pid int, args []string) bool {
	var dir string
	for i, arg := range args {
		switch flag, value, joined := strings.Cut(arg, "="); {
		case flag != "--data-dir" && flag != "-data-dir":
		case joined:
			dir = value
		case i+1 < len(args):
			dir = args[i+1]
		}
	}
	if dir == "" {
		return false
	}
	if !filepath.IsAbs(dir) {
		// Not Join, which would cancel ".." against the link's own name.
		dir = procPath(pid, "cwd") + "/" + dir
	}
	theirs, err := os.Stat(dir)
	if err != nil {
		return false
	}
	ours, err := os.Stat(string(f))
	return err == nil && os.SameFile(theirs, ours)
}

// killAgent cuts the instance's power, and waits until its agent has gone.
func (f folder) killAgent(ctx context.Context) error {
	agent, running, err := f.agent()
	if err != nil || !running {
		return err
	}
	// The handle stays with one process, so check that it is the one just seen.
	handle, err := os.FindProcess(agent.pid)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if alive, err := agent.alive(); err != nil || !alive {
		return err
	}
	// An agent that the cloud booted leads a session, and its children go with
	// it. One powered on by hand may share a group with other programs.
	if stat, err := readStat(agent.pid); err == nil && stat[statSession] == strconv.Itoa(agent.pid) {
		_ = syscall.Kill(-agent.pid, syscall.SIGKILL)
	}
	if err := handle.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("killing process %d: %w", agent.pid, err)
	}
	for {
		if alive, err := agent.alive(); err != nil || !alive {
			return err
		}
		if err := pause(ctx); err != nil {
			return fmt.Errorf("waiting for process %d to end: %w", agent.pid, err)
		}
	}
}

func (p process) alive() (bool, error) {
	began, alive, err := processStart(p.pid)
	return alive && began == p.began, err
}

// Fields of /proc/PID/stat, counted from the one after the program's name.
const (
	statState     = 0
	statParent    = 1
	statSession   = 3
	statFlags     = 6
	statThreads   = 17
	statStartTime = 19

	kernelThreadFlag = 0x00200000
)

// processStart says when a process began, and whether it is a program that can still run.
func processStart(pid int) (began string, alive bool, err error) {
	stat, err := readStat(pid)
	if err != nil {
		return "", false, unlessGone(err)
	}
	return stat[statStartTime], canRun(stat), nil
}

func canRun(stat []string) bool {
	flags, _ := strconv.ParseUint(stat[statFlags], 10, 64)
	threads, _ := strconv.Atoi(stat[statThreads])
	// A process shows as a zombie as soon as its first thread has ended.
	ended := (stat[statState] == "Z" || stat[statState] == "X") && threads <= 1
	return !ended && flags&kernelThreadFlag == 0
}

func readStat(pid int) ([]string, error) {
	path := procPath(pid, "stat")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	stat := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(stat) <= statStartTime {
		return nil, fmt.Errorf("%s is too short", path)
	}
	return stat, nil
}

func procPath(pid int, name string) string {
	return fmt.Sprintf("/proc/%d/%s", pid, name)
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return nil
	}
	return err
}
