package rolling

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

var controllers = []string{"0", "1", "2"}

func TestRollingOperations(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	s := site{Cluster: c, hooks: testcharm.NewRecorder(t, c.Home)}
	step(t, "a sole controller reboots, and its operation outlasts that", func(t *testing.T) {
		before := s.boots(t, "controller")["0"]
		says(t, s.MustRun(t, "reboot", "-m", "controller", "0", "--wait"), "Operation 1 completed")
		if after := s.boots(t, "controller")["0"]; before == "" || after == before {
			t.Fatalf("the boot id was %q, and is %q", before, after)
		}
	})
	s.MustRun(t, "enable-ha")
	s.MustRun(t, "add-model", "prod")
	s.MustRun(t, "deploy", s.hooks.Charm("web", "").Folder(t), "-n", "3", "--wait")
	s.WaitForControllers(t, controllers...)

	step(t, "bad requests start nothing", s.refusals)
	step(t, "a dry run gives the batches, and changes nothing", s.dryRuns)
	step(t, "a reboot waits for a hook, and then for the unit to start again", s.waitsForHooks)
	step(t, "a failed check stops the operation until it is resumed", s.stopsAndResumes)
	step(t, "exec --rolling stops at the first failure", s.execStops)
	step(t, "controllers take turns, one at a time whatever the batch", s.controllersTakeTurns)
	step(t, "killing the client and the leader neither repeats a task nor skips one", s.survivesKills)
	step(t, "a reboot that the host refuses says why", s.explainsRefusal)
}

func (s site) refusals(t *testing.T) {
	for line, want := range map[string]string{
		"reboot 0 9":                                    "machine 9 not found",
		"reboot web --batch 0":                          "a batch has from 1",
		"reboot web --check=":                           "need a command",
		"exec --all --batch 2 -- true":                  "--batch needs --rolling",
		"exec --all --rolling --parallel=false -- true": "not --parallel",
		"reboot 0 9 --dry-run":                          "machine 9 not found",
		"reboot 0 --dry-run --wait":                     "cannot be used with --wait",
		"cancel-operation 7 --dry-run":                  "operation 7 not found",
		"resume-operation 7":                            "operation 7 not found",
	} {
		says(t, s.MustFail(t, strings.Fields(line)...), want)
	}
	says(t, s.MustRun(t, "operations"), "no matching operations")
}

func (s site) dryRuns(t *testing.T) {
	audit := s.MustRun(t, "audit-log").Stdout
	var want string
	for id, batch := range []int{1, 1, 2} {
		want += fmt.Sprintf(`batch %d of 2: will reboot machine %d \(host .+, model test:prod\) with unit web/%[2]d\n`, batch, id)
	}
	plan := s.MustRun(t, "reboot", "web", "--batch", "2", "--dry-run")
	if again := s.MustRun(t, "reboot", "2", "1", "0", "--batch", "2", "--dry-run"); !regexp.MustCompile("^"+want+"$").MatchString(plan.Stdout) || again.Stdout != plan.Stdout {
		t.Errorf("the plan is\n%s\nand then\n%s", plan.Stdout, again.Stdout)
	}
	says(t, plan, "nothing was changed")
	says(t, s.MustRun(t, "power-cycle", "1", "--dry-run"), "batch 1 of 1: will power-cycle machine 1 (host ", "unit web/1")
	harness.Eventually(t, "the leader to be last, with no election between the two looks", func() error {
		plan := s.MustRun(t, "reboot", "-m", "controller", "0", "1", "2", "--batch", "3", "--dry-run")
		if leader := s.Leader(t); !strings.Contains(plan.Stdout, "batch 3 of 3: will reboot machine "+leader+" ") {
			return fmt.Errorf("%s leads, and the plan is\n%s", leader, plan.Stdout)
		}
		return nil
	})
	says(t, s.MustRun(t, "operations"), "no matching operations")
	if now := s.MustRun(t, "audit-log").Stdout; strings.Count(now, "reboot") != strings.Count(audit, "reboot") || strings.Contains(now, "power-cycle") {
		t.Errorf("a dry run was audited:\n%s", now)
	}
}

func (s site) waitsForHooks(t *testing.T) {
	before := s.boots(t, "prod")
	ran := len(s.hooks.Hooks(t, "web/0"))
	endHook, endStart := s.hooks.Hold(t, "web/0", "config-changed"), s.hooks.Hold(t, "web/0", "start")
	s.MustRun(t, "config", "web", "greeting=hello")
	harness.Eventually(t, "the hook to begin", func() error {
		if hooks := s.hooks.Hooks(t, "web/0"); !slices.Contains(hooks[ran:], "config-changed") {
			return fmt.Errorf("web/0 has run %v", hooks)
		}
		return nil
	})
	id := decode[operation](t, s.MustRun(t, "reboot", "0", "1", "--format", "json")).ID
	s.awaitTask(t, id, "0", "once no hook is running")
	if machine := s.ModelStatus(t, "prod").Machines["0"]; machine.BootID != before["0"] || machine.Activity != "rebooting (operation "+id+")" {
		t.Fatalf("during its hook the machine is %+v", machine)
	}
	says(t, s.MustRun(t, "reboot", "1", "0"), "Operation "+id+" is doing this already")
	says(t, s.MustFail(t, "reboot", "web"), "has yet to finish with machine 0")
	says(t, s.MustRun(t, "reboot", "1", "0", "--dry-run"), "operation "+id+" is doing this already", "model test:prod")
	says(t, s.MustFail(t, "reboot", "web", "--dry-run"), "has yet to finish with machine 0")
	says(t, s.MustRun(t, "cancel-operation", id, "--dry-run"), "will kill task 2, reboot on machine 0 (host ", "will cancel task 3, reboot on machine 1", "cannot be resumed")
	says(t, s.MustRun(t, "cancel-task", "2", "--dry-run"), "will kill task 2", "will stop operation "+id)

	// The unit is on record as active all the while.
	endHook()
	s.awaitTask(t, id, "0", "waiting for unit web/0 to start")
	if now := s.boots(t, "prod"); now["0"] == before["0"] || now["1"] != before["1"] {
		t.Fatalf("the boot ids were %v, and are %v", before, now)
	}
	endStart()
	says(t, s.MustRun(t, "show-operation", id, "--watch"), "\nstatus: completed")
	s.rebooted(t, 1, 1, 0)
}

func (s site) stopsAndResumes(t *testing.T) {
	j := s.newJournal(t)
	open := j.shut(t, "1")
	reboot := []string{"reboot", "web", "--wait", "--check-timeout", "0", "--before", j.note("drain"), "--check", j.note("check") + "; echo hunter2; " + j.isOpen()}
	says(t, s.MustFail(t, reboot...), "stopped at machine 1, with 1 of 3 done: the --check command exited with 1", "machine 1: check: hunter2")
	j.has(t, "drain0 check0 drain1 check1")
	id := s.latest(t)
	says(t, s.MustFail(t, "doctor"), "muster resume-operation -m prod "+id)
	says(t, s.MustFail(t, reboot...), "has done machine 0 already")
	says(t, s.MustFail(t, "reboot", "web", "--dry-run"), "has done machine 0 already")
	says(t, s.MustRun(t, "reboot", "2", "--dry-run"), "from operation "+id+", which has stopped")
	says(t, s.MustRun(t, "cancel-operation", id, "--dry-run"), "has ended (completed)", "has ended (failed)", "will never run", "cannot be resumed")
	finished := func() string {
		return decode[struct{ Timing struct{ Completed string } }](t, s.MustRun(t, "show-operation", id, "--format", "json")).Timing.Completed
	}
	if at := finished(); at != "" {
		t.Errorf("a stopped operation finished at %s", at)
	}

	says(t, s.MustRun(t, "show-operation", id), "stdout: |", "hunter2", "step: check")
	reader := harness.New(t)
	reader.MustRun(t, "register", strings.TrimSpace(s.MustRun(t, "add-user", "reader").Stdout))
	for _, line := range []string{"show-operation -m prod " + id, "operations -m prod --format yaml", "audit-log"} {
		if shown := reader.MustRun(t, strings.Fields(line)...).Output(); !strings.Contains(shown, "reboot") || strings.Contains(shown, "hunter2") {
			t.Errorf("a read-only user is shown:\n%s", shown)
		}
	}
	// The sandbox would try to destroy the controller.
	reader.MustRun(t, "unregister", s.Name, "--no-prompt")

	open()
	says(t, s.MustRun(t, "resume-operation", id, "--wait"), "3 of 3 done")
	j.has(t, "drain0 check0 drain1 check1 check1 drain2 check2")
	s.rebooted(t, 2, 2, 1)
	if finished() == "" {
		t.Error("a completed operation has not finished")
	}
	says(t, s.MustRun(t, "resume-operation", id), "nothing changed")
}

func (s site) execStops(t *testing.T) {
	j := s.newJournal(t)
	j.shut(t, "1")
	says(t, s.MustFail(t, "exec", "--rolling", "--machine", "web", "--wait", "--", j.note("run")+"; echo said; "+j.isOpen()), "0: said", "stopped at machine 1")
	id := s.latest(t)
	s.MustRun(t, "cancel-operation", id)
	says(t, s.MustFail(t, "resume-operation", id), "it was cancelled")
	j.has(t, "run0 run1")
	says(t, s.MustRun(t, "exec", "--rolling", "--by-zone", "--application", "web", "--", "config-get", "greeting"), "web/0: hello", "web/1: hello", "web/2: hello")

	tasks := decode[map[string]struct{ Operation string }](t, s.MustRun(t, "exec", "--rolling", "--background", "--machine", "2", "--format", "json", "--", "true"))
	says(t, s.MustRun(t, "show-operation", tasks["2"].Operation, "--watch"), "exec on machine 2", "\nstatus: completed")
}

func (s site) controllersTakeTurns(t *testing.T) {
	j, before, leader := s.newJournal(t), s.boots(t, "controller"), s.Leader(t)
	first := controllers[slices.IndexFunc(controllers, func(id string) bool { return id != leader })]
	open := j.shut(t, first)
	rebooting := s.Start(t, "reboot", "-m", "controller", "0", "1", "2", "--batch", "3", "--wait",
		"--before", j.note("down")+"; until "+j.isOpen()+"; do sleep 0.1; done", "--check", j.note("up"))
	var notes []string
	harness.Eventually(t, "a controller's turn", func() error {
		content, err := os.ReadFile(string(j))
		if notes = strings.Fields(string(content)); len(notes) == 0 {
			return fmt.Errorf("nothing is noted: %w", err)
		}
		return nil
	})
	// After an election, which a slow host may have at any time, another may be first, and is not held.
	if now := s.Status(t); notes[0] == "down"+first && now.Machines[first].Maintenance == nil {
		t.Errorf("in its turn the controller is %+v", now.Machines[first])
	}
	open()
	says(t, rebooting.Wait(), "3 of 3 done")
	content, _ := os.ReadFile(string(j))
	var want []string
	for pair := range slices.Chunk(strings.Fields(string(content)), 2) {
		id := strings.TrimPrefix(pair[0], "down")
		want = append(want, "down"+id, "up"+id)
	}
	j.has(t, strings.Join(want, " "))
	for id, machine := range s.WaitForControllers(t, controllers...).Machines {
		if len(want) != 6 || machine.BootID == before[id] || machine.Maintenance != nil || machine.Activity != "" {
			t.Errorf("after %v, machine %s is %+v", want, id, machine)
		}
	}
}

func (s site) survivesKills(t *testing.T) {
	j := s.newJournal(t)
	open := j.shut(t, "1")
	client := s.Start(t, "reboot", "web", "--wait", "--before", j.note("drain")+"; until "+j.isOpen()+"; do sleep 0.1; done", "--check", j.note("check"))
	harness.Eventually(t, "the second machine's command to begin", func() error { return j.check("drain0 check0 drain1") })
	id, leader := s.latest(t), s.Node(t, s.Leader(t))
	client.Signal(t, os.Kill)
	client.Wait()
	leader.PowerCut(t)
	open()
	says(t, s.MustRun(t, "show-operation", id, "--watch"), "\nstatus: completed")
	j.has(t, "drain0 check0 drain1 check1 drain2 check2")
	s.rebooted(t, 3, 3, 2)
	leader.PowerOn(t)
}

func (s site) explainsRefusal(t *testing.T) {
	// On a shared host the agent reboots by replacing this file.
	boot := filepath.Join(s.ModelNode(t, "prod", "2").Dir, "boot")
	if err := errors.Join(os.Remove(boot), os.Mkdir(boot, 0o700)); err != nil {
		t.Fatal(err)
	}
	id := decode[operation](t, s.MustRun(t, "reboot", "2", "--format", "json")).ID
	s.awaitTask(t, id, "2", "last failed with: recording a restart")
	says(t, s.MustFail(t, "power-cycle", "2", "--no-prompt"), "muster cancel-task -m prod")
	s.MustRun(t, "cancel-operation", id)
}
