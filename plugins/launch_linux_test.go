package plugins_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "muster-provider-script")
	check(t, os.WriteFile(path, []byte(body), 0o700))
	return path
}

func wrapper(t *testing.T, before string) string {
	t.Helper()
	return script(t, fmt.Sprintf("#!/bin/sh\n%s '%s'\n", before, selfAs(t, "muster-provider-puppet")))
}

func inState(pid int, state string) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Contains(string(stat), ") "+state+" ")
}

func ended(pid int) bool {
	return syscall.Kill(pid, 0) != nil || inState(pid, "Z")
}

func freeze(t *testing.T, pid int) {
	t.Helper()
	check(t, syscall.Kill(pid, syscall.SIGSTOP))
	await(t, "the plugin is frozen", func() bool { return inState(pid, "T") })
}

func TestUnfitFilesAreRefusedByName(t *testing.T) {
	unrunnable := script(t, "#!/bin/sh\n")
	check(t, os.Chmod(unrunnable, 0o600))
	for want, path := range map[string]string{
		"plugin API version 7, and this muster speaks version 1": script(t, "#!/bin/sh\necho '1|7|unix|/none|grpc|'\nexec sleep 600\n"),
		`not a muster plugin: it printed "hello"`:                script(t, "#!/bin/sh\necho hello\n"),
		"exec format error": script(t, "not a program"),
		"permission denied": unrunnable,
		"no such file":      filepath.Join(t.TempDir(), "missing"),
	} {
		_, err := plugins.Launch(t.Context(), plugins.LaunchConfig{Path: path})
		expectError(t, err, plugins.Invalid, want)
		expectError(t, err, plugins.Invalid, path)
	}
}

func TestAnEarlyExitIsExplained(t *testing.T) {
	_, err := plugins.Launch(t.Context(), plugins.LaunchConfig{Path: script(t, "#!/bin/sh\necho no licence >&2\nexit 3\n")})
	expectError(t, err, plugins.Transient, `exit status 3, after printing "no licence"`)
}

func TestTheChecksumIsCheckedAtEveryLaunch(t *testing.T) {
	path := wrapper(t, "exec")
	content, err := os.ReadFile(path)
	check(t, err)
	config := plugins.LaunchConfig{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
	launch(t, config).Close()
	launch(t, config).Close()

	content = append(content, '\n')
	check(t, os.WriteFile(path, content, 0o700))
	_, err = plugins.Launch(t.Context(), config)
	expectError(t, err, plugins.Invalid, fmt.Sprintf("%s: its SHA-256 checksum is %x, not %s", path, sha256.Sum256(content), config.SHA256))
}

func TestALaunchEndsWithItsContext(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	path := script(t, fmt.Sprintf("#!/bin/sh\necho $$ >'%s'\nexec sleep 600\n", pidFile))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: path})
		failed <- err
	}()
	var pid int
	await(t, "the program runs", func() bool {
		text, _ := os.ReadFile(pidFile)
		_, err := fmt.Sscanln(string(text), &pid)
		return err == nil
	})
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) || !ended(pid) {
		t.Errorf("got %v, and the program ended: %t; want it cancelled and ended", err, ended(pid))
	}
}

func TestALaunchWaitsOutAWriter(t *testing.T) {
	path := wrapper(t, "exec")
	writer, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: path}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v; want the launch to wait while the file is busy", err)
	}
	time.AfterFunc(50*time.Millisecond, func() { _ = writer.Close() })
	launch(t, plugins.LaunchConfig{Path: path})
}

func TestAFrozenPluginCanBeClosed(t *testing.T) {
	client := launchPuppet(t)
	freeze(t, client.Pid())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.List(ctx, "wait"); !errors.Is(err, context.DeadlineExceeded) || plugins.KindOf(err) != plugins.Transient {
		t.Errorf("got %v; want a transient error for the deadline", err)
	}
	client.Close()
	if !ended(client.Pid()) {
		t.Error("the plugin is still there")
	}
}

func TestAChildHoldingTheOutputDelaysNothing(t *testing.T) {
	client := launchPuppet(t)
	reply, err := client.List(t.Context(), "spawn")
	check(t, err)
	child, err := strconv.Atoi(reply[0].Message)
	check(t, err)
	defer func() { check(t, syscall.Kill(child, syscall.SIGKILL)) }()

	check(t, syscall.Kill(client.Pid(), syscall.SIGKILL))
	<-client.Exited()
	_, err = client.List(t.Context(), "")
	expectError(t, err, plugins.Transient, "muster-provider-puppet ended: signal: killed")
	client.Close()
	if ended(child) {
		t.Error("the plugin's child ended with it")
	}
}

func TestAPluginDiesWithItsHost(t *testing.T) {
	for name, start := range map[string]func(t *testing.T) int{
		"even when frozen": func(t *testing.T) int {
			pid, killHost := startHost(t, selfAs(t, "muster-provider-puppet"))
			freeze(t, pid)
			killHost()
			return pid
		},
		"even behind a wrapper": func(t *testing.T) int {
			pidFile := filepath.Join(t.TempDir(), "pid")
			_, killHost := startHost(t, script(t, fmt.Sprintf("#!/bin/sh\nsh -c 'echo $$ >\"$0\"; exec \"$1\"' '%s' '%s'\nexit\n",
				pidFile, selfAs(t, "muster-provider-puppet"))))
			killHost()
			text, err := os.ReadFile(pidFile)
			check(t, err)
			pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
			check(t, err)
			return pid
		},
	} {
		t.Run(name, func(t *testing.T) {
			pid := start(t)
			await(t, "the plugin has ended", func() bool { return ended(pid) })
		})
	}
}

// startHost launches a plugin from another process. Killing that one also checks
// that it leaves no file behind.
func startHost(t *testing.T, plugin string) (pid int, kill func()) {
	t.Helper()
	// Not t.TempDir, which could be too long to be used for sockets.
	tmp, err := os.MkdirTemp("/tmp", "host")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(tmp)) })
	host := exec.CommandContext(t.Context(), selfAs(t, "host"), plugin)
	host.Env, host.Stderr = append(os.Environ(), "TMPDIR="+tmp), os.Stderr
	stdout, err := host.StdoutPipe()
	check(t, err)
	check(t, host.Start())
	_, err = fmt.Fscanln(stdout, &pid)
	check(t, err)
	return pid, func() {
		check(t, host.Process.Kill())
		_ = host.Wait()
		if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
			t.Errorf("the host left %v, %v", left, err)
		}
	}
}

func TestAnyTemporaryFolderWillDo(t *testing.T) {
	path, long := selfAs(t, "muster-provider-puppet"), filepath.Join(t.TempDir(), strings.Repeat("x", 120))
	check(t, os.Mkdir(long, 0o700))
	for _, dir := range []string{long, "/no/such/folder"} {
		t.Setenv("TMPDIR", dir)
		launch(t, plugins.LaunchConfig{Path: path})
	}
}

func TestInterruptsAreIgnored(t *testing.T) {
	client := launchPuppet(t)
	if group, err := syscall.Getpgid(client.Pid()); err != nil || group == syscall.Getpgrp() {
		t.Errorf("the plugin's process group is %d, %v; want it apart from the terminal's", group, err)
	}
	check(t, syscall.Kill(client.Pid(), syscall.SIGINT))
	await(t, "the signal is delivered", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", client.Pid()))
		check(t, err)
		return strings.Contains(string(status), "ShdPnd:\t0000000000000000")
	})
	_, err := client.List(t.Context(), "")
	check(t, err)
}

func TestAPluginSeesLittleOfTheEnvironment(t *testing.T) {
	t.Setenv("SOME_TOKEN", "secret")
	t.Setenv("https_proxy", "http://127.0.0.1:3128")
	reply, err := launchPuppet(t).List(t.Context(), "environ")
	check(t, err)
	if env := reply[0].Message; !strings.Contains(env, "https_proxy=http://127.0.0.1:3128") ||
		strings.Contains(env, "SOME_TOKEN") || strings.Contains(env, "PLUGIN_") {
		t.Errorf("the environment is\n%s\nwant the proxy, and neither the token nor the handshake", env)
	}
}

func TestOutputIsLogged(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() { check(t, log.Close()) })
	client := launch(t, plugins.LaunchConfig{Path: selfAs(t, "muster-provider-puppet"), Logger: slog.New(slog.NewTextHandler(log, nil))})
	_, err = client.List(t.Context(), "print")
	check(t, err)
	for _, want := range []string{"to stdout", "to stderr", "to the log", "plugin=muster-provider-puppet"} {
		await(t, "the log has "+want, func() bool {
			logged, err := os.ReadFile(log.Name())
			return err == nil && strings.Contains(string(logged), want)
		})
	}
}

func TestAPluginIsListedUnderItsName(t *testing.T) {
	client, err := plugins.Launch(t.Context(), plugins.LaunchConfig{Path: selfAs(t, "0a1b2c3d"), Name: "muster-provider-puppet"})
	check(t, err)
	defer client.Close()
	// The kernel keeps 15 characters of a process's short name.
	for file, want := range map[string]string{"cmdline": "muster-provider-puppet\x00", "comm": "muster-provider\n"} {
		if got, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", client.Pid(), file)); string(got) != want {
			t.Errorf("%s is %q, %v; want %q", file, got, err, want)
		}
	}
}
