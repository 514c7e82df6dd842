package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Changes sums up what some entries of the log have changed.
type Changes struct {
	// Replaced means that a snapshot has replaced the state, so anything may have changed.
	Replaced bool
	// Shared covers the topics [Settings] and [Controllers].
	Shared bool
	// Nodes covers what is remembered of nodes, such as a quarantine.
	Nodes bool
	// AuditPruned means that the audit log has lost its oldest entries.
	AuditPruned bool
	// Models has the rest. An audit entry that is about no model is under "".
	Models map[domain.ModelUUID]*ModelChanges
}

// ModelChanges is one model's part of [Changes].
type ModelChanges struct {
	Machines map[domain.MachineID]bool
	// Provisioning is false if the machines have changed only in what their agents report.
	Provisioning bool
	Applications bool
	// Operations covers their tasks too, with their messages and output.
	Operations bool
	Audit      bool
	// Removal means that a machine or a unit has gone.
	Removal bool
}

// In returns a model's changes, which it adds if need be.
func (c *Changes) In(model domain.ModelUUID) *ModelChanges {
	if c.Models == nil {
		c.Models = map[domain.ModelUUID]*ModelChanges{}
	}
	if c.Models[model] == nil {
		c.Models[model] = &ModelChanges{Machines: map[domain.MachineID]bool{}}
	}
	return c.Models[model]
}

// AddMachine notes that a machine has changed.
func (c *Changes) AddMachine(key domain.MachineKey) { c.In(key.Model).Machines[key.ID] = true }

func (c *Changes) add(made change) {
	switch topic := made.topic; topic.subject {
	case settingsSubject, controllersSubject:
		c.Shared = true
	case nodesSubject:
		c.Nodes = true
	case auditPrunedSubject:
		c.AuditPruned = true
	case anyMachineSubject:
		c.AddMachine(made.machine)
	case provisioningSubject:
		c.In(made.machine.Model).Provisioning = true
	case applicationsSubject:
		c.In(topic.model).Applications = true
	case machineUnitsSubject:
		c.In(topic.machine.Model).Applications = true
	case operationsSubject:
		c.In(topic.model).Operations = true
	case auditSubject:
		c.In(topic.model).Audit = true
	case removalSubject:
		c.In(topic.model).Removal = true
	default:
		// The other topics come with one of those.
	}
}

// Journal gathers every change to this replica, for a reader that looks at its own pace.
// Open it before reading, or a change could fall between the two.
type Journal struct {
	hub *watchHub
	// changes is guarded by the hub's lock.
	changes Changes
}

// Journal starts gathering. The caller must close the journal.
func (s *Store) Journal() *Journal {
	journal := &Journal{hub: &s.watches}
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	s.watches.journals = append(s.watches.journals, journal)
	return journal
}

// Take returns what has changed since it was last called.
func (j *Journal) Take() Changes {
	j.hub.mu.Lock()
	defer j.hub.mu.Unlock()
	changes := j.changes
	j.changes = Changes{}
	return changes
}

// Close ends the journal.
func (j *Journal) Close() {
	j.hub.mu.Lock()
	defer j.hub.mu.Unlock()
	j.hub.journals = slices.DeleteFunc(j.hub.journals, func(other *Journal) bool { return other == j })
}
