package operationcmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has what is printed of tasks and operations. The keys are Juju's, but for waiting, kind, user, and those of rolling operations.

const hiddenNote = "parameters, results and messages are hidden from read-only users"

// clockZone shows times as --utc asks.
type clockZone struct{ utc *bool }

func utcFlag(cmd *cobra.Command) clockZone {
	return clockZone{cmd.Flags().Bool("utc", false, "show times in UTC")}
}

func (z clockZone) in(at *timestamppb.Timestamp) time.Time {
	if *z.utc {
		return at.AsTime()
	}
	return at.AsTime().Local()
}

func (z clockZone) format(at *timestamppb.Timestamp, layout string) string {
	if at == nil {
		return ""
	}
	return z.in(at).Format(layout)
}

func (z clockZone) full(at *timestamppb.Timestamp) string {
	return z.format(at, "2006-01-02 15:04:05 -0700 MST")
}

type timing struct {
	Enqueued  string `json:"enqueued,omitempty" yaml:"enqueued,omitempty"`
	Started   string `json:"started,omitempty" yaml:"started,omitempty"`
	Completed string `json:"completed,omitempty" yaml:"completed,omitempty"`
}

// taskDocument has an ID and a Unit when it stands alone, and a Host within an operation.
type taskDocument struct {
	ID       string              `json:"id,omitempty" yaml:"id,omitempty"`
	Unit     string              `json:"unit,omitempty" yaml:"unit,omitempty"`
	Machine  string              `json:"machine,omitempty" yaml:"machine,omitempty"`
	Host     string              `json:"host,omitempty" yaml:"host,omitempty"`
	Status   string              `json:"status" yaml:"status"`
	Step     string              `json:"step,omitempty" yaml:"step,omitempty"`
	Message  string              `json:"message,omitempty" yaml:"message,omitempty"`
	Waiting  string              `json:"waiting,omitempty" yaml:"waiting,omitempty"`
	Timing   timing              `json:"timing" yaml:"timing"`
	Log      []string            `json:"log,omitempty" yaml:"log,omitempty"`
	Results  actionvalues.Values `json:"results,omitempty" yaml:"results,omitempty"`
	Commands []commandDocument   `json:"commands,omitempty" yaml:"commands,omitempty"`
}

type actionDocument struct {
	Name       string              `json:"name" yaml:"name"`
	Parameters actionvalues.Values `json:"parameters" yaml:"parameters"`
}

// operationDocument has an ID only where no argument or key gives it.
type operationDocument struct {
	ID       string                  `json:"id,omitempty" yaml:"id,omitempty"`
	Summary  string                  `json:"summary" yaml:"summary"`
	Kind     string                  `json:"kind" yaml:"kind"`
	Status   string                  `json:"status" yaml:"status"`
	Stopped  bool                    `json:"stopped,omitempty" yaml:"stopped,omitempty"`
	Message  string                  `json:"message,omitempty" yaml:"message,omitempty"`
	Commands actionvalues.Values     `json:"commands,omitempty" yaml:"commands,omitempty"`
	User     string                  `json:"user,omitempty" yaml:"user,omitempty"`
	Action   *actionDocument         `json:"action,omitempty" yaml:"action,omitempty"`
	Timing   timing                  `json:"timing" yaml:"timing"`
	Tasks    map[string]taskDocument `json:"tasks" yaml:"tasks"`
}

func target(task *musterv1.Task) string { return cmp.Or(task.GetUnit(), task.GetMachine()) }

// valuesOf shows text that is not a JSON object, which only a faulty agent could send, as it is.
func valuesOf(text string) actionvalues.Values {
	values, err := actionvalues.JSON(text).Decode()
	if err != nil {
		return actionvalues.Values{"unreadable": text}
	}
	return values
}

func (z clockZone) task(seen *musterv1.GetTaskResponse) taskDocument {
	task, results := seen.GetTask(), valuesOf(seen.GetResults())
	if seen.ExitCode != nil {
		results["return-code"] = seen.GetExitCode()
	}
	for key, text := range map[string]string{"stdout": seen.GetStdout(), "stderr": seen.GetStderr()} {
		if text != "" {
			results[key] = text
		}
	}
	return taskDocument{
		ID: decimal(task.GetId()), Unit: task.GetUnit(), Status: task.GetStatus(), Message: task.GetMessage(), Waiting: task.GetWaiting(),
		Timing:  timing{z.full(task.GetEnqueued()), z.full(task.GetStarted()), z.full(task.GetCompleted())},
		Log:     lists.Map(seen.GetMessages(), func(m *musterv1.TaskMessage) string { return z.full(m.GetAt()) + " " + m.GetText() }),
		Results: results, Machine: ownMachine(task), Step: task.GetStep(), Commands: lists.Map(seen.GetCommands(), describeCommand),
	}
}

// span returns when an operation's first task began, and when its last ended if it has finished.
func span(operation *musterv1.Operation) (started, completed *timestamppb.Timestamp) {
	// One that has stopped is shown as failed, but may be resumed.
	finished := ended(operation.GetStatus()) && !operation.GetStopped()
	for _, task := range operation.GetTasks() {
		if at := task.GetStarted(); at != nil && (started == nil || at.AsTime().Before(started.AsTime())) {
			started = at
		}
		if at := task.GetCompleted(); finished && at.AsTime().After(completed.AsTime()) {
			completed = at
		}
	}
	return started, completed
}

func (z clockZone) operation(operation *musterv1.Operation, tasks []*musterv1.GetTaskResponse) operationDocument {
	started, completed := span(operation)
	document := operationDocument{
		Summary: operation.GetSummary(), Kind: operation.GetKind(), Status: operation.GetStatus(), User: operation.GetUser(),
		Timing: timing{z.full(operation.GetEnqueued()), z.full(started), z.full(completed)}, Tasks: map[string]taskDocument{},
		Stopped: operation.GetStopped(), Message: operation.GetClosed(),
	}
	if operation.GetAction() != "" {
		document.Action = &actionDocument{operation.GetAction(), valuesOf(operation.GetParams())}
	} else {
		document.Commands = valuesOf(operation.GetParams())
	}
	for _, seen := range tasks {
		task := z.task(seen)
		task.ID, task.Unit, task.Machine, task.Host = "", "", "", target(seen.GetTask())
		document.Tasks[decimal(seen.GetTask().GetId())] = task
	}
	return document
}

// writePlain writes how a task went unless it completed, then its results as YAML, and then its output.
func writePlain(w io.Writer, seen *musterv1.GetTaskResponse) error {
	var text strings.Builder
	switch task := seen.GetTask(); {
	case task.GetUnit() == "":
		text.WriteString(plainMachineTask(seen))
	case domain.TaskStatus(task.GetStatus()) == domain.TaskFailed:
		fmt.Fprintf(&text, "Action id %d failed: %s\n", task.GetId(), cmp.Or(task.GetMessage(), "the charm's reason is hidden"))
	case domain.TaskStatus(task.GetStatus()) != domain.TaskCompleted || seen.GetHidden():
		fmt.Fprintln(&text, strings.TrimSuffix(fmt.Sprintf("Task %d %s: %s", task.GetId(), task.GetStatus(), cmp.Or(task.GetMessage(), task.GetWaiting())), ": "))
	}
	if results := valuesOf(seen.GetResults()); len(results) > 0 {
		if err := command.YAML(&text, results); err != nil {
			return err
		}
	}
	for _, output := range []string{seen.GetStdout(), seen.GetStderr()} {
		if output != "" {
			fmt.Fprintln(&text, strings.TrimRight(output, "\n"))
		}
	}
	_, err := io.WriteString(w, termsafe.Text(text.String()))
	return err
}
