package wait

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Declared is reached when some of a model's machines have started, others have
// gone, and the controllers, if any are named, are highly available.
func Declared(model string, staying, going, controllers []string) Goal {
	return Goal{
		Watch: &musterv1.WatchMachinesRequest{Model: model},
		Check: func(ctx context.Context, conn *command.Conn) (verdict Verdict, err error) {
			if len(controllers) > 0 {
				if verdict, err = HighlyAvailable(controllers).Check(ctx, conn); err != nil {
					return Verdict{}, err
				}
				// The model may have machines of the same numbers.
				for i := range verdict.Subjects {
					verdict.Subjects[i].Name = "controller " + verdict.Subjects[i].Name
				}
			}
			status, err := conn.ReadStatus(ctx, model)
			if err != nil {
				return Verdict{}, err
			}
			verdict.Subjects = append(verdict.Subjects, judgeStarted(staying, status.GetMachines()).Subjects...)
			verdict.Subjects = append(verdict.Subjects, judgeRemoved(going, status.GetMachines(), nil).Subjects...)
			return verdict, nil
		},
	}
}
