package store

import (
	"maps"
	"slices"
	"sync"

	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Topic is something that can be watched.
type Topic struct {
	subject subject
	machine domain.MachineKey
	model   domain.ModelUUID
}

type subject int

const (
	settingsSubject subject = iota
	controllersSubject
	anyMachineSubject
	provisioningSubject
	dyingSubject
	machineSubject
	machineUnitsSubject
	// relationDataSubject is a change to UnitsOn that touches only the data of other machines' units.
	relationDataSubject
	applicationsSubject
	rosterSubject
	charmFilesSubject
	rollingSubject
	// Only a [Journal] follows the rest.
	operationsSubject
	auditSubject
	auditPrunedSubject
	nodesSubject
	removalSubject
)

// Settings covers the cluster record, clouds, models, users and binaries.
func Settings() Topic { return Topic{subject: settingsSubject} }

// Controllers covers all of [domain.Controllers].
func Controllers() Topic { return Topic{subject: controllersSubject} }

// AnyMachine covers every machine and attempt.
func AnyMachine() Topic { return Topic{subject: anyMachineSubject} }

// AnyProvisioning is AnyMachine without what started agents report of themselves.
func AnyProvisioning() Topic { return Topic{subject: provisioningSubject} }

// DyingMachines covers the machines that are dying.
func DyingMachines() Topic { return Topic{subject: dyingSubject} }

// Machine covers one machine, its attempts and its containers.
func Machine(key domain.MachineKey) Topic { return Topic{subject: machineSubject, machine: key} }

// UnitsOn covers a machine's units, and what their agent is told of their applications and relations.
func UnitsOn(key domain.MachineKey) Topic { return Topic{subject: machineUnitsSubject, machine: key} }

// Applications covers every change to a model's applications, units and relations.
func Applications(model domain.ModelUUID) Topic {
	return Topic{subject: applicationsSubject, model: model}
}

// Roster covers, in every model, which applications, units and relations exist, their life, whether
// an agent has taken each unit on, who leads, and the start of a refresh in batches.
func Roster() Topic { return Topic{subject: rosterSubject} }

// CharmFiles covers [Reader.CharmFiles].
func CharmFiles() Topic { return Topic{subject: charmFilesSubject} }

// RollingOperations covers those of every model, and their tasks.
func RollingOperations() Topic { return Topic{subject: rollingSubject} }

// Watch signals changes to this replica. Open it before reading, or a change
// could fall between the two.
type Watch struct {
	hub    *watchHub
	topics []Topic
	signal notify.Signal
	// The rest is guarded by the hub's lock.
	machines map[domain.MachineKey]struct{}
	replaced bool
	// beyondData is set by any change that is not of relationDataSubject.
	beyondData bool
}

// Watch starts watching. The caller must close the watch.
func (s *Store) Watch(topics ...Topic) *Watch {
	watch := &Watch{hub: &s.watches, topics: topics, signal: notify.NewSignal()}
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	for _, topic := range topics {
		if s.watches.byTopic[topic] == nil {
			s.watches.byTopic[topic] = map[*Watch]struct{}{}
		}
		s.watches.byTopic[topic][watch] = struct{}{}
	}
	return watch
}

// Changed yields once for any number of changes.
func (w *Watch) Changed() <-chan struct{} { return w.signal }

// Take returns the watched machines that have changed since it was last
// called. With all set, a snapshot has replaced the state and any may have.
func (w *Watch) Take() (machines []domain.MachineKey, all bool) {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	machines, all = slices.Collect(maps.Keys(w.machines)), w.replaced
	w.machines, w.replaced = nil, false
	return machines, all
}

// OnlyRelationData reports whether nothing but remote units' relation data has changed since it was last called.
func (w *Watch) OnlyRelationData() bool {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	only := !w.beyondData
	w.beyondData = false
	return only
}

// Close ends the watch.
func (w *Watch) Close() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	for _, topic := range w.topics {
		delete(w.hub.byTopic[topic], w)
		if len(w.hub.byTopic[topic]) == 0 {
			delete(w.hub.byTopic, topic)
		}
	}
}

type watchHub struct {
	mu       sync.Mutex
	byTopic  map[Topic]map[*Watch]struct{}
	journals []*Journal
}

// change is a topic that has changed, and by which machine if by one.
type change struct {
	topic   Topic
	machine domain.MachineKey
}

func (c change) isShared() bool { return c.topic == Settings() || c.topic == Controllers() }

func (h *watchHub) publish(changes []change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range changes {
		for _, journal := range h.journals {
			journal.changes.add(c)
		}
		onlyData := c.topic.subject == relationDataSubject
		if onlyData {
			c.topic = UnitsOn(c.topic.machine)
		}
		for watch := range h.byTopic[c.topic] {
			watch.beyondData = watch.beyondData || !onlyData
			if c.machine.ID != "" {
				if watch.machines == nil {
					watch.machines = map[domain.MachineKey]struct{}{}
				}
				watch.machines[c.machine] = struct{}{}
			}
			watch.signal.Notify()
		}
	}
}

func (h *watchHub) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, journal := range h.journals {
		journal.changes.Replaced = true
	}
	for _, watches := range h.byTopic {
		for watch := range watches {
			watch.replaced, watch.beyondData = true, true
			watch.signal.Notify()
		}
	}
}
