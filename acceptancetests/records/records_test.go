package records

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const password = "hunter2"

// site has controllers 0, 1 and 2, and machine 3.
type site struct {
	*harness.Cluster
	addresses map[string]string
	worker    harness.Node
}

func TestRecords(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "site", "--config", "ha-election-timeout=1s")
	c.MustRun(t, "enable-ha", "--wait")
	c.MustRun(t, "add-machine", "--wait")
	c.MustRun(t, "add-model", "other", "--no-switch", "--config", "apt-http-proxy=http://bob:"+password+"@proxy.invalid")
	c.MustRun(t, "model-defaults", "cloudinit-userdata=password: "+password)
	s := site{Cluster: c, addresses: map[string]string{}, worker: c.Node(t, "3")}
	controller, err := c.Dial(t).Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, machine := range controller.GetMachines() {
		s.addresses[machine.GetId()] = net.JoinHostPort(machine.GetAddresses()[0], "17070")
	}
	// The agent is down while the other steps run.
	s.worker.PowerCut(t)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a read-only user", s.readOnlyUser},
		{"a request that arrives after its user's removal", s.lateRequest},
		{"what the audit log must not miss", s.auditedEachTime},
		{"a lost laptop", s.lostLaptop},
		{"the status log", s.statusLog},
		{"debug-log", s.debugLog},
		{"a lost controller", s.lostController},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (s site) readOnlyUser(t *testing.T) {
	token, bob := s.MustRun(t, "add-user", "bob").Stdout, newLaptop(t)
	failed(t, s.Run(t, "add-user", "bob"), "exists already")
	succeeded(t, s.Run(t, "users"), "admin*", "invited until")
	failed(t, bob.register(t, token[:len(token)/2]), "damaged or incomplete")
	succeeded(t, bob.register(t, token), `as user "bob", with read access`)
	failed(t, newLaptop(t).run(t, "register", strings.TrimSpace(token)), "has been used", "others may have seen the token")
	if entries := s.audited(t, "register"); entries != 1 {
		t.Errorf("a spent token wrote to the audit log, which has %d registrations", entries)
	}
	failed(t, newLaptop(t).register(t, s.MustRun(t, "add-user", "late", "--expires", "1ns").Stdout), "has expired")

	succeeded(t, bob.run(t, "status"), "started")
	for _, args := range [][]string{{"model-config", "-m", "other"}, {"model-defaults"}, {"audit-log"}} {
		if result := succeeded(t, bob.run(t, args...), "(hidden)"); strings.Contains(result.Output(), password) {
			t.Errorf("a read-only user sees a secret:\n%s", result)
		}
	}
	succeeded(t, s.Run(t, "model-config", "-m", "other", "apt-http-proxy"), password)
	failed(t, bob.run(t, "add-machine"), `user "bob" may only read`)
	failed(t, bob.run(t, "kill-controller", "site", "--no-prompt"), "did not bootstrap")

	// Nothing changes in this model, so only the removal can end the watch.
	watch, err := (&harness.Cluster{Sandbox: &harness.Sandbox{Data: bob.data}, Name: s.Name}).Dial(t).Machines().
		WatchMachines(harness.Context(t), &musterv1.WatchMachinesRequest{Model: "other"})
	if err != nil || !watch.Receive() {
		t.Fatalf("watching: %v, %v", err, watch.Err())
	}
	follower := bob.start(t, "muster", "", "debug-log", "-n", "1")
	follower.stdout.await(t, "machine-")
	s.MustRun(t, "remove-user", "bob", "--no-prompt")
	failed(t, follower.result(), "has been revoked")
	if watch.Receive() || watch.Err() == nil || strings.Contains(watch.Err().Error(), "deadline_exceeded") {
		t.Errorf("a removed user's watch ended with %v", watch.Err())
	}

	token = s.MustRun(t, "add-user", "bob").Stdout
	failed(t, bob.run(t, "status"), "has been revoked")
	failed(t, bob.register(t, token), "--replace")
	succeeded(t, bob.register(t, token, "--replace"))
	succeeded(t, bob.run(t, "users"), "bob*")
	s.MustRun(t, "reset-user", "bob", "--no-prompt")
	failed(t, bob.run(t, "users"), "has been revoked")
	succeeded(t, bob.run(t, "unregister", "site", "--no-prompt"))
	failed(t, bob.run(t, "users"), "there is no controller")
}

func (s site) lostLaptop(t *testing.T) {
	failed(t, s.Run(t, "remove-user", "admin", "--no-prompt"), "last admin")
	root, spare := newLaptop(t), newLaptop(t)
	reset := func(node harness.Node) harness.Result {
		return root.start(t, "musterd", "y\n", "reset-admin", "--data-dir", node.Dir).result()
	}
	failed(t, reset(s.worker), "not a controller")
	succeeded(t, spare.register(t, succeeded(t, reset(s.Node(t, "1"))).Stdout), "superuser access")
	failed(t, s.Run(t, "status"), "has been revoked")

	// The sandbox carries on as alice, who can destroy the cluster in the end.
	token := succeeded(t, spare.run(t, "add-user", "alice", "--access", "admin")).Stdout
	succeeded(t, s.RunWithInput(t, token, "register", "--replace"))
	succeeded(t, spare.run(t, "remove-user", "admin", "--no-prompt"))
	failed(t, s.Run(t, "remove-user", "alice", "--no-prompt"), "last admin")
}

// statuses returns a machine's past statuses of one type, with no repeats.
func (s site) statuses(t *testing.T, id, kind string) (statuses []string) {
	for _, entry := range decode[[]struct{ Status string }](t, s.MustRun(t, "show-status-log", id, "--type", kind, "--format", "json").Stdout) {
		statuses = append(statuses, entry.Status)
	}
	return slices.Compact(statuses)
}

func (s site) awaitAgentStatuses(t *testing.T, id string, want ...string) {
	t.Helper()
	harness.Eventually(t, "the status log of machine "+id, func() error {
		if got := s.statuses(t, id, "juju-machine"); len(got) < len(want) || !slices.Equal(got[len(got)-len(want):], want) {
			return fmt.Errorf("it has %v, want it to end with %v", got, want)
		}
		return nil
	})
}

var lastStatuses = regexp.MustCompile(`^Time +Type +Status +Message
[\d :-]+Z  juju-machine  down +agent is not communicating with the server
[\d :-]+Z  juju-machine  started
$`)

func (s site) statusLog(t *testing.T) {
	s.awaitAgentStatuses(t, "3", "pending", "started", "down")
	s.worker.PowerOn(t)
	s.awaitAgentStatuses(t, "3", "pending", "started", "down", "started")
	// The cloud may have been polled while the power was off.
	if got := strings.Join(s.statuses(t, "3", "machine"), " "); !strings.HasPrefix(got, "pending allocating running") {
		t.Errorf("the instance's statuses were: %s", got)
	}
	if table := s.MustRun(t, "show-status-log", "3", "-n", "2", "--type", "juju-machine", "--utc").Stdout; !lastStatuses.MatchString(table) {
		t.Errorf("want two entries in UTC:\n%s", table)
	}
	failed(t, s.Run(t, "show-status-log", "9"), "machine 9 not found")
}

// say logs as machine 3, to one controller. It claims to be machine 0.
func (s site) say(t *testing.T, controller string, at time.Time, messages ...string) {
	t.Helper()
	request := &musterv1.SendLogsRequest{}
	for i, message := range messages {
		request.Records = append(request.Records, &musterv1.LogRecord{
			Entity: "machine-0", Time: timestamppb.New(at), Sequence: int64(i), Level: musterv1.LogLevel_LOG_LEVEL_ERROR, Module: "test.say", Message: message,
		})
	}
	if _, err := asAgent(t, s.worker, s.addresses[controller]).Logs().SendLogs(harness.Context(t), request); err != nil {
		t.Fatal(err)
	}
}

// messages runs debug-log, and returns what each line says after its module.
func (s site) messages(t *testing.T, args ...string) (messages []string) {
	t.Helper()
	for line := range strings.Lines(s.MustRun(t, append([]string{"debug-log", "--include-module", "test"}, args...)...).Stdout) {
		_, message, _ := strings.Cut(strings.TrimSpace(line), " ERROR test.say ")
		messages = append(messages, message)
	}
	return messages
}

func (s site) debugLog(t *testing.T) {
	s.MustRun(t, "model-config", "logging-config=<root>=INFO;api-caller=DEBUG")
	harness.Eventually(t, "the agent to take its levels", func() error {
		config, _ := os.ReadFile(filepath.Join(s.worker.Dir, "agent.json"))
		return holds(string(config), "api-caller=DEBUG")
	})
	s.worker.PowerCut(t)
	s.worker.PowerOn(t)
	harness.Eventually(t, "the agent's own logs", func() error {
		return holds(s.MustRun(t, "debug-log", "--replay", "-i", "3").Stdout, "DEBUG api-caller call answered")
	})
	if lines := s.MustRun(t, "debug-log", "--replay", "-l", "info").Stdout; strings.Contains(lines, " DEBUG ") || !strings.Contains(lines, "machine-2: ") {
		t.Errorf("want every machine, and no DEBUG:\n%s", lines)
	}
	if log := s.worker.Log(); strings.Contains(log, "SendLogs") {
		t.Errorf("sending logs was logged:\n%s", log)
	}

	// More than a page, spread over the controllers and out of order.
	var want []string
	began := time.Now()
	for share, controller := range []string{"2", "0", "1"} {
		messages := make([]string, 400)
		for i := range messages {
			messages[i] = fmt.Sprintf("%d.%d", 2-share, i)
		}
		want = append(messages, want...)
		at := began.Add(-time.Duration(share) * time.Second)
		s.say(t, controller, at, messages...)
		s.say(t, "0", at, messages[:5]...)
	}
	for _, test := range []struct{ args, want []string }{
		{[]string{"--replay", "-i", "machine-3*"}, want},
		{[]string{"--replay", "--limit", "3"}, want[:3]},
		{[]string{"--limit", "700"}, want[500:]},
		{nil, want[1190:]},
		{[]string{"-x", "3"}, nil},
		{[]string{"--exclude-module", "test.say"}, nil},
		{[]string{"-l", "CRITICAL"}, nil},
		{[]string{"-m", "other"}, nil},
	} {
		if diff := cmp.Diff(test.want, s.messages(t, test.args...)); diff != "" {
			t.Errorf("%v: %s", test.args, diff)
		}
	}

	s.say(t, "0", time.Now(), "\x1b[2J\u009b\nmachine-0: forged")
	for _, format := range []string{"text", "json"} {
		line := s.MustRun(t, "debug-log", "--include-module", "test", "--limit", "1", "--format", format).Stdout
		if !strings.Contains(line, "forged") || strings.ContainsAny(strings.TrimSuffix(line, "\n"), "\x1b\u009b\n") {
			t.Errorf("control characters are shown raw: %q", line)
		}
	}
	failed(t, s.Run(t, "debug-log", "-i", "web/first"), "names no machine")
}

func (s site) lostController(t *testing.T) {
	leader := s.Leader(t)
	next := map[string]string{"0": "1", "1": "2", "2": "0"}
	survivor := next[leader]
	setLevels := func(controller string) {
		body := strings.NewReader(`{"model": "other", "change": {"set": {"logging-config": "WARNING"}}}`)
		request, _ := http.NewRequestWithContext(harness.Context(t), http.MethodPost, api.BaseURL+"/muster.v1.ModelService/SetModelConfig", body)
		request.Header = http.Header{"Content-Type": {"application/json"}, api.HeaderRequestID: {"sent-twice"}}
		response, err := s.Dial(t, s.addresses[controller]).HTTPClient().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", response.Status, answer)
		}
	}
	setLevels(leader)
	// These two are recorded by each controller that is asked, and a client that
	// knows of others asks them too if the first is slow.
	ran, err := s.Dial(t, s.addresses[leader]).Remote().Exec(harness.Context(t), &musterv1.ExecRequest{
		Model: "controller", Machines: []string{"0"}, Command: &musterv1.ShellCommand{Script: "echo " + password},
	})
	for err == nil && ran.Receive() {
	}
	if err != nil || ran.Err() != nil {
		t.Fatalf("running a command: %v, %v", err, ran.Err())
	}
	askForBackup(t, s.Dial(t, s.addresses[leader]), "once")

	follower := laptop{s.Home, s.Data}.start(t, "muster", "", "debug-log", "-n", "1", "--include-module", "test")
	follower.stdout.await(t, "forged")
	before := time.Now()
	s.say(t, leader, before, "before")
	follower.stdout.await(t, "before")
	s.Node(t, leader).PowerCut(t)
	follower.stderr.await(t, "cannot reach controller machine "+leader)
	s.say(t, survivor, before, "before")
	s.say(t, survivor, time.Now(), "after")
	follower.stdout.await(t, "after")
	if err := follower.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if result := succeeded(t, follower.result()); strings.Count(result.Stdout, "\n") != 3 {
		t.Errorf("want each line once:\n%s", result)
	}
	succeeded(t, s.Run(t, "debug-log"), "cannot reach controller machine "+leader)
	s.awaitAgentStatuses(t, leader, "started", "down")
	if got := s.statuses(t, "3", "juju-machine"); !slices.Contains(got, "down") {
		t.Errorf("the status log lost what the old leader saw: %v", got)
	}

	setLevels(survivor)
	s.MustRun(t, "controller-config", "auditing-enabled=false")
	s.MustRun(t, "set-model-constraints", "mem=1G")
	s.MustRun(t, "controller-config", "auditing-enabled=true")
	for filter, want := range map[string][]string{
		"--user alice":          {"alice register", "alice remove-user refused", "alice model-config", "alice model-config", "alice exec", "alice create-backup", "alice controller-config", "alice controller-config"},
		"-m other":              {"admin add-model", "alice model-config"},
		"--machine 3":           {"admin add-machine"},
		"--action reset-admin":  {"root@machine-1 reset-admin"},
		"-n 1 --since 1h":       {"alice controller-config"},
		"--until 2020-01-01":    nil,
		"--since 2999-01-01 -q": nil,
	} {
		var got []string
		result := s.MustRun(t, append([]string{"audit-log", "--format", "json"}, strings.Fields(filter)...)...)
		for _, entry := range decode[[]struct{ User, Action, Refused string }](t, result.Stdout) {
			if entry.Refused != "" {
				entry.Action += " refused"
			}
			got = append(got, entry.User+" "+entry.Action)
		}
		if diff := cmp.Diff(want, got); diff != "" || strings.Contains(result.Stdout, password) {
			t.Errorf("%s%s", diff, result)
		}
	}

	// Without quorum all three still answer.
	s.Node(t, next[survivor]).PowerCut(t)
	audit, statuses, logs := s.Start(t, "audit-log"), s.Start(t, "show-status-log", "3"), s.Start(t, "debug-log", "--include-module", "test")
	succeeded(t, audit.Wait(), "may be missing", "alice")
	succeeded(t, statuses.Wait(), "may be missing", "down")
	succeeded(t, logs.Wait(), "cannot reach controller machines", "after")
}
