package apiserver

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// review does the part of apply that the replicas cannot. It puts the machines'
// health in the command, and refuses a prune that may keep the wrong machine. It
// returns how each machine differs from its declaration.
func (s *server) review(ctx context.Context, command *store.Declare) (notes map[domain.MachineID]string, err error) {
	var at scene
	var choosesByHealth bool
	found, err := store.Read(ctx, s.store, func(r store.Reader) (_ []domain.Provisioning, err error) {
		if at, err = readScene(r, command.Model); err != nil {
			return nil, err
		}
		if choosesByHealth, err = r.HasFormat(2); err != nil {
			return nil, err
		}
		return selection(r, command.Model, nil)
	})
	if err != nil {
		return nil, err
	}
	if at.roll, err = s.Presence.Roll(ctx, command.Model, nil); err != nil {
		return nil, err
	}
	machines := make([]domain.Machine, len(found))
	started := map[domain.MachineID]declaration.Health{}
	command.Options.Health = map[domain.MachineID]declaration.Health{}
	for i, p := range found {
		if machines[i] = *p.Machine; p.Machine.Label == "" || p.Machine.Controller != nil {
			continue
		}
		health := at.healthOf(p)
		if p.Machine.Started() {
			started[p.Key.ID] = health
		}
		if choosesByHealth && health != declaration.Healthy {
			command.Options.Health[p.Key.ID] = health
		}
	}
	difference, err := declaration.Preview(command.Declaration, machines, command.Options)
	if domain.IsRefusal(err) {
		// The command is refused for the same reason, which the audit log then has.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	notes = map[domain.MachineID]string{}
	for _, entry := range difference.Existing {
		notes[entry.ID] = entry.Note
	}
	return notes, declaration.CheckPrune(at.model.Name, difference.Existing, started)
}

func (s scene) healthOf(p domain.Provisioning) declaration.Health {
	switch state := s.instanceStatus(p, shownAttempt(p)).GetState(); {
	case p.Machine.Started() && s.roll.Of(p.Key.ID) == presence.Absent, state == musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR,
		state == musterv1.InstanceState_INSTANCE_STATE_ERROR, state == musterv1.InstanceState_INSTANCE_STATE_STOPPED:
		return declaration.Unhealthy
	case p.Machine.Started() && s.roll.Of(p.Key.ID) != presence.Attached:
		return declaration.Undecided
	default:
		return declaration.Healthy
	}
}
