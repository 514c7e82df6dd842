package logstore

import (
	"strconv"
	"sync"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// rememberedUnits is how many units back a UnitMachines is sure to remember.
const rememberedUnits = 50000

// UnitMachines remembers which machine each unit was seen on, so that a unit's last lines
// are still its own when they arrive after its record has gone. A unit never moves and
// its name is never used again, so what is remembered stays true. The zero value is empty.
type UnitMachines struct {
	mu              sync.Mutex
	recent, earlier map[domain.UnitKey]domain.MachineID
}

// Remember notes the units' machines.
func (m *UnitMachines) Remember(units []domain.Unit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, unit := range units {
		if m.recent == nil || len(m.recent) == rememberedUnits {
			m.recent, m.earlier = map[domain.UnitKey]domain.MachineID{}, m.recent
		}
		m.recent[unit.Key] = unit.Machine
	}
}

// Attribute returns the entity and message to store for a record that a machine sent. One that names
// a unit not known to be that machine's is kept as the machine's, with the claim in its message.
func (m *UnitMachines) Attribute(sender domain.MachineKey, record *musterv1.LogRecord) (Entity, string) {
	if record.GetUnit() == "" {
		return EntityOf(sender.ID), record.GetMessage()
	}
	unit := domain.UnitKey{Model: sender.Model, Name: domain.UnitName(record.GetUnit())}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent[unit] == sender.ID || m.earlier[unit] == sender.ID {
		return Entity(unit.Name.Tag()), record.GetMessage()
	}
	return EntityOf(sender.ID), record.GetMessage() + " unit=" + strconv.Quote(record.GetUnit())
}
