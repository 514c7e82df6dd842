package diagnosis

import (
	"fmt"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Operation is a rolling operation, of any model, that is under way or could be resumed.
type Operation struct {
	domain.Operation
	ModelName string
	Tasks     []domain.Task
}

// stoppedOperations says nothing unless one has stopped.
func (e Evidence) stoppedOperations() (findings []Finding) {
	for _, o := range e.Operations {
		failed, found := lists.Find(o.Tasks, func(task domain.Task) bool {
			return task.Status == domain.TaskFailed || task.Status == domain.TaskAborted
		})
		if !o.Rolling.Stopped || !found {
			continue
		}
		left := lists.Filter(o.Tasks, func(task domain.Task) bool { return task.Status == domain.TaskPending })
		severity := Problem
		if len(left) == 0 {
			// No machine is kept waiting.
			severity = Warning
		}
		findings = append(findings, Finding{
			Check: Machines, Severity: severity, Subject: fmt.Sprintf("operation %d of model %s", o.ID, o.ModelName),
			Message: fmt.Sprintf("the %s has stopped at machine %s, with %d more to do: %s", o.Kind, failed.Machine, len(left), failed.Reason),
			NextStep: fmt.Sprintf(`fix the cause and run "muster resume-operation -m %s %d", or give up with "muster cancel-operation -m %[1]s %[2]d"`,
				o.ModelName, o.ID),
		})
	}
	return findings
}
