package simulation

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/plugins"
)

// unitsEvery is how many seeds there are to each that has units, which takes several times as long.
const unitsEvery = 8

func hasUnits(seed uint64) bool { return seed%unitsEvery == 0 }

// relationsEvery is the same for those whose units have relations and actions too.
const relationsEvery = 2 * unitsEvery

func hasRelations(seed uint64) bool { return seed%relationsEvery == 0 }

// workloads is what a run with units has besides the clusters and the cloud.
type workloads struct {
	// dawn is what the agents' clocks showed as the run began. When update-status
	// is due depends on the time of day, which must not depend on earlier runs.
	dawn time.Time
	// failRate is the chance, in percent, that a hook goes wrong.
	failRate int
	// calm means that the faults have stopped.
	calm bool
	// related means that the charms have relations and actions.
	related bool

	folders map[folderKey]*folder
	beliefs map[leadKey]belief
	// madeFor, skips and forced are what the operator asked for.
	madeFor map[domain.MachineID]domain.UnitName
	skips   map[domain.Stamp]bool
	forced  map[domain.UnitKey]bool
	// wiped has the units that have lost a folder, and ran the actions that have begun.
	wiped map[domain.UnitKey]bool
	ran   map[actionRun]bool
	// sent has the relations that any machine has been told of.
	sent []domain.Relation
}

// folderKey names a unit on the disk that one attempt deployed.
type folderKey struct {
	claim plugins.Claim
	unit  domain.UnitName
}

// folder is a unit's files, which outlast its agent.
type folder struct {
	record unitstate.Record
	// files is the archive that was last unpacked.
	files domain.Digest
	diary diary
	// undo is the diary as it is to be if the last hook's changes are refused.
	undo diary
}

func newWorkloads() *workloads {
	return &workloads{
		dawn: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), calm: true,
		folders: map[folderKey]*folder{}, beliefs: map[leadKey]belief{},
		madeFor: map[domain.MachineID]domain.UnitName{}, skips: map[domain.Stamp]bool{}, forced: map[domain.UnitKey]bool{},
		wiped: map[domain.UnitKey]bool{}, ran: map[actionRun]bool{},
	}
}

// nextDay returns a copy of an opening's workloads, for a run to change.
func (l *workloads) nextDay() *workloads {
	next := newWorkloads()
	next.dawn, next.calm, next.madeFor = l.dawn.AddDate(0, 0, 1), false, maps.Clone(l.madeFor)
	next.related, next.sent = l.related, slices.Clone(l.sent)
	for key, f := range l.folders {
		next.folders[key] = new(*f)
	}
	return next
}

// calmUnits has the uniters drop their timers for update-status, whose commit would make up for a lost notice.
func (w *world) calmUnits() {
	w.workloads.calm = true
	for _, d := range w.deployers {
		for _, u := range d.uniters {
			u.task.wakeBy(time.Now())
		}
	}
}

// misbehaves is chance for what charms do only until the faults stop.
func (w *world) misbehaves(percent int) bool { return !w.workloads.calm && w.chance(percent) }

// read is store.Read of what is committed, where no error is expected.
func read[T any](c *cluster, from func(store.Reader) (T, error)) T {
	value, err := store.Read(context.Background(), c.store, from)
	c.ok(err)
	return value
}

func (c *cluster) applications() []domain.Application { return read(c, store.Reader.AllApplications) }

func (c *cluster) allUnits() (units []domain.Unit) {
	if c.workloads == nil {
		return nil
	}
	for _, application := range c.applications() {
		units = append(units, read(c, func(r store.Reader) ([]domain.Unit, error) { return r.Units(application.Key) })...)
	}
	return units
}

// aliveWithin returns those of the units that are alive on a machine, or in its containers.
func aliveWithin(units []domain.Unit, id domain.MachineID) []domain.Unit {
	return where(units, func(u domain.Unit) bool {
		return u.Life == domain.Alive && (u.Machine == id || strings.HasPrefix(string(u.Machine), string(id)+"/"))
	})
}

// nodeOf returns the node whose agent has joined as a unit's machine, or nil.
func (c *cluster) nodeOf(unit domain.Unit) *node {
	return c.agents.nodeFor(c.records[unit.Machine].Machine.Claim)
}

// awaitsUnits reports whether a dying machine says that it waits for its units.
func awaitsUnits(m *domain.Machine) bool {
	return m.Obstacle != nil && m.Obstacle.Kind == domain.HasUnits
}
