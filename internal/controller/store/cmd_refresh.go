package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// RefreshApplication gives an application another charm, or other resources.
type RefreshApplication struct {
	Application domain.ApplicationKey `json:"application"`
	Charm       domain.Charm          `json:"charm"`
	// Revision names only the resources that change. The store keeps those of the others that the charm declares.
	Revision domain.CharmRevision `json:"revision"`
	Config   charm.Config         `json:"config,omitempty"`
	Bindings domain.Bindings      `json:"bindings,omitempty"`
	Storage  map[string]int       `json:"storage,omitempty"`
	Trust    *bool                `json:"trust,omitempty"`
	// Switch allows a charm of another name, and ForceBase one that does not list the application's base.
	Switch     bool `json:"switch,omitempty"`
	ForceBase  bool `json:"force-base,omitempty"`
	ForceUnits bool `json:"force-units,omitempty"`
	// Batch is 0 to refresh every unit at once.
	Batch        int           `json:"batch,omitempty"`
	BatchTimeout time.Duration `json:"batch-timeout,omitempty"`
}

// Refreshed is the result of RefreshApplication.
type Refreshed struct {
	Revision domain.CharmRevision `json:"revision"`
	// Already means that the application and all its units had this revision.
	Already bool `json:"already,omitempty"`
	// Dropped names the options that were set, and that the new charm does not take.
	Dropped []string `json:"dropped,omitempty"`
}

// unsetBatchTimeout is part of the format: replicas of different releases must store the same.
const unsetBatchTimeout = 10 * time.Minute

func (c RefreshApplication) apply(tx *tx) (done Refreshed, err error) {
	info, before, _, err := tx.openApplication(c.Application)
	if err != nil {
		return done, err
	}
	if c.Batch < 0 || c.BatchTimeout < 0 {
		return done, domain.NotValidf("neither the size of a batch nor its timeout can be negative")
	}
	definition := c.Charm.Definition
	settings := Configure{Set: c.Config, Bindings: c.Bindings, Trust: c.Trust}
	after, _, err := settings.change(tx, info, before, definition)
	if err != nil {
		return done, err
	}
	if err := tx.checkMayShape(after); err != nil {
		return done, err
	}
	if after.Charm, err = c.revision(before); err != nil {
		return done, err
	}
	if after.Storage, err = domain.StorageCounts(definition, before.Storage, c.Storage); err != nil {
		return done, err
	}
	units, err := tx.aliveUnitContexts(c.Application)
	if err != nil {
		return done, err
	}
	if after.Charm.SHA256 != before.Charm.SHA256 {
		if err := c.checkFits(tx, info, after, units); err != nil {
			return done, err
		}
	}
	if err := tx.putCharm(c.Charm); err != nil {
		return done, err
	}
	target := after.Charm.Stamp()
	lags := func(u domain.UnitContext) bool { return u.Unit.Charm.Stamp() != target }
	done = Refreshed{Revision: after.Charm, Already: before.Charm.Stamp() == target && !slices.ContainsFunc(units, lags)}
	if after.Refresh, err = c.refreshUnits(tx, before, after, units); err != nil {
		return done, err
	}
	fitted, dropped := after.FittedTo(definition)
	if done.Dropped = dropped; after.Refresh == nil {
		// Until then, the units that have the old charm need its settings, and so would a rollback.
		after = fitted
	}
	tx.noteChange(Roster())
	if err := tx.putApplication(after); err != nil {
		return done, err
	}
	if err := cmp.Or(tx.refreshPeerRelations(after, definition), tx.noteAllUnits(after.Key)); err != nil {
		return done, err
	}
	return done, tx.deleteUnusedCharms()
}

// revision returns what the application is to run.
func (c RefreshApplication) revision(application domain.Application) (domain.CharmRevision, error) {
	old := application.Charm
	revision, err := revisionOf(c.Charm, c.Revision)
	if err != nil {
		return revision, err
	}
	if revision.Name != old.Name && !c.Switch {
		return revision, domain.Conflictf("application %s runs charm %q, and this is %q; --switch changes to another charm",
			application.Key.Name, old.Name, revision.Name)
	}
	resources := map[string]domain.Resource{}
	for name, resource := range old.Resources {
		if _, declared := c.Charm.Definition.Resources[name]; declared {
			resources[name] = resource
		}
	}
	maps.Copy(resources, revision.Resources)
	revision.Resources = resources
	if revision.Origin == domain.LocalCharm && old.Origin == domain.LocalCharm {
		if revision.Number = old.Number; revision.SHA256 != old.SHA256 {
			revision.Number++
		}
	}
	return revision, nil
}

// checkFits refuses a charm that the application's units could not run.
func (c RefreshApplication) checkFits(tx *tx, info ModelContext, application domain.Application, units []domain.UnitContext) error {
	definition := c.Charm.Definition
	if base := application.Base; base != (plugins.Base{}) && !domain.RunsOn(definition, base) && !c.ForceBase {
		return domain.NotValidf("application %s is on %s, and this charm lists only %s (--force-base refreshes all the same)",
			application.Key.Name, constraints.FormatBase(base), domain.ListedBases(definition))
	}
	for _, unit := range units {
		err := cmp.Or(
			checkArch(definition, application.Base, unit.Machine, unit.Instance),
			tx.checkRefreshedProfile(info, definition, application, unit),
			domain.CheckStorageKept(unit.Unit, definition),
		)
		if err != nil {
			return err
		}
	}
	return tx.checkRelationsKept(info, application, definition)
}

// refreshUnits gives the charm to the units that need not wait for a turn, and
// returns the refresh that is left for the others, or nil.
func (c RefreshApplication) refreshUnits(tx *tx, before, after domain.Application, units []domain.UnitContext) (*domain.Refresh, error) {
	target, waiting := after.Charm.Stamp(), false
	for _, unit := range units {
		if c.Batch > 0 && unit.Unit.Incarnation != "" && unit.Unit.Charm.Stamp() != target && !goesBack(unit.Unit, target) {
			waiting = true
		} else if err := tx.giveCharm(unit.Unit, after, c.Charm.Definition, c.ForceUnits); err != nil {
			return nil, err
		}
	}
	resumes := before.Refresh != nil && before.Charm.Stamp() == target
	if c.Batch == 0 || !waiting && !resumes {
		return nil, nil
	}
	refresh := &domain.Refresh{Batch: c.Batch, Timeout: cmp.Or(c.BatchTimeout, unsetBatchTimeout), ForceUnits: c.ForceUnits}
	var turn []domain.Unit
	if resumes {
		// The batch that stopped it is judged again.
		all := lists.Map(units, func(u domain.UnitContext) domain.Unit { return u.Unit })
		turn = lists.Filter(all, func(u domain.Unit) bool { return slices.Contains(before.Refresh.Turn, u.Key.Name) })
	}
	return refresh, tx.beginTurn(after.Key.Model, refresh, turn)
}

// goesBack reports whether a unit failed to upgrade from the charm that it is now to run again.
// Trying that hook again with the files that are being withdrawn would help nobody.
func goesBack(unit domain.Unit, target domain.Stamp) bool {
	failedUpgrade := unit.Failure != nil && unit.Failure.Hook.Kind == domain.UpgradeCharm
	return failedUpgrade && unit.Progress.Charm == target && unit.Charm.Stamp() != target
}

// giveCharm has a unit run its application's charm, with the storage that this requires.
func (tx *tx) giveCharm(before domain.Unit, application domain.Application, definition charm.Definition, force bool) error {
	after := before
	after.Charm = application.Charm
	target := after.Charm.Stamp()
	stillForced := before.ForceRefresh && before.Charm.Stamp() == target
	after.ForceRefresh = stillForced || goesBack(before, target) || force && (before.Failure != nil || before.Progress.Charm != target)
	// A rollback, or a refresh in batches, must end by itself even in a model that retries no hooks.
	unattended := goesBack(before, target) || force && application.Refresh != nil
	if unattended && before.Failure != nil && before.Resolution == nil {
		number, err := tx.nextNumber(before.Key.Model, refreshSequence)
		if err != nil {
			return err
		}
		after.Resolution = &domain.Resolution{Serial: domain.Stamp(fmt.Sprint("refresh-", number)), Hook: before.Failure.Hook}
	}
	lacking := map[string]int{}
	for name, spec := range definition.Storage {
		if has := before.StorageCount(name); has < spec.Min {
			lacking[name] = application.Storage[name] - has
		}
	}
	if err := tx.addStorage(&after, definition, lacking); err != nil {
		return err
	}
	return tx.replaceUnit(before, after)
}
