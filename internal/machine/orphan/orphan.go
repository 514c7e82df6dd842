// Package orphan lets a uniter tear down a unit that was removed while its agent was away. The controllers do not wait
// for an agent that is down, and have forgotten the unit. Its workload would otherwise run on, with nothing to stop it.
package orphan

import (
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// Unit stands in for the controllers, for one unit. Its feed shows a forced removal, so a hook that fails is skipped.
// As their API, it accepts and drops whatever the hooks change, and refuses what only the controllers could answer.
type Unit struct {
	Feed unitfeed.Feed
	// Entry is what a roster would have for it.
	Entry unitfeed.Entry

	known    unitfiles.LastKnown
	finished func()
}

// Load returns the orphan that has these files, or nil if they are of a unit that the roster has, or may not have been removed:
// a restored cluster lacks the units that were added after its backup. destroy is the application whose storage is to go, if any.
// finished is called once the unit's files have been deleted.
func Load(files unitfiles.Unit, roster *unitfeed.Roster, destroy domain.ApplicationUUID, finished func()) (*Unit, error) {
	known, err := files.LoadLastKnown()
	told := &known.Assignment
	if err != nil || told.Application == "" || known.Generation != roster.Generation || roster.Units[told.Unit.Key.Name].Application == told.Application {
		return nil, err
	}
	record, err := files.Load()
	if err != nil || record.Application != told.Application {
		return nil, err
	}
	told.Goal.Dying, told.Unit.Life, told.Unit.Forced = true, domain.Dying, true
	told.Unit.Incarnation, told.Unit.DestroyStorage = record.Incarnation, destroy == told.Application
	u := &Unit{known: known, finished: finished, Entry: unitfeed.Entry{Application: told.Application, Charm: told.Unit.Charm.SHA256, DestroyStorage: told.Unit.DestroyStorage}}
	return u, u.show(record.Committed)
}

// show has the feed show the unit, with a commit as its last.
func (u *Unit) show(committed domain.HookNumber) error {
	told := u.known.Assignment
	told.Unit.LastHook = committed
	assignment, err := storedjson.Marshal(told)
	if err != nil {
		return err
	}
	environment, err := storedjson.Marshal(u.known.Environment)
	if err != nil {
		return err
	}
	return u.Feed.Apply(&musterv1.UnitsUpdate{
		Complete: true, Generation: u.known.Generation, Environment: environment, Changed: map[string][]byte{string(told.Unit.Key.Name): assignment},
	})
}
