package wait

import (
	"cmp"
	"context"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// AllOf is reached when each of some goals in one model is.
func AllOf(goals ...Goal) (all Goal) {
	for _, goal := range goals {
		all.Watch, all.WatchUnits = cmp.Or(all.Watch, goal.Watch), cmp.Or(all.WatchUnits, goal.WatchUnits)
	}
	all.Check = func(ctx context.Context, conn *command.Conn) (verdict Verdict, _ error) {
		for _, goal := range goals {
			part, err := goal.Check(ctx, conn)
			if err != nil {
				return Verdict{}, err
			}
			verdict.Subjects, verdict.Evidence = append(verdict.Subjects, part.Subjects...), append(verdict.Evidence, part.Evidence...)
			verdict.Stalled = cmp.Or(verdict.Stalled, part.Stalled)
		}
		return verdict, nil
	}
	return all
}
