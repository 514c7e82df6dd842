package agent

import (
	"cmp"
	"context"
	"fmt"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// RecoveryPlan is what a recovery will do.
type RecoveryPlan struct {
	Cluster    string
	Survivor   NamedMachine
	Generation uint64
	// LastEntry is where this machine's copy of the log ends.
	LastEntry    uint64
	APIAddresses []string
	// Moved means that clients know none of APIAddresses.
	Moved bool
	// Destroying means that destroy-controller had begun.
	Destroying bool
	Demoted    []NamedMachine
	Held       []HeldMachine
	// Unknown are the instances that have no record, named by their marks.
	Unknown []NamedMachine
	// Kept is where the present replica and config will be.
	Kept string
}

// NamedMachine is a machine as an operator knows it.
type NamedMachine struct {
	// Model is the model's name, or its UUID if it is not on record.
	Model string
	ID    domain.MachineID
	// Hostname and Instance are "" for a machine that has no node on record.
	Hostname string
	Instance domain.InstanceID
}

func (m NamedMachine) String() string {
	return fmt.Sprintf("machine %s of model %s (%s)", m.ID, m.Model, cmp.Or(m.Hostname, "no node on record"))
}

// HeldMachine is a machine that was being added or removed.
type HeldMachine struct {
	NamedMachine
	domain.Hold
}

// plan describes a command by the outcome of its dry run. instance is the survivor's.
func (s *survivor) plan(ctx context.Context, command store.StartGeneration, outcome store.Regeneration, instance domain.Instance) (RecoveryPlan, error) {
	models, err := store.Read(ctx, s.state, store.Reader.Models)
	if err != nil {
		return RecoveryPlan{}, err
	}
	modelNames := map[domain.ModelUUID]string{}
	for _, model := range models {
		modelNames[model.UUID] = model.Name
	}
	name := func(key domain.MachineKey, attempt domain.Attempt) NamedMachine {
		return NamedMachine{Model: cmp.Or(modelNames[key.Model], string(key.Model)), ID: key.ID, Hostname: attempt.NodeName(), Instance: attempt.Node()}
	}
	plan := RecoveryPlan{
		Cluster: s.old.Cluster.Name, Survivor: name(s.self.Key, s.self.Attempt), Generation: command.Generation,
		APIAddresses: s.old.Cluster.WithAPIPort(domain.Addresses(instance, "")),
		Moved:        s.moved(instance), Destroying: s.old.Cluster.Destroying, Kept: string(s.dir.Kept(command.Generation)),
	}
	plan.LastEntry, _ = s.state.Applied()
	for _, id := range outcome.Demoted {
		demoted, _ := s.old.ByID(id)
		plan.Demoted = append(plan.Demoted, name(demoted.Key, demoted.Attempt))
	}
	for _, held := range outcome.Findings.Held {
		attempt, found := held.Current()
		if last := len(held.Attempts) - 1; !found && last >= 0 && held.Machine.Life == domain.Dead {
			attempt = held.Attempts[last]
		}
		named := name(held.Key, attempt)
		plan.Held = append(plan.Held, HeldMachine{named, domain.ExplainHold(named.Model, *held.Machine, attempt)})
	}
	for _, unknown := range outcome.Findings.Unknown {
		plan.Unknown = append(plan.Unknown, name(domain.MarkedMachine(unknown.Mark), domain.Attempt{Instance: unknown}))
	}
	return plan, nil
}
