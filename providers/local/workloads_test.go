package local

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// startWorkload runs a script as a hook of the instance would be, and returns the process that it prints.
func startWorkload(t *testing.T, instance folder, script string) process {
	t.Helper()
	hook := exec.Command("sh", "-c", script)
	hook.Env = append(hook.Environ(), charmVariable+"="+instance.path("units/unit-web-0/charm"))
	output, err := hook.Output()
	if err != nil {
		t.Fatal(err)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(output)))
	if err != nil {
		t.Fatal(err)
	}
	began, alive, err := processStart(pid)
	if !alive {
		t.Fatalf("process %d is not running: %v", pid, err)
	}
	workload := process{pid: pid, began: began}
	t.Cleanup(workload.kill)
	return workload
}

func TestOnlyAnInstancesOwnWorkloadsEndWithIt(t *testing.T) {
	const detached = `setsid sh -c 'echo $$; exec sleep 1000 >&- 2>&-' &`
	const withoutEnvironment = `(env -i sh -c 'echo $$; exec sleep 1000 >&- 2>&-' & exec >&- 2>&-; wait) &`
	released, other := folder(t.TempDir()), folder(t.TempDir())
	mustLive := map[process]bool{
		startWorkload(t, released, detached):           false,
		startWorkload(t, released, withoutEnvironment): false,
		startWorkload(t, other, detached):              true,
	}
	if err := released.killWorkloads(t.Context()); err != nil {
		t.Fatal(err)
	}
	for workload, want := range mustLive {
		if alive, err := workload.alive(); alive != want || err != nil {
			t.Errorf("process %d is alive: %t, %v; want %t", workload.pid, alive, err, want)
		}
	}
}
