package simulation

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// diary is what a charm could know from the hooks that it has run. The rules of this file
// are those that Juju's charms rely on. They use neither UnitProgress nor its stamps.
type diary struct {
	installed, started, stopped, removed bool
	// leaving means that a teardown hook has begun.
	leaving bool
	// knowsLeader and knowsConfig say whether it has been told since install, or since upgrade-charm.
	knowsLeader, knowsConfig bool
	attached                 []domain.StorageID
	// charm is the archive that it takes itself for.
	charm domain.Digest
	// colour, password and epoch are what it was last told of.
	colour, password string
	epoch            uint64
	startedIn        unitstate.BootID
	// failed is zero unless it is in error.
	failed domain.Hook
	// last is what its latest hook was shown.
	last  unitstate.View
	books books
	// shown is what the latest relation hook read of the unit or application that it was about.
	shown     string
	relations relationDiary
}

// after returns the diary once a hook has succeeded, or counts as having done so.
func (d diary) after(hook domain.Hook, v unitstate.View, files domain.Digest) diary {
	d.failed, d.relations = domain.Hook{}, d.relations.after(hook, d.shown)
	switch hook.Kind {
	case domain.Install:
		d = diary{installed: true, charm: files, attached: d.attached, last: d.last, books: d.books}
	case domain.UpgradeCharm:
		d.charm, d.knowsConfig = files, false
	case domain.LeaderElected:
		d.knowsLeader, d.epoch, d.password = true, v.Goal.LeaderEpoch, v.LeaderSettings[settingKey]
	case domain.LeaderSettingsChanged:
		d.knowsLeader, d.password = true, v.LeaderSettings[settingKey]
	case domain.ConfigChanged:
		d.knowsConfig, d.colour = true, v.Config[option]
	case domain.Start:
		d.started, d.stopped, d.startedIn = true, false, v.Boot
	case domain.StorageAttached:
		d.attached = append(slices.Clip(d.attached), hook.Storage)
	case domain.StorageDetaching:
		d.attached = where(d.attached, func(id domain.StorageID) bool { return id != hook.Storage })
	case domain.Stop:
		d.stopped = true
	case domain.Remove:
		d.installed, d.started, d.removed, d.relations = false, false, true, nil
	}
	return d
}

func (d diary) running() bool { return d.started && !d.stopped }

func isTeardown(hook domain.Hook) bool {
	return hook.Kind == domain.StorageDetaching || hook.Kind == domain.Stop || hook.Kind == domain.Remove
}

// objection says why a hook may not run now, or is "".
func (d diary) objection(hook domain.Hook, v unitstate.View, files domain.Digest) string {
	has, ofRelation := slices.Contains(d.attached, hook.Storage), hook.Relation.Endpoint != ""
	switch {
	case files == "":
		return "the charm's files are not in place"
	case d.failed != domain.Hook{} && hook != d.failed:
		return d.failed.Name() + " has failed, and other hooks must wait"
	case hook == d.failed:
		return ""
	case isTeardown(hook) && !v.Goal.Dying:
		return "the unit is alive"
	case d.leaving && !isTeardown(hook):
		return "its teardown has begun"
	case hook.Kind == domain.StorageAttached && has, hook.Kind == domain.StorageDetaching && !has:
		return "it has been told that already"
	case hook.Kind == domain.Install && d.installed:
		return "it is installed"
	case hook.Kind == domain.Install && !slices.ContainsFunc(d.attached, func(id domain.StorageID) bool { return id.Name() == requiredStorage }):
		return "its storage is not attached"
	case !d.installed && hook.Kind != domain.Install && hook.Storage == "":
		return "it is not installed"
	case d.installed && files != d.charm && hook.Kind != domain.UpgradeCharm && !isTeardown(hook) && (!ofRelation || !v.Goal.Dying):
		return "it has new files, and has not run upgrade-charm"
	case ofRelation:
		return d.relationObjection(hook, v)
	case (hook.Kind == domain.Stop || hook.Kind == domain.Remove) && d.relations.anyLeft():
		return "departed and broken come first"
	}
	rebooted := d.running() && d.startedIn != v.Boot
	switch hook.Kind {
	case domain.UpgradeCharm:
		return unless(files != d.charm, "its files are the same")
	case domain.ConfigChanged:
		return unless(d.knowsLeader, "it has not been told who leads")
	case domain.Start:
		return unless(rebooted || !d.running() && d.knowsConfig, "it has started, or has yet to run config-changed")
	case domain.UpdateStatus:
		return unless(d.running() && d.knowsConfig && !rebooted, "start or config-changed comes first")
	case domain.Stop:
		return unless(d.running(), "it is not running")
	case domain.Remove:
		return unless(!d.running() && len(d.attached) == 0, "stop and storage-detaching come first")
	}
	return ""
}

func unless(allowed bool, objection string) string {
	if allowed {
		return ""
	}
	return objection
}

// checkOrder runs as each hook begins.
func (u *uniter) checkOrder(f *folder, v unitstate.View, hook domain.Hook) {
	w, d := u.world, &f.diary
	if d.leaving && !v.Goal.Dying && u.deployer.attachedTo.generation > 1 {
		w.reached[unitRevived]++
		d.leaving = false
	}
	if why := d.objection(hook, v, f.files); why != "" {
		w.failf("%s runs %s, though %s", v.Unit.Key.Name, describeHook(hook), why)
	}
	if hook.Kind == domain.UpgradeCharm {
		w.reached[charmUpgraded]++
	}
	d.leaving, d.last = d.leaving || isTeardown(hook) && v.Goal.Dying, v
}

// noteSave follows the changes that an agent makes to its record with no hook.
func (u *uniter) noteSave(f *folder, v unitstate.View, next unitstate.Record) {
	w, d := u.world, f.diary
	if next.Commit != nil && next.Commit.Resign {
		w.reached[leadResigned]++
		u.deployer.attachedTo.unitChecks.disbelieve(v)
	}
	switch {
	case f.record.Running == unitstate.RunningTask:
		w.reached[actionCutShort]++
	case f.record.Running != "":
		w.reached[hookCutShort]++
		f.diary.failed = f.record.Attempt.Hook
	case d.failed != domain.Hook{} && next.Failure == nil:
		w.reached[hookSkipped]++
		resolved := v.Unit.Resolution != nil && w.workloads.skips[v.Unit.Resolution.Serial]
		deposed := d.failed.Kind == domain.LeaderElected && (v.Goal.LeaderEpoch == 0 || f.record.Resigned != 0)
		forced := w.workloads.forced[v.Unit.Key] || w.workloads.forced[domain.UnitKey{Model: v.Unit.Key.Model, Name: v.Unit.Principal}]
		if !resolved && !deposed && !forced {
			w.failf("%s skips %s, which no operator asked for", v.Unit.Key.Name, d.failed.Name())
		}
		seen := d.last
		seen.Boot = v.Boot
		files := f.files
		if files == "" {
			files = seen.Unit.Charm.SHA256
		}
		f.diary = d.after(d.failed, seen, files)
	}
}

// noteUnpacked allows for a refresh that is forced on a unit in error, which brings no upgrade-charm.
func (u *uniter) noteUnpacked(f *folder, v unitstate.View) {
	f.files = v.Unit.Charm.SHA256
	if f.diary.failed != (domain.Hook{}) && v.Unit.ForceRefresh {
		u.world.reached[refreshForced]++
		f.diary.charm = f.files
	}
}

// checkFinish runs before an agent deletes a unit's files.
func (u *uniter) checkFinish(f *folder) {
	if d := f.diary; d.installed || len(d.attached) > 0 {
		u.world.failf("%s is deleted before its teardown has ended", u.key().Name)
	} else if d.removed {
		u.world.reached[unitFinished]++
	}
}
