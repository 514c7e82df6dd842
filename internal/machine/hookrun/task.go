package hookrun

import (
	"fmt"

	"github.com/muster-ha/muster/internal/machine/hooktool"
)

// Task is an action to run, and what its tools have set.
type Task = hooktool.Task

// dispatchPath is where a charm without a dispatch file has the hook or action.
func (r Request) dispatchPath() string {
	if r.Task != nil {
		return "actions/" + r.Task.Action
	}
	return "hooks/" + r.Hook.Name()
}

func taskVariables(request Request) map[string]string {
	task := request.Task
	if task == nil {
		return nil
	}
	return map[string]string{
		"JUJU_DISPATCH_PATH": request.dispatchPath(),
		"JUJU_ACTION_NAME":   task.Action,
		"JUJU_ACTION_UUID":   fmt.Sprint(task.ID),
		"JUJU_ACTION_TAG":    fmt.Sprintf("action-%d", task.ID),
	}
}
