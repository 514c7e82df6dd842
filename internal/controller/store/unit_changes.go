package store

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file checks and makes the changes that a hook asks for.

// maxWord bounds the names and stamps that an agent sends.
const maxWord = 512

// maxEntered bounds the relations that a unit is in. It leaves room for peers, and for those that have gone.
const maxEntered = 4 * domain.MaxRelations

// makeImmediateChanges makes those that do not wait for the hook to succeed, and reports whether anything changed.
func (tx *tx) makeImmediateChanges(unit *domain.Unit, changes domain.UnitChanges) (bool, error) {
	status, err := tx.nextStatus(unit.Workload, changes.Workload)
	if err != nil {
		return false, err
	}
	version := unit.WorkloadVersion
	if changes.WorkloadVersion != nil {
		version = cut(*changes.WorkloadVersion, domain.MaxStatusMessage)
	}
	changed := status != unit.Workload || version != unit.WorkloadVersion
	unit.Workload, unit.WorkloadVersion = status, version
	led, err := tx.changeAsLeader(*unit, changes)
	return changed || led, err
}

// nextStatus returns the present status itself unless the wanted one says something else.
func (tx *tx) nextStatus(present, wanted *domain.WorkloadStatus) (*domain.WorkloadStatus, error) {
	if wanted == nil {
		return present, nil
	}
	switch wanted.State {
	case domain.WorkloadActive, domain.WorkloadBlocked, domain.WorkloadWaiting, domain.WorkloadMaintenance:
	default:
		return nil, domain.NotValidf("status %.40q is not active, blocked, waiting or maintenance", wanted.State)
	}
	next := &domain.WorkloadStatus{State: wanted.State, Message: cut(wanted.Message, domain.MaxStatusMessage), Since: tx.now}
	if next.Same(present) {
		return present, nil
	}
	return next, nil
}

// makeBufferedChanges makes those of a hook that has succeeded, and reports whether anything changed.
func (tx *tx) makeBufferedChanges(unit *domain.Unit, changes domain.UnitChanges) (changed bool, _ error) {
	if changes.Ports != nil {
		ports := *changes.Ports
		if err := checkPorts(ports); err != nil {
			return false, err
		}
		changed = len(ports)+len(unit.Ports) > 0 && !reflect.DeepEqual(ports, unit.Ports)
		unit.Ports = ports
	}
	if len(changes.AddStorage) > 0 && unit.Life == domain.Alive {
		archive, err := tx.Charm(unit.Charm.SHA256)
		if err != nil {
			return false, err
		}
		if err := tx.addStorage(unit, archive.Definition, changes.AddStorage); err != nil {
			return false, err
		}
		changed = true
	}
	if len(changes.State) == 0 {
		return changed, nil
	}
	state, err := tx.UnitState(unit.Key)
	if err != nil {
		return false, err
	}
	state, stateChanged, err := mergeValues(state, changes.State, "unit's state", domain.MaxUnitState)
	if err != nil || !stateChanged {
		return changed, err
	}
	return true, tx.put(state, `REPLACE INTO unit_state (model, application, number, record) VALUES (?, ?, ?, ?)`,
		unit.Key.Model, unit.Key.Name.Application(), unit.Key.Name.Number())
}

// mergeValues returns a copy of values with the changes made, in which nil deletes a key.
func mergeValues(values map[string]string, changes map[string]*string, what string, limit int) (_ map[string]string, changed bool, _ error) {
	merged := map[string]string{}
	maps.Copy(merged, values)
	for key, value := range changes {
		if value == nil {
			delete(merged, key)
		} else {
			merged[key] = *value
		}
	}
	if size := domain.SizeOf(merged); size > limit {
		return nil, false, domain.NotValidf("the %s would take %d bytes, and the limit is %d", what, size, limit)
	}
	return merged, !maps.Equal(values, merged), nil
}

// addStorage gives a unit more instances of storage. The caller saves it.
func (tx *tx) addStorage(unit *domain.Unit, definition charm.Definition, more map[string]int) error {
	unit.Storage = slices.Clone(unit.Storage)
	for _, name := range slices.Sorted(maps.Keys(more)) {
		count := more[name]
		if count < 0 || count > domain.MaxUnitStorage-len(unit.Storage) {
			return domain.NotValidf("cannot add %d of storage %.100q: a unit has up to %d instances of storage", count, name, domain.MaxUnitStorage)
		}
		if err := domain.CheckStorageCount(definition, name, unit.StorageCount(name)+count); err != nil {
			return err
		}
		for range count {
			number, err := tx.nextNumber(unit.Key.Model, storageSequence)
			if err != nil {
				return err
			}
			unit.Storage = append(unit.Storage, domain.NewStorageID(name, number))
		}
	}
	return nil
}

func checkPorts(ports []domain.OpenPort) error {
	if len(ports) > domain.MaxOpenPorts {
		return domain.NotValidf("a unit may open up to %d ranges of ports", domain.MaxOpenPorts)
	}
	for _, port := range ports {
		if len(port.Range) > maxWord || len(strings.Join(port.Endpoints, ",")) > domain.MaxStatusMessage {
			return domain.NotValidf("the ports %.40q, or their endpoints, are too long", port.Range)
		}
	}
	return nil
}

// checkCommit bounds the parts of a commit that are stored as they are.
func checkCommit(commit domain.HookCommit) error {
	p := commit.Progress
	words := append(domain.Strings(p.Storage), string(p.Charm), p.CharmURL, string(p.Config), string(p.LeaderSettings))
	if len(p.Storage) > domain.MaxUnitStorage || len(p.Relations) > maxEntered || slices.ContainsFunc(words, func(word string) bool { return len(word) > maxWord }) {
		return domain.NotValidf("the progress of unit %s is too large", commit.Unit)
	}
	var hooks []domain.Hook
	if commit.Ran != nil {
		hooks = append(hooks, commit.Ran.Hook)
	}
	if commit.Failure != nil {
		hooks = append(hooks, commit.Failure.Hook)
	}
	return checkHooks(hooks...)
}

func checkHooks(hooks ...domain.Hook) error {
	for _, hook := range hooks {
		event := hook.Relation
		if len(hook.Kind)+len(hook.Storage)+len(event.Endpoint) > maxWord || len(event.RemoteApplication)+len(event.RemoteUnit)+len(event.Departing) > maxWord {
			return domain.NotValidf("the name of hook %.40q is too long", hook.Name())
		}
	}
	return nil
}

func boundedFailure(failure *domain.HookFailure) *domain.HookFailure {
	if failure == nil {
		return nil
	}
	bounded := *failure
	bounded.Reason = cut(failure.Reason, domain.MaxStatusMessage)
	last := failure.Output[max(len(failure.Output)-domain.MaxFailureLines, 0):]
	bounded.Output = lists.Map(last, func(line string) string { return cut(line, domain.MaxFailureLine) })
	return &bounded
}

// cut shortens text to a number of bytes, without splitting a character.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}
