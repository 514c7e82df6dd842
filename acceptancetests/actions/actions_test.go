package actions

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// TestActions tells each story in a model of its own, on one cluster.
func TestActions(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "shared")
	for name, story := range map[string]func(*testing.T, model){
		"results":  actionsGiveResults,
		"failures": failuresStayWithTheirTasks,
		"queue":    tasksWaitAndAreCancelled,
		"crash":    aTaskRunsAtMostOnce,
		"exec":     jujuExecRunsInAHookContext,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := deployWeb(t, c, name, 2)
			story(t, m)
			c.MustRun(t, "destroy-model", name, "--no-prompt")
		})
	}
}

func actionsGiveResults(t *testing.T, m model) {
	has(t, m.mustRun(t, "actions", "web").Stdout, "echo", "Give back the parameters.")
	has(t, m.mustRun(t, "actions", "web", "--schema", "--format", "json").Stdout, `"required":["text"]`, `"title":"echo"`)
	has(t, m.mustRun(t, "show-action", "web", "echo").Stdout, "What to say", "Required: text")
	for line, want := range map[string]string{
		"run web/0 echo":                "missing property 'text'",
		"run web/0 echo text=a count=0": `parameter "count"`,
		"run web/0 echo text=a size=1":  "'size' not allowed",
		"run web/0 ecco":                "its actions are absent, beside, echo, shell (not found)",
		"run web/7 echo text=a":         `"web/7" not found`,
		"show-task 2":                   "task 2 not found",
	} {
		has(t, m.mustFail(t, strings.Fields(line)...).Stderr, want)
	}

	params := m.write(t, "params.yaml", "\ufefftext: hunter2\r\ntls: {name: old}\r\n")
	ran := m.mustRun(t, "run", "web/leader", "echo", "--params", params, "tls.name=new", "--format", "json")
	has(t, ran.Stderr, "Running operation 1 with 1 task", " starting\n")
	got := decode[map[string]task](t, ran)["web/0"]
	want := task{ID: "2", Status: "completed", Log: got.Log, Results: map[string]any{
		"params": `{"count":3,"text":"hunter2","tls":{"name":"new","verify":true}}`, "return-code": 0.0, "stdout": "to stdout\n", "stderr": "to stderr\n",
		"env": map[string]any{"name": "echo", "tag": "action-2", "path": "actions/echo"},
	}}
	if diff := cmp.Diff(want, got); diff != "" || len(got.Log) != 1 {
		t.Errorf("logged %q; (-want +got):\n%s", got.Log, diff)
	}
	both := decode[map[string]task](t, m.mustRun(t, "run", "web/0", "web/1", "shell", "script=action-set unit=$JUJU_UNIT_NAME; state-set k=v", "--format", "json"))
	has(t, fmt.Sprint(both["web/1"].ID, both["web/1"].Results), "5map[return-code:0 unit:web/1]")
	has(t, m.mustRun(t, "run", "web/1", "shell", "script=action-set k=$(state-get k)").Stdout, "k: v\n")

	has(t, m.mustRun(t, "show-operation", "1").Stdout, "summary: echo run on unit-web-0", "text: hunter2", "host: web/0", "to stdout")
	if listed := decode[map[string]task](t, m.mustRun(t, "operations", "--units", "web/0", "--actions", "shell", "--format", "json")); len(listed) != 1 || listed["3"].Status != "completed" {
		t.Errorf("the filters left %+v", listed)
	}
	has(t, m.mustRun(t, "operations", "--limit", "2").Output(), "4,5", "--offset 2")
	if log := m.cluster.MustRun(t, "audit-log", "--action", "run").Stdout; !strings.Contains(log, "echo") || strings.Contains(log, "hunter2") {
		t.Errorf("the audit log has:\n%s", log)
	}

	reader := harness.New(t)
	reader.MustRun(t, "register", strings.TrimSpace(m.cluster.MustRun(t, "add-user", "reader").Stdout))
	for _, line := range []string{"show-operation 1", "show-task 2 --format json", "operations --format yaml"} {
		shown := reader.MustRun(t, m.aimed(strings.Fields(line))...).Output()
		if has(t, shown, "completed"); strings.Contains(shown, "hunter2") || strings.Contains(shown, "starting") || strings.Contains(shown, "to stdout") {
			t.Errorf("a read-only user is shown:\n%s", shown)
		}
	}
	// The sandbox would try to destroy the controller.
	reader.MustRun(t, "unregister", "shared", "--no-prompt")
}

func failuresStayWithTheirTasks(t *testing.T, m model) {
	for script, want := range map[string]string{
		"state-set lost=1; exit 3":              "failed: exit status 3",
		"action-set a=1; action-fail 'no disk'": "failed: no disk\na: \"1\"",
		"juju-reboot":                           "juju-reboot is not supported when running an action",
		"yes | head -c 300000; false":           "the action wrote 300000 bytes",
	} {
		failed := m.mustFail(t, "run", "web/0", "shell", "--string-args", "script="+script)
		has(t, failed.Stderr, "task failed")
		has(t, failed.Stdout, want)
	}
	has(t, m.mustFail(t, "run", "web/0", "absent").Stdout, "action not implemented")
	if unit := m.cluster.ModelStatus(t, m.name).Unit("web/0"); unit.Agent.Current != "idle" || unit.Workload.Current == "error" {
		t.Errorf("the unit is %+v", unit)
	}

	// A unit that is in error runs actions, and keeps their changes.
	m.mustFail(t, "config", "web", `script=test -e "$dir/mended"`, "--wait")
	m.mustRun(t, "run", "web/0", "shell", "script=state-set kept=1")
	if got := m.mustRun(t, "run", "web/0", "shell", "script=state-get").Stdout; got != "kept: \"1\"\n" {
		t.Errorf("the state is %q", got)
	}
	m.write(t, "mended", "")
	m.mustRun(t, "resolved", "--all", "--wait")
}

func tasksWaitAndAreCancelled(t *testing.T, m model) {
	holder := m.start(t, "web/0", "shell", `action-log holding; `+until("never"))
	m.await(t, holder, "holding")
	if agent := m.cluster.ModelStatus(t, m.name).Unit("web/0").Agent; agent.Current != "executing" || agent.Message != "running action shell" {
		t.Errorf("the agent is %+v", agent)
	}
	has(t, m.mustFail(t, "run", "web/1", "shell", `script=echo ran > "$dir/cancelled"`, "--wait", "0.2s").Stderr,
		"timed out", "lock of machine 0, held by web/0", "cancel-operation -m queue 3")
	has(t, m.mustRun(t, "run", "web/1", "beside", "script=echo no lock").Stdout, "no lock")
	has(t, m.mustRun(t, "cancel-operation", "3").Stdout, "status: cancelled")

	m.mustRun(t, "config", "web", "script=true")
	for _, unit := range m.cluster.ModelStatus(t, m.name).Units() {
		has(t, unit.Waiting, "action shell, which web/0 has been running", "cancel-task -m queue "+holder)
	}

	next := m.start(t, "web/0", "shell", "echo next")
	m.await(t, next, "waiting for task "+holder)
	has(t, m.mustRun(t, "cancel-task", holder, next, "--dry-run").Stdout,
		"will kill task "+holder+", action shell of unit web/0 on machine 0 (host ", "will cancel task "+next)
	m.mustRun(t, "cancel-task", holder)
	has(t, m.mustRun(t, "show-task", next, "--watch").Stdout, "next")
	has(t, m.mustRun(t, "show-task", holder).Stdout, "aborted: cancelled while it ran")
	m.mustRun(t, "run", "web/1", "shell")
	if m.note("cancelled") != "" {
		t.Error("the task that was cancelled ran")
	}

	running := m.start(t, "web/1", "shell", `action-log holding; `+until("never"))
	m.await(t, running, "holding")
	pending := m.start(t, "web/1", "shell", "true")
	m.cluster.ModelNode(t, m.name, "0").PowerCut(t)
	m.mustRun(t, "remove-machine", "0", "--force", "--no-prompt")
	m.await(t, running, "Status:failed Message:the unit was removed while")
	m.await(t, pending, "Status:failed Message:the unit was removed before")
}

func aTaskRunsAtMostOnce(t *testing.T, m model) {
	cut := m.start(t, "web/0", "shell", `echo ran >> "$dir/runs"; `+until("never"))
	m.awaitNote(t, "runs", "ran\n")
	node := m.cluster.ModelNode(t, m.name, "0")
	node.PowerCut(t)
	later := m.start(t, "web/0", "shell", "echo later")
	m.await(t, later, "which is down")
	node.PowerOn(t)
	has(t, m.mustRun(t, "show-task", later, "--watch").Stdout, "later")
	has(t, m.mustRun(t, "show-task", cut).Stdout, "failed: the agent stopped during the action")
	m.awaitNote(t, "runs", "ran\n")
}

func jujuExecRunsInAHookContext(t *testing.T, m model) {
	program := strings.TrimSpace(m.mustRun(t, "run", "web/0", "shell", "script=command -v juju-exec").Stdout)
	for line, want := range map[string]harness.Result{
		`juju-exec -u web/1 'echo $JUJU_UNIT_NAME; is-leader; echo oops >&2; exit 4'`: {Stdout: "web/1\nFalse\n", Stderr: "oops\n", Code: 4},
		`juju-run unit-web-0 printf '%s|' 'a b' "it's"`:                               {Stdout: "a b|it's|"},
		`juju-exec --no-context 'echo "[$JUJU_UNIT_NAME]"; exit 5'`:                   {Stdout: "[]\n", Code: 5},
		`juju-exec web/0`: {Stderr: "ERROR missing commands; see juju-exec --help\n", Code: 2},
	} {
		got := m.cluster.Shell(t, "'"+filepath.Dir(program)+"'/"+line)
		if got.Args = nil; !cmp.Equal(got, want) {
			t.Errorf("%s gave %#v, want %#v", line, got, want)
		}
	}
	has(t, m.cluster.Shell(t, "'"+program+"' web/7 true").Stderr, "the agent is not running web/7")
	has(t, m.mustFail(t, "run", "web/0", "shell", "script=juju-exec web/1 true").Stdout, "cannot be called from within a hook")

	// One process drops the hook's variable and calls at once. The other keeps it, and calls when the action has ended.
	m.mustRun(t, "run", "web/0", "shell", "--string-args", `script=export dir
		env -u JUJU_CONTEXT_ID juju-exec web/0 "is-leader > '$dir/early'" &
		(`+until("ended")+`; juju-exec web/0 status-set active late && echo done > "$dir/late") &`)
	m.write(t, "ended", "")
	m.awaitNote(t, "early", "True\n")
	m.awaitNote(t, "late", "done\n")
	has(t, m.cluster.ModelStatus(t, m.name).Unit("web/0").Workload.Message, "late")
}

func TestAnActionOutlastsTheLeader(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "ha")
	c.MustRun(t, "enable-ha")
	m := deployWeb(t, c, "prod", 1)
	c.WaitForControllers(t, "0", "1", "2")
	leaderID := c.Leader(t)
	leader := c.Node(t, leaderID)
	follower := dialFollower(t, c, leaderID)
	checkChanges(t, m, follower)
	changes := watchChanges(t, follower)
	run := c.Start(t, m.aimed([]string{"run", "web/0", "shell", "--string-args", "--wait", "5m",
		`script=action-log before; echo ran >> "$dir/runs"; ` + until("go") + `; action-log after; action-set done=yes`})...)
	m.awaitNote(t, "runs", "ran\n")
	leader.PowerCut(t)
	m.write(t, "go", "")
	if ended := run.Wait(); ended.Code != 0 || !strings.Contains(ended.Stdout, "done:") || strings.Count(ended.Stderr, " before\n")+strings.Count(ended.Stderr, " after\n") != 2 {
		t.Error(ended)
	}
	m.awaitNote(t, "runs", "ran\n")
	checkLostController(t, changes, leaderID)
	checkLostQuorum(t, c)
}
