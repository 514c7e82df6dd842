package minihost

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	unitDir = "/etc/systemd/system/"
	// stopGrace is how long a service has to obey SIGTERM.
	stopGrace = 30 * time.Second
	// inactive is systemctl's exit status for a unit that is not running.
	inactive = 3
)

// service is a unit that has been started. Nothing restarts one: a killed agent stays
// dead, as after a power cut.
type service struct {
	process *os.Process
	exited  chan struct{}
}

func (s *service) active() bool {
	if s == nil {
		return false
	}
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

func (s *service) stop() {
	if !s.active() {
		return
	}
	_ = s.process.Signal(syscall.SIGTERM) // It may just have exited.
	select {
	case <-s.exited:
	case <-time.After(stopGrace):
		_ = s.process.Kill()
		<-s.exited
	}
}

func (h *host) systemctl(args []string, stdout io.Writer) error {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if len(words) == 0 {
		return errors.New("no command given")
	}
	verb, units := words[0], words[1:]
	if verb == "daemon-reload" || verb == "reset-failed" {
		return nil
	}
	if len(units) == 0 {
		return fmt.Errorf("%s needs a unit", verb)
	}
	if slices.Contains(args, "--quiet") || slices.Contains(args, "-q") {
		stdout = io.Discard
	}
	h.servicesMu.Lock()
	defer h.servicesMu.Unlock()
	for _, unit := range units {
		name := strings.TrimSuffix(filepath.Base(unit), ".service")
		if err := h.controlUnit(verb, name, slices.Contains(args, "--now"), stdout); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) controlUnit(verb, name string, now bool, stdout io.Writer) error {
	running := h.services[name]
	if verb == "is-active" || verb == "status" {
		if !running.active() {
			return exitError{inactive, errors.New("inactive")}
		}
		_, err := fmt.Fprintln(stdout, "active")
		return err
	}
	text, err := os.ReadFile(h.file(unitDir + name + ".service"))
	if errors.Is(err, fs.ErrNotExist) && (verb != "stop" || !running.active()) {
		return fmt.Errorf("unit %s.service not found", name)
	}
	link := h.file(unitDir + "multi-user.target.wants/" + name + ".service")
	switch verb {
	case "enable":
		if err := writeFile(link, nil, 0o644); err != nil || !now {
			return err
		}
	case "disable":
		if now {
			running.stop()
		}
		return os.RemoveAll(link)
	case "stop":
		running.stop()
		return nil
	case "restart":
		running.stop()
	case "start":
	default:
		return fmt.Errorf("%s is not simulated", verb)
	}
	if running.active() {
		return nil
	}
	u, err := parseUnit(h.rewrite(string(text)))
	if err != nil {
		return fmt.Errorf("%s.service: %w", name, err)
	}
	return h.startService(name, u)
}

func (h *host) startService(name string, u unit) error {
	log, err := appendTo(filepath.Join(h.data, name+".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := h.command(u.execStart[0], u.execStart[1:]...)
	cmd.Env = append(cmd.Env, u.environment...)
	cmd.Dir = cmp.Or(u.workingDirectory, h.root)
	cmd.Stdout, cmd.Stderr = log, log
	if err := h.start(cmd); err != nil {
		return err
	}
	s := &service{process: cmd.Process, exited: make(chan struct{})}
	h.workers.Go(func() {
		defer close(s.exited)
		_ = cmd.Wait() // Its log says why it ended.
		if len(u.execStopPost) > 0 {
			if after := h.command(u.execStopPost[0], u.execStopPost[1:]...); h.start(after) == nil {
				_ = after.Wait() // As under systemd, the service has stopped all the same.
			}
		}
	})
	h.services[name] = s
	return nil
}
