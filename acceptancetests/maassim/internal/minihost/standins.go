package minihost

import (
	"bufio"
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

//go:embed standins
var standInScripts embed.FS

func standInDir(dir string) string { return filepath.Join(dir, "bin") }

// installStandIns writes the commands that all nodes share.
func installStandIns(dir string) error {
	scripts := map[string]string{
		"sh": "shell", "bash": "shell", "sudo": "sudo", "chown": "chown", "snap": "snap", "hostname": "hostname",
		"systemctl": "call", "cloud-init": "call", "maassim-rewrite": "call", "maassim-curl": "call",
	}
	if _, err := exec.LookPath("curl"); err != nil {
		scripts["curl"] = "call"
	}
	for command, name := range scripts {
		script, err := standInScripts.ReadFile("standins/" + name)
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, command), script, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// invocation is a run of the "call" script, which hands the simulator a folder
// holding its arguments and input, and waits on a named pipe for its status.
type invocation struct {
	folder, workDir string
	args            []string
}

// path resolves a file argument, where "-" is standard input.
func (in invocation) path(arg string) string {
	switch {
	case arg == "-":
		return filepath.Join(in.folder, "stdin")
	case filepath.IsAbs(arg):
		return arg
	default:
		return filepath.Join(in.workDir, arg)
	}
}

// exitError is a stand-in's failure with a status other than 1.
type exitError struct {
	status int
	error
}

func (h *host) serveStandIns() error {
	calls := h.file("/calls")
	if err := os.Mkdir(calls, 0o700); err != nil {
		return err
	}
	pipe := filepath.Join(calls, "requests")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		return err
	}
	// Opening it for writing too keeps it from ending between callers.
	requests, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	context.AfterFunc(h.ctx, func() { _ = requests.Close() })
	h.workers.Go(func() {
		for lines := bufio.NewScanner(requests); lines.Scan(); {
			folder := filepath.Join(calls, lines.Text())
			h.workers.Go(func() { h.answer(folder) })
		}
	})
	return nil
}

func (h *host) answer(folder string) {
	var stdout bytes.Buffer
	status, complaint := 0, ""
	if err := h.invoke(folder, &stdout); err != nil {
		status, complaint = 1, err.Error()+"\n"
		if exit, ok := errors.AsType[exitError](err); ok {
			status = exit.status
		}
	}
	if errors.Join(
		os.WriteFile(filepath.Join(folder, "stdout"), stdout.Bytes(), 0o600),
		os.WriteFile(filepath.Join(folder, "stderr"), []byte(complaint), 0o600),
	) != nil {
		status = 1
	}
	// This fails only if the caller has been killed.
	if pipe, err := os.OpenFile(filepath.Join(folder, "status"), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = fmt.Fprintln(pipe, status)
		_ = pipe.Close()
	}
}

func (h *host) invoke(folder string, stdout io.Writer) error {
	text, err := os.ReadFile(filepath.Join(folder, "args"))
	fields := strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
	if err != nil || len(fields) < 2 {
		return errors.Join(errors.New("unreadable call"), err)
	}
	name, in := fields[1], invocation{folder: folder, workDir: fields[0], args: fields[2:]}
	switch name {
	case "systemctl":
		err = h.systemctl(in.args, stdout)
	case "cloud-init":
		err = h.cloudInitStatus(in.args, stdout)
	case "curl", "maassim-curl":
		err = curl(h.ctx, in, stdout)
	default:
		var script []byte
		if script, err = os.ReadFile(in.path(strings.TrimPrefix(strings.Join(in.args, ""), "@"))); err == nil {
			_, err = io.WriteString(stdout, h.rewrite(string(script)))
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
