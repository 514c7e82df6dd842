package remote

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

type outcome struct {
	Status, Message string
	Results         struct {
		ReturnCode     *int `json:"return-code"`
		Stdout, Stderr string
		Encoding       string `json:"stdout-encoding"`
		Dropped        int    `json:"stdout-dropped"`
	}
}

func outcomes(t *testing.T, result harness.Result) (byMachine map[string]outcome) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &byMachine); err != nil {
		t.Fatalf("%v\n%s", err, result)
	}
	return byMachine
}

func awaitFiles(t *testing.T, dir string, names ...string) {
	t.Helper()
	harness.Eventually(t, "the command to begin", func() error {
		for _, name := range names {
			if !strings.HasSuffix(read(filepath.Join(dir, name)), "\n") {
				return fmt.Errorf("it has not on %s", name)
			}
		}
		return nil
	})
}

// leaveChild is a command whose child writes its pid in a folder, and stays.
func leaveChild(dir string) string {
	return fmt.Sprintf(`echo begun; sleep 600 & echo $! > %s/$MUSTER_MACHINE_ID; wait`, dir)
}

func awaitDeath(t *testing.T, pidFile string) {
	t.Helper()
	pid := strings.TrimSpace(string(must(os.ReadFile(pidFile))))
	harness.Eventually(t, "the command's child to be killed", func() error {
		if strings.HasPrefix(read("/proc/"+pid+"/cmdline"), "sleep") {
			return fmt.Errorf("process %s is running", pid)
		}
		return nil
	})
}

// knowOnly sends the client's next call to one controller, which tells it of the others.
func knowOnly(t *testing.T, c *harness.Cluster, id string) {
	t.Helper()
	host := c.Status(t).Machines[id].Addresses[0]
	path := filepath.Join(c.Data, "controllers", c.Name, "controller.json")
	addresses := regexp.MustCompile(`(?s)("api-addresses": ?\[).*?("` + regexp.QuoteMeta(host) + `:\d+").*?]`)
	if !addresses.MatchString(read(path)) {
		t.Fatalf("%s lacks the address %s", path, host)
	}
	write(t, path, addresses.ReplaceAllString(read(path), "$1$2]"))
}

func TestErrands(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "fleet")
	c.MustRun(t, "enable-ha")
	c.MustRun(t, "add-machine", "-n", "2", "--wait")
	c.WaitForControllers(t, "0", "1", "2")

	step(t, "every controller reaches every machine", func(t *testing.T) {
		for _, address := range must(c.Dial(t).Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})).GetApiAddresses() {
			stream := must(c.Dial(t, address).Remote().Exec(harness.Context(t), &musterv1.ExecRequest{
				Model: "controller", All: true, Command: &musterv1.ShellCommand{Script: `printf %s "$MUSTER_MACHINE_ID"`},
			}))
			answered := 0
			for stream.Receive() {
				if result := stream.Msg().GetResult(); result != nil {
					answered++
					equal(t, string(result.GetStdout().GetData()), stream.Msg().GetMachine())
				}
			}
			equal(t, stream.Err(), nil)
			equal(t, answered, 5)
		}
	})
	step(t, "each machine has its own output and exit code", func(t *testing.T) {
		const script = `echo out; echo err >&2; exit $((MUSTER_MACHINE_ID == 3 ? 7 : 0))`
		plain := c.MustFail(t, "exec", "--all", script)
		equal(t, strings.Count(plain.Stdout, ": out\n"), 5)
		says(t, plain.Stderr, "4: err\n", "machine 3: failed: exit code 7", "did not succeed on 1 of 5 machines: 3\n")
		got := outcomes(t, c.MustFail(t, "exec", "--machine", "3,4,3", "--format", "json", script))
		equal(t, fmt.Sprint(len(got), got["3"].Status, *got["3"].Results.ReturnCode, got["4"].Status, *got["4"].Results.ReturnCode), "2failed7completed0")
		equal(t, got["3"].Results.Stdout+got["3"].Results.Stderr, "out\nerr\n")
	})
	step(t, "several arguments stay words", func(t *testing.T) {
		equal(t, c.MustRun(t, "exec", "--machine", "3", "--", "printf", "[%s]", "a b", "$HOME", "it's;", "").Output(), "[a b][$HOME][it's;][]")
		equal(t, c.MustRun(t, "exec", "--machine", "3", "umask").Stdout, "0022\n")
	})
	step(t, "output is bounded and harmless", func(t *testing.T) {
		for _, format := range []string{"plain", "yaml", "json"} {
			shown := c.MustRun(t, "exec", "--machine", "3", "--format", format, `printf 'a\033[2J\r\342\200\256z' | tee /dev/stderr`).Output()
			if strings.ContainsAny(shown, "\x1b\r\u202e") || !strings.Contains(shown, "[2J") {
				t.Errorf("as %s: %q", format, shown)
			}
		}
		binary := outcomes(t, c.MustRun(t, "exec", "--machine", "3", "--format", "json", `printf '\377\0'`))["3"].Results
		equal(t, binary.Encoding+" "+binary.Stdout, "base64 /wA=")
		flood := outcomes(t, c.MustRun(t, "exec", "--machine", "3", "--format", "json", `yes | head -c 3000000 | tee /dev/stderr`))["3"].Results
		equal(t, [3]int{len(flood.Stdout), len(flood.Stderr), flood.Dropped}, [3]int{256 << 10, 256 << 10, 3000000 - 256<<10})
	})
	step(t, "--parallel says how many run at once", func(t *testing.T) {
		dir := t.TempDir()
		c.MustRun(t, "exec", "--parallel", "1", "--all", "--", fmt.Sprintf(`cd %s && mkdir lock && echo $MUSTER_MACHINE_ID >> order && rmdir lock`, dir))
		equal(t, read(filepath.Join(dir, "order")), "0\n1\n2\n3\n4\n")
		// None can finish until all have begun.
		c.MustRun(t, "exec", "--all", fmt.Sprintf(`cd %s; echo >> all; until [ $(wc -l < all) = 5 ]; do sleep 0.02; done`, dir))
	})
	step(t, "bad input runs nothing", func(t *testing.T) {
		touch := "touch " + filepath.Join(c.Home, "ran")
		for want, flags := range map[string][]string{
			"machine 9":        {"--machine", "3,9"},
			"not a machine id": {"--machine", "3,"},
			"no machine given": {},
			"not both":         {"--all", "--machine", "3"},
			"from 1 to 250":    {"--all", "--parallel=0"},
			"more than zero":   {"--all", "--wait", "0s"},
			"up to 24h":        {"--all", "--wait", "25h"},
			"put -- before":    {"--all", "ls", "-l"},
			"before --":        {"--machine", "3", "4"},
			`argument "4"`:     {"--parallel", "2", "--machine", "3", "4"},
			"no such file":     {"--all", "-o", filepath.Join(c.Home, "missing", "results")},
			"is a directory":   {"--all", "-o", c.Home},
		} {
			says(t, c.MustFail(t, append(append([]string{"exec"}, flags...), "--", touch)...).Stderr, want)
		}
		if _, err := os.Stat(filepath.Join(c.Home, "ran")); err == nil {
			t.Error("the command ran")
		}
	})
	step(t, "engine-report shows the workers, and fetches profiles", func(t *testing.T) {
		var report struct {
			State     string
			Manifolds map[string]struct {
				State      string
				Inputs     []string
				StartCount int `json:"start-count"`
			}
		}
		if err := json.Unmarshal([]byte(c.MustRun(t, "engine-report", "3", "--format", "json").Stdout), &report); err != nil {
			t.Fatal(err)
		}
		equal(t, fmt.Sprint(report.State, report.Manifolds["api-caller"], report.Manifolds["replica"].State), "started{started [agent] 1}stopped")
		says(t, c.MustRun(t, "engine-report", c.Leader(t)).Stdout, "manifolds:\n", "  peergrouper:\n", "start-count: 1\n")
		says(t, c.MustRun(t, "engine-report", "3", "--profile", "goroutine").Stdout, "goroutine profile:", "workers/machiner")
		says(t, c.MustFail(t, "engine-report", "3", "--profile", "heap").Stderr, "-o FILE")
		heap := filepath.Join(c.Home, "heap.pprof")
		c.MustRun(t, "engine-report", "3", "--profile", "heap", "-o", heap)
		says(t, string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(read(heap))))))), "inuse_space")
	})
	step(t, "a local machine has no SSH, and its agent leaves keys alone", func(t *testing.T) {
		says(t, c.MustFail(t, "ssh", "3").Stderr, "no SSH server", "muster exec --machine 3")
		says(t, c.MustFail(t, "ssh-tunnel", "3").Stderr, "no SSH server")
		says(t, c.MustRun(t, "engine-report", "3").Stdout, "has no --etc-dir")
	})

	// The steps that follow use up some of the time that it takes to be seen as down.
	fourth := c.Node(t, "4")
	fourth.PowerCut(t)
	step(t, "the deadline kills the process group", func(t *testing.T) {
		dir := t.TempDir()
		got := outcomes(t, c.MustFail(t, "exec", "--machine", "3", "--wait", "3s", "--format", "json", leaveChild(dir)))["3"]
		equal(t, got.Status+": "+got.Message+": "+got.Results.Stdout, "timed-out: killed after 3s: begun\n")
		awaitDeath(t, filepath.Join(dir, "3"))
	})
	step(t, "so does Ctrl-C, and machines that had not begun never do", func(t *testing.T) {
		dir := t.TempDir()
		running := c.Start(t, "exec", "--machine", "1,2,3", "--parallel=2", "--format", "json", leaveChild(dir))
		awaitFiles(t, dir, "1", "2")
		running.Signal(t, os.Interrupt)
		result := running.Wait()
		got := outcomes(t, result)
		equal(t, fmt.Sprintln(result.Code, got["1"].Status, got["2"].Status, got["3"].Status), "1 interrupted interrupted not-run\n")
		equal(t, got["1"].Results.Stdout, "begun\n")
		awaitDeath(t, filepath.Join(dir, "1"))
		awaitDeath(t, filepath.Join(dir, "2"))
	})
	step(t, "a machine that is down is said to be", func(t *testing.T) {
		c.WaitForAgents(t, "down", "4")
		result := c.MustFail(t, "exec", "--machine", "3,4", "echo here")
		equal(t, result.Stdout, "3: here\n")
		says(t, result.Stderr, "machine 4: not run: the machine is down")
		says(t, c.MustFail(t, "engine-report", "4").Stderr, "machine 4: the machine is down")
	})
	fourth.PowerOn(t)
	c.WaitForAgents(t, "started", "4")

	step(t, "a command runs once though its controller dies", func(t *testing.T) {
		dir, leader := t.TempDir(), c.Leader(t)
		node := c.Node(t, leader)
		knowOnly(t, c, leader)
		running := c.Start(t, "exec", "--all", "--format", "json",
			fmt.Sprintf(`cd %s; echo ran >> $MUSTER_MACHINE_ID; until [ -e go ]; do sleep 0.02; done; echo done`, dir))
		ids := []string{"0", "1", "2", "3", "4"}
		awaitFiles(t, dir, ids...)
		node.PowerCut(t)
		write(t, filepath.Join(dir, "go"), "")
		node.PowerOn(t)
		result := running.Wait()
		says(t, result.Stderr, "lost the controller", "1 of 5 machines: "+leader)
		got := outcomes(t, result)
		for _, id := range ids {
			equal(t, read(filepath.Join(dir, id)), "ran\n")
			if id == leader {
				says(t, got[id].Status+": "+got[id].Message, "unknown: ", "lost its result")
			} else {
				equal(t, got[id].Status+": "+got[id].Results.Stdout, "completed: done\n")
			}
		}
	})
	step(t, "the audit log names the program, and no argument", func(t *testing.T) {
		c.MustRun(t, "exec", "--machine", "3", "--", "true", "hunter2")
		c.MustRun(t, "exec", "--machine", "3", "PASSWORD='x hunter2' true")
		log := c.MustRun(t, "audit-log", "--format", "json").Stdout
		says(t, log, `"program":"true"`)
		if strings.Contains(log, "hunter2") {
			t.Errorf("the audit log has a secret:\n%s", log)
		}
	})
}
