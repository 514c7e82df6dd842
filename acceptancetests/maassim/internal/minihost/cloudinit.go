package minihost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// cloudInit returns once SSH is up, and leaves runcmd running. As on a real
// node, bad user data is logged and does not fail the deployment.
func (h *host) cloudInit(ctx context.Context) error {
	log, err := appendTo(h.file("/var/log/cloud-init-output.log"))
	if err != nil {
		return err
	}
	note := func(err error) {
		if err != nil {
			h.initErr = errors.Join(h.initErr, err)
			_, _ = fmt.Fprintln(log, "cloud-init:", err)
		}
	}
	reachable := make(chan error, 1)
	h.workers.Go(func() {
		defer close(h.initialised)
		defer func() { _ = log.Close() }()
		config, err := parseUserData(h.deployment.UserData)
		note(err)
		note(h.runCommands("bootcmd", config.BootCmd, log))
		for _, entry := range config.WriteFiles {
			note(h.writeEntry(entry))
		}
		reachable <- h.startSSH(config)
		note(h.runCommands("runcmd", config.RunCmd, log))
		note(writeFile(h.file("/var/lib/cloud/instance/boot-finished"), nil, 0o644))
	})
	select {
	case err := <-reachable:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *host) writeEntry(entry fileEntry) error {
	content, mode, err := entry.decode()
	if err != nil {
		return fmt.Errorf("writing %s: %w", entry.Path, err)
	}
	if bytes.HasPrefix(content, []byte("#!")) || strings.HasSuffix(entry.Path, ".sh") || within(entry.Path, "/etc/systemd") {
		content = []byte(h.rewrite(string(content)))
	}
	path := h.file(entry.Path)
	if existing, err := os.ReadFile(path); err == nil && entry.Append {
		content = append(existing, content...)
	}
	return writeFile(path, content, mode)
}

// runCommands joins the commands into one script, as cloud-init does: a failed
// command does not stop the next, and exit does.
func (h *host) runCommands(name string, commands []shellCommand, log *os.File) error {
	if len(commands) == 0 {
		return nil
	}
	var script strings.Builder
	for _, command := range commands {
		script.WriteString(h.rewrite(string(command)) + "\n")
	}
	path := h.file("/var/lib/cloud/instance/scripts/" + name)
	if err := writeFile(path, []byte(script.String()), 0o600); err != nil {
		return err
	}
	cmd := h.command(realShell, path)
	cmd.Stdout, cmd.Stderr = log, log
	err := h.start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// cloudInitStatus stands in for "cloud-init status [--wait]".
func (h *host) cloudInitStatus(args []string, stdout io.Writer) error {
	if len(args) == 0 || args[0] != "status" {
		return errors.New("only status is simulated")
	}
	if len(args) > 1 && args[1] == "--wait" {
		<-h.initialised
	}
	status := "running"
	select {
	case <-h.initialised:
		if h.initErr != nil {
			return h.initErr
		}
		status = "done"
	default:
	}
	_, err := fmt.Fprintln(stdout, "status:", status)
	return err
}
