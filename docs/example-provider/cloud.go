package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-ha/muster/plugins"
)

// This file is the cloud. A real provider has its cloud's API client here.

func (p *provider) path(id plugins.InstanceID, name string) string {
	return filepath.Join(p.root, string(id), name)
}

func (p *provider) load(id plugins.InstanceID) (i plugins.Instance, _ error) {
	data, err := os.ReadFile(p.path(id, "instance.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return i, plugins.Errorf(plugins.NotFound, "there is no instance %s", id)
	}
	return i, errors.Join(err, json.Unmarshal(data, &i))
}

func (p *provider) save(i plugins.Instance) error {
	data, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return write(p.path(i.ID, "instance.json"), data, 0o600)
}

// write replaces a file in one step, since the plugin may be killed at any moment.
func write(path string, data []byte, mode fs.FileMode) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", data, mode)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (p *provider) boot(id plugins.InstanceID, files []plugins.File) (err error) {
	if _, running := p.agent(id); running || len(files) == 0 {
		return nil // A cluster's first machine gets its files later, through Install.
	}
	for _, file := range files {
		if file.Source != "" {
			if file.Content, err = os.ReadFile(file.Source); err != nil {
				return err
			}
		}
		if err := write(p.path(id, file.Name), file.Content, file.Mode); err != nil {
			return err
		}
	}
	agent := exec.Command(p.path(id, plugins.AgentBinary), "--data-dir", p.path(id, ""))
	agent.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It must outlive the plugin.
	if err := agent.Start(); err != nil {
		return err
	}
	go func() { _ = agent.Wait() }()
	return write(p.path(id, "musterd.pid"), []byte(strconv.Itoa(agent.Process.Pid)), 0o600)
}

// agent checks the process's arguments, since a dead agent's pid gets reused.
func (p *provider) agent(id plugins.InstanceID) (pid int, running bool) {
	text, _ := os.ReadFile(p.path(id, "musterd.pid"))
	pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
	args, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	return pid, strings.Contains(string(args), p.path(id, ""))
}
