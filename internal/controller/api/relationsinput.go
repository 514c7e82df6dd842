package api

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// checkRelationChanges refuses, before it reaches the log, a write that is too large whatever it is added to.
func checkRelationChanges(changes map[domain.RelationID]domain.RelationChanges) error {
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		for whose, settings := range []map[string]*string{changes[id].Unit, changes[id].Application} {
			size := 0
			for key, value := range settings {
				if value != nil {
					size += len(key) + len(*value)
				}
			}
			if size > domain.MaxRelationData {
				return domain.NotValidf("the %s's data in relation %d would take at least %d bytes, and the limit is %d",
					[]string{"unit", "application"}[whose], id, size, domain.MaxRelationData)
			}
		}
	}
	return nil
}

// checkRelationEvents checks the names in hooks, which status repeats in its messages.
func checkRelationEvents(running *domain.RunningHook, failure *domain.HookFailure) error {
	var events []domain.RelationEvent
	if running != nil {
		events = append(events, running.Hook.Relation)
	}
	if failure != nil {
		events = append(events, failure.Hook.Relation)
	}
	for _, event := range events {
		if _, err := domain.ParseApplicationName(string(event.RemoteApplication)); event.RemoteApplication != "" && err != nil {
			return err
		}
		for _, unit := range []domain.UnitName{event.RemoteUnit, event.Departing} {
			if _, err := domain.ParseUnitName(string(unit)); unit != "" && err != nil {
				return err
			}
		}
	}
	return nil
}
