package minihost

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	realShell = "/bin/sh"
	home      = "/home/ubuntu"
	// rootVariable tells the stand-ins which node they are on. Being inherited,
	// it also marks the node's processes, however they detach themselves.
	rootVariable = "MAASSIM_ROOT"
	// charmVariable marks a hook and what it starts, which do not inherit the agent's environment.
	charmVariable = "JUJU_CHARM_DIR"
)

// command prepares a program to run on the node.
func (h *host) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = h.file(home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{
		rootVariable + "=" + h.root, "HOME=" + cmd.Dir, "USER=ubuntu",
		"PATH=" + h.standIns + ":" + h.file("/usr/local/bin") + ":" + os.Getenv("PATH"),
	}
	for _, name := range []string{"TMPDIR", "GORACE", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// start runs cmd unless the node is stopping. The caller must wait for it.
func (h *host) start(cmd *exec.Cmd) error {
	h.sessionsMu.Lock()
	defer h.sessionsMu.Unlock()
	if h.ctx.Err() != nil || h.off.Load() {
		return errors.New("the node is powering off")
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	h.sessions = append(h.sessions, cmd.Process.Pid)
	return nil
}

// killAll cuts the node's power, and returns once its processes are dead.
func (h *host) killAll(ctx context.Context) error {
	h.sessionsMu.Lock()
	defer h.sessionsMu.Unlock()
	// A process stays on the list when its parent's death orphans it.
	doomed := map[processID]bool{}
	if agent, ok := h.agentInPIDFile(); ok {
		doomed[agent.processID] = true
	} else if len(h.sessions) == 0 {
		return nil
	}
	// One empty reading can miss the child of a process that forked and exited.
	for empty := 0; empty < 2; {
		living, err := h.findProcesses(doomed)
		if err != nil {
			return err
		}
		if len(living) == 0 {
			empty++
			continue
		}
		empty = 0
		for _, pid := range living {
			_ = syscall.Kill(pid, syscall.SIGKILL) // The next pass tells whether it worked.
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("processes %v would not die", living)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// findProcesses adds the node's processes to doomed, and lists the living ones.
func (h *host) findProcesses(doomed map[processID]bool) ([]int, error) {
	all, err := h.table.read()
	if err != nil {
		return nil, err
	}
	for _, p := range all {
		// A session id alone proves nothing, since it may have been used again.
		if p.nodeRoot == h.root || h.holdsCharm(p.charmDir) || p.noEnvironment && slices.Contains(h.sessions, p.session) {
			doomed[p.processID] = true
		}
	}
	var living []int
	for _, p := range all {
		ancestor, found := p, true
		for depth := 0; found && !doomed[ancestor.processID] && depth < len(all); depth++ {
			ancestor, found = all[ancestor.parent]
		}
		if doomed[ancestor.processID] {
			doomed[p.processID] = true
			living = append(living, p.pid)
		}
	}
	return living, nil
}

// holdsCharm reports whether a folder is that of one of the node's units: DATA/units/UNIT/charm.
// An agent that someone else started may know the data folder by another name.
func (h *host) holdsCharm(dir string) bool {
	if !filepath.IsAbs(dir) {
		return false
	}
	theirs, err := os.Stat(filepath.Join(dir, "../../.."))
	if err != nil {
		// An agent that uninstalled itself has deleted the folder.
		return strings.HasPrefix(dir, h.data+"/")
	}
	ours, err := os.Stat(h.data)
	return err == nil && os.SameFile(theirs, ours)
}

// agentInPIDFile finds an agent that someone else may have started. The file
// can be stale, so the process must name the node's folder in an argument.
func (h *host) agentInPIDFile() (process, bool) {
	text, _ := os.ReadFile(filepath.Join(h.data, "musterd.pid"))
	p, alive := readProcess(strings.TrimSpace(string(text)))
	data, err := os.Stat(h.data)
	if !alive || err != nil {
		return process{}, false
	}
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid))
	args := strings.Split(strings.ReplaceAll(string(commandLine), "--data-dir=", "--data-dir\x00"), "\x00")
	flag := slices.Index(args, "--data-dir")
	if flag < 0 || flag+1 == len(args) {
		return process{}, false
	}
	dir := args[flag+1]
	if !filepath.IsAbs(dir) {
		dir = fmt.Sprintf("/proc/%d/cwd/%s", p.pid, dir)
	}
	named, err := os.Stat(dir)
	return p, err == nil && os.SameFile(named, data)
}
