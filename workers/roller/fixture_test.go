package roller

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/store/storetest"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// fixture is a driver over a real store, with web/0 onward on machines 1 onward. It plays the agents too.
type fixture struct {
	*storetest.Cluster
	t      *testing.T
	clock  *testclock.Clock
	driver *Driver
	// results are the jobs', and answers the agents', by command id.
	results map[JobID]domain.CommandOutput
	answers map[string]*musterv1.ExecResult
	// ran has "script machine" for each command that was run. Those in failing exit with 1.
	ran     []string
	failing map[string]bool
}

func newFixture(t *testing.T, units int) *fixture {
	f := &fixture{Cluster: storetest.New(t), t: t, clock: testclock.NewClock(time.Unix(1e9, 0)), answers: map[string]*musterv1.ExecResult{}, failing: map[string]bool{}}
	f.Deploy(units)
	for i := range units {
		f.boot(i+1, "first")
		f.startUnit(i+1, domain.WorkloadActive)
	}
	f.elect()
	return f
}

// elect stands for a change of leader, which forgets all that is not stored.
func (f *fixture) elect() {
	f.results = map[JobID]domain.CommandOutput{}
	f.driver = &Driver{Jobs: f, Config: Config{Leader: f, Presence: f, Relay: f, Clock: f.clock, Logger: slog.New(slog.DiscardHandler)}}
}

func (f *fixture) Member() domain.MemberID                                    { return "m0" }
func (f *fixture) Health(domain.Membership) map[domain.MemberID]domain.Health { return nil }
func (f *fixture) Results() map[JobID]domain.CommandOutput                    { return maps.Clone(f.results) }

func (f *fixture) Keep(wanted map[JobID]bool) {
	maps.DeleteFunc(f.results, func(id JobID, _ domain.CommandOutput) bool { return !wanted[id] })
}

func (f *fixture) Start(id JobID, job Job) {
	if result, err := job(f.t.Context()); err == nil {
		f.results[id] = result
	}
}

func (f *fixture) Run(_ context.Context, machine domain.MachineKey, _ execrelay.System, request *musterv1.TakeErrandResponse, _ time.Duration) (*musterv1.AnswerErrandRequest, error) {
	command := request.GetCommand()
	if f.answers[command.GetId()] == nil {
		line, result := command.GetScript()+string(machine.ID), &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_EXITED}
		if f.failing[line] {
			result.ExitCode = 1
		}
		f.ran, f.answers[command.GetId()] = append(f.ran, line), result
	}
	return &musterv1.AnswerErrandRequest{Answer: &musterv1.AnswerErrandRequest_Result{Result: f.answers[command.GetId()]}}, nil
}

func (f *fixture) pass() {
	f.t.Helper()
	if _, err := f.driver.Pass(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
}

// settle makes enough passes for all that can happen without an agent or the clock.
func (f *fixture) settle() {
	f.t.Helper()
	for range 30 {
		f.pass()
	}
}

func (f *fixture) after(wait time.Duration) {
	f.t.Helper()
	f.settle()
	f.clock.Advance(wait)
	f.settle()
}

func request(kind domain.OperationKind, scripts domain.Scripts, machines ...domain.MachineID) store.StartRolling {
	command := store.StartRolling{
		Model: storetest.Model, Kind: kind, Machines: machines, Scripts: scripts, Seed: "seed", Pace: domain.Pace{Batch: 1, Timeout: time.Hour},
	}
	if kind == domain.ExecOperation {
		command.Contexts = map[domain.MachineID][]domain.UnitName{}
		for _, id := range machines {
			command.Contexts[id] = []domain.UnitName{""}
		}
	}
	return command
}

func (f *fixture) start(command store.StartRolling) domain.OperationID {
	f.t.Helper()
	return storetest.Must(f.Cluster, command).Operation
}

func (f *fixture) machine(number int) domain.Machine {
	return storetest.Read(f.Cluster, func(r store.Reader) (domain.Machine, error) {
		return r.Machine(domain.MachineKey{Model: storetest.Model, ID: domain.MachineID(fmt.Sprint(number))})
	})
}

func (f *fixture) ordered(number int) bool {
	machine := f.machine(number)
	return machine.Activity != nil && machine.Activity.RebootFrom == machine.Boot()
}

func (f *fixture) boot(number int, boot domain.BootID) {
	storetest.Must(f.Cluster, store.ReportStarted{Claim: plugins.Claim(fmt.Sprint(number)), Agent: domain.Agent{Version: "1", Boot: boot}})
}

// startUnit commits the start hook of a machine's unit, in the machine's present boot.
func (f *fixture) startUnit(number int, state domain.WorkloadState) {
	c := f.Unit(storetest.Web.Name.Unit(number - 1))
	c.Unit.Progress.Boot = c.Machine.Boot()
	storetest.Must(f.Cluster, store.CommitHook{Claim: c.Machine.Claim, Commit: domain.HookCommit{
		Unit: c.Unit.Key.Name, Incarnation: c.Unit.Incarnation, Number: c.Unit.LastHook + 1, Progress: c.Unit.Progress,
		Changes: domain.UnitChanges{Workload: &domain.WorkloadStatus{State: state}},
	}})
}

// tasksAre checks that each task's status, reason and wait, together, hold some text.
func (f *fixture) tasksAre(id domain.OperationID, want ...string) {
	f.t.Helper()
	tasks := storetest.Read(f.Cluster, func(r store.Reader) ([]domain.Task, error) { return r.Tasks(storetest.Model, id) })
	got := lists.Map(tasks, func(task domain.Task) string {
		return fmt.Sprintf("%s: %s%s", task.Status, task.Reason, task.Progress.Waiting)
	})
	for i := range want {
		if !strings.Contains(got[i], want[i]) {
			f.t.Fatalf("the tasks are %q; want %q", got, want)
		}
	}
}

func (f *fixture) hasRun(want string) {
	f.t.Helper()
	if got := strings.Join(f.ran, " "); got != want {
		f.t.Fatalf("the agents ran %q; want %q", got, want)
	}
}

func refuses[R any](f *fixture, command store.Command[R], want string) {
	f.t.Helper()
	if _, err := store.Do(f.t.Context(), f, command); err == nil || !strings.Contains(err.Error(), want) {
		f.t.Fatalf("got %v; want a refusal with %q", err, want)
	}
}
