package local_test

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

const idleAgent = "#!/bin/sh\necho \"up with $*\"\nwhile :; do sleep 1; done\n"

var agentFiles = []plugins.File{{Name: plugins.AgentBinary, Mode: 0o700, Content: []byte(idleAgent)}}

type cloud struct {
	*plugins.Client
	t      *testing.T
	root   string
	claims int
}

func newCloud(t *testing.T) *cloud {
	c := &cloud{t: t, root: filepath.Join(t.TempDir(), "local")}
	path := pluginPath(t)
	c.launch(path)
	t.Cleanup(func() {
		defer c.Close()
		instances, err := c.List(context.Background(), "cluster")
		check(t, err)
		for _, instance := range instances {
			c.release(instance)
		}
	})
	return c
}

func (c *cloud) launch(path string) {
	client, err := plugins.Launch(c.t.Context(), plugins.LaunchConfig{Path: path})
	check(c.t, err)
	c.Client = client
	_, err = c.Configure(c.t.Context(), plugins.Cloud{Endpoint: c.root})
	check(c.t, err)
}

func (c *cloud) restart() {
	c.Close()
	c.launch(pluginPath(c.t))
}

func (c *cloud) request(spec plugins.Spec) plugins.AcquireRequest {
	c.claims++
	return plugins.AcquireRequest{Mark: plugins.Mark{Cluster: "cluster", Claim: plugins.Claim(fmt.Sprintf("%032x", c.claims))}, Spec: spec}
}

func (c *cloud) acquire() plugins.Instance {
	c.t.Helper()
	instance, err := c.Acquire(c.t.Context(), c.request(plugins.Spec{}))
	check(c.t, err)
	return instance
}

func (c *cloud) start(i plugins.Instance, delay string, files []plugins.File) error {
	return c.Start(c.t.Context(), plugins.StartRequest{Instance: i.ID, Mark: i.Mark, Spec: withDelay(delay), Files: files})
}

func withDelay(delay string) plugins.Spec {
	return plugins.Spec{Settings: map[string]string{"boot-delay": delay}}
}

func (c *cloud) running() plugins.Instance {
	c.t.Helper()
	instance := c.acquire()
	check(c.t, c.start(instance, "0s", agentFiles))
	c.awaitState(instance, plugins.StateRunning)
	return instance
}

func (c *cloud) release(i plugins.Instance) {
	c.t.Helper()
	if progress, err := c.Release(context.Background(), i.ID, i.Mark); err != nil || !progress.Done {
		c.t.Fatalf("release: %+v, %v", progress, err)
	}
	if _, err := os.Stat(c.path(i, "")); !os.IsNotExist(err) {
		c.t.Fatalf("the folder of %s is still there", i.ID)
	}
}

func (c *cloud) look(i plugins.Instance) plugins.Instance {
	c.t.Helper()
	instances, err := c.List(c.t.Context(), "cluster")
	check(c.t, err)
	for _, instance := range instances {
		if instance.ID == i.ID {
			return instance
		}
	}
	c.t.Fatalf("%s is not among %+v", i.ID, instances)
	return plugins.Instance{}
}

func (c *cloud) awaitState(i plugins.Instance, want plugins.State) {
	c.t.Helper()
	await(c.t, "the instance is "+string(want), func() bool { return c.look(i).State == want })
}

func (c *cloud) path(i plugins.Instance, name string) string {
	return filepath.Join(c.root, string(i.ID), name)
}

func (c *cloud) read(i plugins.Instance, name string) string {
	c.t.Helper()
	data, err := os.ReadFile(c.path(i, name))
	check(c.t, err)
	return string(data)
}

func (c *cloud) write(i plugins.Instance, name, text string) {
	c.t.Helper()
	check(c.t, os.WriteFile(c.path(i, name), []byte(text), 0o600))
}

func (c *cloud) pid(i plugins.Instance) int {
	c.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(c.read(i, "musterd.pid")))
	check(c.t, err)
	return pid
}

func (c *cloud) cutPower(i plugins.Instance) {
	c.t.Helper()
	check(c.t, syscall.Kill(c.pid(i), syscall.SIGKILL))
	c.awaitState(i, plugins.StateStopped)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ") && !strings.Contains(string(stat), ") X ")
}

// runByHand starts an agent as a person would, from the given folder.
func runByHand(t *testing.T, dir string, args ...string) (pid int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/bin/sh", append([]string{"-c", "read line", "musterd"}, args...)...)
	cmd.Dir = dir
	_, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process.Pid
}

func expectInvalid(t *testing.T, err error, text string) {
	t.Helper()
	if plugins.KindOf(err) != plugins.Invalid || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, of kind %q; want it invalid, with %q", err, plugins.KindOf(err), text)
	}
}

func TestTheAgentRunsApartFromThePlugin(t *testing.T) {
	c := newCloud(t)
	i := c.running()
	await(t, "the agent has logged", func() bool { return c.read(i, "musterd.log") == "up with --data-dir "+c.path(i, "")+"\n" })
	pid := c.pid(i)
	c.restart()
	if state := c.look(i).State; state != plugins.StateRunning {
		t.Errorf("the instance is %s after the plugin died", state)
	}
	if env, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); err != nil || strings.Contains(string(env), "PLUGIN_") {
		t.Errorf("the agent's environment is %q, %v", env, err)
	}
	if info, err := os.Stat(c.path(i, "")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v; want it private", info, err)
	}
	c.release(i)
	if alive(pid) {
		t.Error("the agent outlived its release")
	}
}

func TestAKilledAgentStaysStopped(t *testing.T) {
	c := newCloud(t)
	i := c.running()
	pid := c.pid(i)
	c.cutPower(i)
	await(t, "the agent is reaped", func() bool { return syscall.Kill(pid, 0) != nil })
	check(t, c.start(i, "0s", agentFiles))
	check(t, c.Install(t.Context(), plugins.InstallRequest{Instance: i.ID, Mark: i.Mark, Files: agentFiles}))
	if state := c.look(i).State; state != plugins.StateStopped || c.pid(i) != pid {
		t.Errorf("the instance is %s, with pid %d; want it stopped, with %d", state, c.pid(i), pid)
	}
}

func TestAnAgentPoweredOnByHandIsRecognised(t *testing.T) {
	c := newCloud(t)
	for _, flag := range []string{"--data-dir ../local/%s", "--data-dir=%s/"} {
		i := c.running()
		c.cutPower(i)
		pid := runByHand(t, c.root, strings.Fields(fmt.Sprintf(flag, i.ID))...)
		c.write(i, "musterd.pid", strconv.Itoa(pid))
		c.awaitState(i, plugins.StateRunning)
		c.release(i)
		if alive(pid) {
			t.Errorf("the agent run with %s outlived its release", flag)
		}
	}
}

func TestAReusedPidIsLeftAlone(t *testing.T) {
	c := newCloud(t)
	for name, pid := range map[string]int{"another agent": c.pid(c.running()), "another program": runByHand(t, c.root)} {
		i := c.running()
		c.cutPower(i)
		c.write(i, "musterd.pid", strconv.Itoa(pid))
		if state := c.look(i).State; state != plugins.StateStopped {
			t.Errorf("%s makes the instance %s", name, state)
		}
		c.release(i)
		if !alive(pid) {
			t.Errorf("%s was killed", name)
		}
	}
}

func TestTheBootDelayOutlastsThePlugin(t *testing.T) {
	c := newCloud(t)
	i := c.acquire()
	check(t, c.start(i, "1.5s", agentFiles))
	c.restart()
	c.awaitState(i, plugins.StateRunning)
}

func TestABootingInstanceCanBeReleased(t *testing.T) {
	c := newCloud(t)
	started, installed := c.acquire(), c.acquire()
	check(t, c.start(started, "1h", agentFiles))

	install := plugins.InstallRequest{Instance: installed.ID, Mark: installed.Mark, Spec: withDelay("1h"), Files: agentFiles}
	if err := c.Install(t.Context(), install); plugins.KindOf(err) != plugins.Transient {
		t.Errorf("Install before Start returned %v; want it transient", err)
	}
	check(t, c.start(installed, "1h", nil))
	check(t, c.Install(t.Context(), install))

	for _, i := range []plugins.Instance{started, installed} {
		if state, log := c.look(i).State, c.read(i, "musterd.log"); state != plugins.StateBooting || log != "" {
			t.Errorf("the instance is %s, and logged %q; want it booting in silence", state, log)
		}
		pid := c.pid(i)
		c.release(i)
		if alive(pid) {
			t.Error("the boot outlived its release")
		}
	}
}

func TestManyInstancesStartAtOnce(t *testing.T) {
	c := newCloud(t)
	// A large copy widens the time in which another start could inherit it.
	source := filepath.Join(t.TempDir(), "agent")
	check(t, os.WriteFile(source, []byte(idleAgent+strings.Repeat("#\n", 1<<20)), 0o600))
	files := []plugins.File{{Name: plugins.AgentBinary, Mode: 0o700, Source: source}}

	var starts sync.WaitGroup
	instances := map[netip.Addr]plugins.Instance{}
	const count = 12
	for range count {
		i := c.acquire()
		instances[i.Interfaces[0].Addresses[0]] = i
	}
	for _, i := range instances {
		for range 2 {
			starts.Go(func() {
				if err := c.start(i, "0s", files); err != nil {
					t.Error(err)
				}
			})
		}
	}
	starts.Wait()
	if len(instances) != count {
		t.Errorf("%d instances have %d addresses", count, len(instances))
	}
	for address, i := range instances {
		await(t, "the agent has logged", func() bool { return c.read(i, "musterd.log") != "" })
		if log := c.read(i, "musterd.log"); strings.Count(log, "up with") != 1 {
			t.Errorf("the log is %q; want one start", log)
		}
		if !netip.MustParsePrefix("127.128.0.0/9").Contains(address) {
			t.Errorf("an instance has address %s", address)
		}
	}
}
