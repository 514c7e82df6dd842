package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// Declare makes a model match a declaration. The difference is found as the
// command is applied, so if it is sent several times, only the first adds anything.
type Declare struct {
	Model       domain.ModelUUID        `json:"model"`
	Declaration declaration.Declaration `json:"declaration"`
	Options     declaration.Options     `json:"options"`
	// Consent, unless nil, holds the only machines that may be removed.
	Consent *Consent `json:"consent,omitempty"`
}

// Consent is the removals that an operator has seen and agreed to.
type Consent struct {
	IDs []domain.MachineID `json:"ids"`
}

// Declared is what Declare did.
type Declared struct {
	Machines    []declaration.Entry `json:"machines,omitempty"`
	Removals    []Removal           `json:"removals,omitempty"`
	Controllers HAChanges           `json:"controllers,omitzero"`
}

func (c Declare) apply(tx *tx) (done Declared, err error) {
	if _, err := tx.openModel(c.Model); err != nil {
		return done, err
	}
	difference, err := c.compare(tx)
	if err != nil {
		return done, err
	}
	if err := c.rewrite(tx, difference); err != nil {
		return done, err
	}
	if c.Declaration.Controllers != 0 {
		if err := tx.checkSuperuser(`apply a file that has "controllers"`); err != nil {
			return done, err
		}
		if done.Controllers, err = (EnableHA{Count: c.Declaration.Controllers}).apply(tx); err != nil {
			return done, err
		}
	}
	done.Machines = difference.Existing
	for _, entry := range difference.Existing {
		if entry.Fate == declaration.Adopted || entry.Fate == declaration.Kept && !entry.Unlabelled {
			if err := c.label(tx, entry); err != nil {
				return done, err
			}
		}
	}
	if done.Removals, err = c.prune(tx, difference.Existing); err != nil {
		return done, err
	}
	for _, addition := range difference.Additions {
		added, err := c.add(tx, addition)
		if err != nil {
			return done, err
		}
		done.Machines = append(done.Machines, added...)
	}
	slices.SortFunc(done.Machines, func(a, b declaration.Entry) int { return a.ID.Compare(b.ID) })
	return done, tx.saveUserData(c.Model, c.Declaration.Machines)
}

// compare returns how the model's machines differ from the declaration.
func (c Declare) compare(tx *tx) (declaration.Difference, error) {
	provisionings, err := tx.Provisionings(c.Model)
	if err != nil {
		return declaration.Difference{}, err
	}
	if !tx.atFormat(2) {
		// Format 1 chooses the machines to prune without regard to their health.
		c.Options.Health = nil
		if c.Declaration.NeedsFormat2() {
			return declaration.Difference{}, domain.Conflictf("the file has keys that need format 2; apply it once upgrade-controller has finished on every controller")
		}
	}
	machines := lists.Map(provisionings, func(p domain.Provisioning) domain.Machine { return *p.Machine })
	return declaration.Diff(c.Declaration, machines, NodesOf(provisionings), c.Options)
}

// rewrite saves the machines that are renamed or updated.
func (c Declare) rewrite(tx *tx, difference declaration.Difference) error {
	if slices.ContainsFunc(difference.Existing, func(e declaration.Entry) bool { return slices.Contains(e.Updated, declaration.PoolKey) }) {
		if err := tx.checkSuperuser("change a machine's pool"); err != nil {
			return err
		}
	}
	for _, machine := range difference.Rewritten {
		if err := tx.putMachine(machine); err != nil {
			return err
		}
	}
	return nil
}

func (c Declare) label(tx *tx, entry declaration.Entry) error {
	return tx.relabel(domain.MachineKey{Model: c.Model, ID: entry.ID}, entry.Label)
}

// join makes a new machine one of its group.
func (c Declare) join(tx *tx, entry declaration.Entry, settings domain.GroupSettings) error {
	machine, err := tx.Machine(domain.MachineKey{Model: c.Model, ID: entry.ID})
	if err != nil {
		return err
	}
	if machine.Group = settings; !entry.Unlabelled {
		machine.Label = entry.Label
	}
	return tx.putMachine(machine)
}

func (c Declare) prune(tx *tx, entries []declaration.Entry) ([]Removal, error) {
	removal := RemoveMachines{Model: c.Model}
	for _, entry := range entries {
		if entry.Fate != declaration.Removed {
			continue
		}
		if c.Consent != nil && !slices.Contains(c.Consent.IDs, entry.ID) {
			return nil, domain.Conflictf("the model has changed, and machine %s would now go too; nothing was done. Run apply again", entry.ID)
		}
		removal.IDs = append(removal.IDs, entry.ID)
		if c.Options.Health[entry.ID] == declaration.Unhealthy && tx.atFormat(2) {
			removal.Down = append(removal.Down, entry.ID)
		}
	}
	for _, id := range removal.IDs {
		containers, err := tx.Containers(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, err
		}
		for _, container := range containers {
			if container.Life == domain.Alive && container.Label == "" {
				return nil, domain.Conflictf("cannot prune machine %s: it hosts %s, which has no label; remove that first", id, container.Key.ID)
			}
			if container.Life == domain.Alive && container.LabelledByHand {
				return nil, domain.Conflictf("cannot prune machine %s: it hosts %s, which was labelled by hand; remove that first", id, container.Key.ID)
			}
		}
	}
	if len(removal.IDs) == 0 {
		return nil, nil
	}
	return removal.apply(tx)
}

func (c Declare) add(tx *tx, addition declaration.Addition) (entries []declaration.Entry, err error) {
	if addition.Count == 0 {
		return nil, nil
	}
	if addition.UserData == declaration.HiddenUserData {
		return nil, domain.NotValidf("cannot add a machine with label %s: its user-data is %q, since the export lacked it; write the user data in the file", addition.Label, addition.UserData)
	}
	if addition.Pool != "" {
		if err := tx.checkSuperuser("add a machine from pool " + addition.Pool); err != nil {
			return nil, About("label "+addition.Label, err)
		}
	}
	command := AddMachines{Model: c.Model, Count: addition.Count, Base: addition.Base, Constraints: addition.Constraints, Placement: addition.Placement}
	if addition.Host != "" {
		command.Placement = placement.Directive{Kind: placement.Container, Value: string(addition.Host)}
	}
	added, err := command.apply(tx)
	if err != nil {
		return nil, About("label "+addition.Label, err)
	}
	settings := addition.Settings()
	for _, id := range added.IDs {
		entry := declaration.Entry{ID: id, Label: addition.Label, Fate: declaration.Added, Unlabelled: addition.Unlabelled}
		if err := c.join(tx, entry, settings); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
		for _, group := range addition.Containers {
			containers, err := c.add(tx, declaration.Addition{Host: id, Group: group})
			if err != nil {
				return nil, err
			}
			entries = append(entries, containers...)
		}
	}
	return entries, nil
}
