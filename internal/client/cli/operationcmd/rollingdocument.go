package operationcmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

// This file has what is printed of a machine's task, beyond what an action's has.

type commandDocument struct {
	Step       string `json:"step" yaml:"step"`
	Unit       string `json:"unit,omitempty" yaml:"unit,omitempty"`
	ReturnCode *int32 `json:"return-code,omitempty" yaml:"return-code,omitempty"`
	Message    string `json:"message,omitempty" yaml:"message,omitempty"`
	Stdout     string `json:"stdout,omitempty" yaml:"stdout,omitempty"`
	Stderr     string `json:"stderr,omitempty" yaml:"stderr,omitempty"`
	Dropped    uint64 `json:"bytes-dropped,omitempty" yaml:"bytes-dropped,omitempty"`
}

func describeCommand(c *musterv1.CommandOutput) commandDocument {
	return commandDocument{c.GetStep(), c.GetUnit(), c.ExitCode, c.GetMessage(), c.GetStdout(), c.GetStderr(), c.GetDropped()}
}

// ownMachine is "" for a unit's task.
func ownMachine(task *musterv1.Task) string {
	if task.GetUnit() != "" {
		return ""
	}
	return task.GetMachine()
}

// plainMachineTask says how the task stands, and then what each of its commands gave.
func plainMachineTask(seen *musterv1.GetTaskResponse) string {
	var text strings.Builder
	task := seen.GetTask()
	fmt.Fprintf(&text, "Task %d on machine %s %s", task.GetId(), task.GetMachine(), task.GetStatus())
	if why := cmp.Or(task.GetMessage(), task.GetWaiting()); why != "" {
		fmt.Fprintf(&text, ": %s", why)
	}
	text.WriteString("\n")
	for _, c := range seen.GetCommands() {
		fmt.Fprintf(&text, "\n%s %s\n", strings.TrimSpace(c.GetStep()+" "+c.GetUnit()), cmp.Or(c.GetMessage(), fmt.Sprintf("exited with %d", c.GetExitCode())))
		for _, output := range []string{c.GetStdout(), c.GetStderr()} {
			for line := range strings.Lines(output) {
				fmt.Fprintf(&text, "  %s\n", strings.TrimSuffix(line, "\n"))
			}
		}
		if c.GetDropped() > 0 {
			fmt.Fprintf(&text, "  (%d more bytes were dropped)\n", c.GetDropped())
		}
	}
	return text.String()
}
