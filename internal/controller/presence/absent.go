package presence

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// AbsentAmong returns those of some started machines whose agent is down, and need not be waited for.
func AbsentAmong(ctx context.Context, agents Reader, machines []domain.MachineKey) (map[domain.MachineKey]bool, error) {
	byModel := map[domain.ModelUUID][]domain.MachineID{}
	for _, machine := range machines {
		byModel[machine.Model] = append(byModel[machine.Model], machine.ID)
	}
	absent := map[domain.MachineKey]bool{}
	for model, ids := range byModel {
		snapshot, err := agents.Snapshot(ctx, model, ids)
		if err != nil {
			return nil, errors.Annotate(err, "asking which agents are down")
		}
		for _, id := range ids {
			absent[domain.MachineKey{Model: model, ID: id}] = snapshot.Of(id) == Absent
		}
	}
	return absent, nil
}
