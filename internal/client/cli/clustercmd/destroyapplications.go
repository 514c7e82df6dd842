package clustercmd

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// describeApplications returns a line for each application of some models. They
// are only shown, so a failure to read them does not stop the command.
func (r *teardownRun) describeApplications(ctx context.Context, conn *command.Conn, models []string) (lines []string) {
	for _, model := range models {
		status, err := conn.ReadStatus(ctx, model)
		if err != nil && !errors.Is(err, errors.NotFound) {
			r.env.Warnf("cannot list the applications of model %q: %s", model, command.Message(err))
		}
		for _, application := range status.GetApplications() {
			lines = append(lines, "model "+model+": "+describe.Application(application))
		}
	}
	return lines
}
