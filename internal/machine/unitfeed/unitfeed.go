// Package unitfeed holds what the controllers have told an agent about its units, and
// wakes only the workers that a change concerns.
package unitfeed

import (
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// Unit is the latest about one unit. It must not be modified.
type Unit struct {
	Assignment  *domain.UnitAssignment
	Environment *domain.HookEnvironment
	// Related has the relations whose ids the assignment lists.
	Related map[domain.RelationID]*unitstate.Relation
	// Generation is that of the cluster which said so.
	Generation uint64
}

// Entry is what a machine as a whole needs to know of a unit.
type Entry struct {
	Application domain.ApplicationUUID
	Charm       domain.Digest
	// DestroyStorage is that of domain.Unit.
	DestroyStorage bool
}

// Roster is all of a machine's units. It must not be modified.
type Roster struct {
	Units map[domain.UnitName]Entry
	// Stream counts the times that the agent has attached. Between two of them, it hears nothing.
	Stream int
	// Generation is the cluster's.
	Generation uint64
}

// Feed is the state of one stream of updates. Its zero value is detached.
type Feed struct {
	roster notify.Value[*Roster]

	mu          sync.Mutex
	stream      int
	generation  uint64
	environment *domain.HookEnvironment
	// units is nil while detached.
	units     map[domain.UnitName]*domain.UnitAssignment
	relations relations
	// changed has a channel for each unit that someone waits on.
	changed map[domain.UnitName]chan struct{}
}

// Roster returns the machine's units, or nil while detached, and a channel that closes when that changes.
func (f *Feed) Roster() (*Roster, <-chan struct{}) { return f.roster.Get() }

// Unit returns a unit, and a channel that closes when it changes. It is not known while
// the agent is detached, so that no hook begins on what may be out of date.
func (f *Feed) Unit(name domain.UnitName) (unit Unit, known bool, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed == nil {
		f.changed = map[domain.UnitName]chan struct{}{}
	}
	if f.changed[name] == nil {
		f.changed[name] = make(chan struct{})
	}
	unit = Unit{Assignment: f.units[name], Environment: f.environment, Related: f.relationsOf(f.units[name]), Generation: f.generation}
	return unit, unit.Assignment != nil && unit.Environment != nil, f.changed[name]
}

// OtherPorts returns the open ports of every unit but one.
func (f *Feed) OtherPorts(except domain.UnitName) map[domain.UnitName][]domain.OpenPort {
	f.mu.Lock()
	defer f.mu.Unlock()
	ports := map[domain.UnitName][]domain.OpenPort{}
	for name, assignment := range f.units {
		if name != except && len(assignment.Unit.Ports) > 0 {
			ports[name] = assignment.Unit.Ports
		}
	}
	return ports
}

// Detach forgets everything, until the next complete update.
func (f *Feed) Detach() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.units != nil {
		f.units, f.environment, f.relations = nil, nil, nil
		f.wakeAll()
		f.roster.Set(nil)
	}
}

// Apply takes in an update. One that cannot be read changes nothing.
func (f *Feed) Apply(update *musterv1.UnitsUpdate) error {
	environment, changed, err := decode(update)
	var related []domain.RelationUpdate
	if err == nil {
		related, err = decodeRelations(update)
	}
	if err != nil {
		return errors.Annotate(err, "reading news of the machine's units")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if update.GetComplete() {
		f.units, f.relations = map[domain.UnitName]*domain.UnitAssignment{}, relations{}
		f.stream, f.generation = f.stream+1, update.GetGeneration()
	} else if f.units == nil {
		return errors.New("the first news of the machine's units was not complete")
	}
	if environment != nil {
		f.environment = environment
	}
	if environment != nil || update.GetComplete() {
		f.wakeAll()
	}
	rosterChanged := update.GetComplete() || len(update.GetRemoved()) > 0
	for _, name := range update.GetRemoved() {
		delete(f.units, domain.UnitName(name))
		f.wake(domain.UnitName(name))
	}
	for name, assignment := range changed {
		rosterChanged = rosterChanged || f.units[name] == nil || entryOf(f.units[name]) != entryOf(assignment)
		f.units[name] = assignment
		f.wake(name)
	}
	f.applyRelations(related, update.GetRemovedRelations())
	if rosterChanged {
		roster := &Roster{Units: make(map[domain.UnitName]Entry, len(f.units)), Stream: f.stream, Generation: f.generation}
		for name, assignment := range f.units {
			roster.Units[name] = entryOf(assignment)
		}
		f.roster.Set(roster)
	}
	return nil
}

func entryOf(assignment *domain.UnitAssignment) Entry {
	return Entry{Application: assignment.Application, Charm: assignment.Unit.Charm.SHA256, DestroyStorage: assignment.Unit.DestroyStorage}
}

func (f *Feed) wake(name domain.UnitName) {
	if changed := f.changed[name]; changed != nil {
		close(changed)
		delete(f.changed, name)
	}
}

func (f *Feed) wakeAll() {
	for name := range f.changed {
		f.wake(name)
	}
}

func decode(update *musterv1.UnitsUpdate) (environment *domain.HookEnvironment, changed map[domain.UnitName]*domain.UnitAssignment, err error) {
	if encoded := update.GetEnvironment(); len(encoded) > 0 {
		if err := storedjson.Unmarshal(encoded, &environment); err != nil {
			return nil, nil, err
		}
	}
	changed = make(map[domain.UnitName]*domain.UnitAssignment, len(update.GetChanged()))
	for text, encoded := range update.GetChanged() {
		// The name becomes that of a folder.
		name, err := domain.ParseUnitName(text)
		if err != nil {
			return nil, nil, err
		}
		changed[name] = &domain.UnitAssignment{}
		if err := storedjson.Unmarshal(encoded, changed[name]); err != nil {
			return nil, nil, errors.Annotate(err, text)
		}
	}
	return environment, changed, nil
}
