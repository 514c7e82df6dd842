package store

import (
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// SetLabel gives machines a label by hand or, if it is "", takes theirs away.
type SetLabel struct {
	Model domain.ModelUUID   `json:"model"`
	IDs   []domain.MachineID `json:"ids"`
	Label string             `json:"label,omitempty"`
}

// Relabelled is the label that a machine had before SetLabel, which may be the one that it has now.
type Relabelled struct {
	ID       domain.MachineID `json:"id"`
	Previous string           `json:"previous,omitempty"`
	// Declared means that apply counted the machine under its previous label.
	Declared bool `json:"declared,omitempty"`
}

func (c SetLabel) apply(tx *tx) (done []Relabelled, _ error) {
	if _, err := tx.openModel(c.Model); err != nil {
		return nil, err
	}
	if len(c.IDs) == 0 {
		return nil, domain.NotValidf("no machine given")
	}
	if c.Label != "" {
		if err := declaration.CheckHandLabel(c.Label); err != nil {
			return nil, err
		}
	}
	members, ruled, err := tx.labelRule(c.Model, c.Label)
	if err != nil {
		return nil, err
	}
	for _, id := range c.IDs {
		machine, err := tx.Machine(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, err
		}
		done = append(done, Relabelled{ID: id, Previous: machine.Label, Declared: machine.Label != "" && !machine.LabelledByHand})
		if machine.Label != c.Label {
			// A machine that joins a label takes its rule. One that starts a new label brings its own.
			if members || c.Label == "" {
				machine.Group.OnePerZone = ruled && !id.IsContainer()
			}
			if err := tx.labelByHand(machine, c.Label); err != nil {
				return nil, err
			}
		}
	}
	return done, nil
}

// labelByHand also marks a host's containers: they were declared under its previous label, so
// under another they would be surplus.
func (tx *tx) labelByHand(machine domain.Machine, label string) error {
	containers, err := tx.Containers(machine.Key)
	if err != nil {
		return err
	}
	machine.Label = label
	for _, marked := range append(containers, machine) {
		marked.LabelledByHand = marked.Label != ""
		if err := tx.putMachine(marked); err != nil {
			return err
		}
	}
	return nil
}

// relabel gives a machine a label under which a declaration counts it. Nothing else about it changes.
func (tx *tx) relabel(key domain.MachineKey, label string) error {
	machine, err := tx.Machine(key)
	if err != nil || machine.Label == label && !machine.LabelledByHand {
		return err
	}
	machine.Label, machine.LabelledByHand = label, false
	return tx.putMachine(machine)
}

func (c SetLabel) audit(_ []Relabelled, _ int) AuditAction {
	return AuditAction{Action: "set-label", Model: c.Model, Machines: c.IDs, Details: details("label", c.Label, "clear", ifSet(c.Label == ""))}
}

// AddLabelledMachines is AddMachines with a label. If it adds containers, their new hosts get none.
type AddLabelledMachines struct {
	AddMachines
	Label string `json:"label"`
}

func (c AddLabelledMachines) apply(tx *tx) (Added, error) {
	added, err := c.AddMachines.apply(tx)
	if err != nil {
		return added, err
	}
	asked := lists.Filter(added.IDs, func(id domain.MachineID) bool { return id.IsContainer() == (c.Placement.Kind == placement.Container) })
	_, err = SetLabel{Model: c.Model, IDs: asked, Label: c.Label}.apply(tx)
	return added, err
}

func (c AddLabelledMachines) audit(added Added, format int) AuditAction {
	action := c.AddMachines.audit(added, format)
	action.Details["label"] = c.Label
	return action
}
