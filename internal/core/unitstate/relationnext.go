package unitstate

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// routine is a Save that is of no interest to people.
func routine(r Record, why string) Step {
	return Step{Kind: Save, Record: r, Why: why, Routine: true}
}

// nextToEnter returns the step, if one is needed, that enters a living unit in a relation.
func (r Record) nextToEnter(v View) (Step, bool) {
	if !r.Progress.Installed || r.Progress.Removed || r.Progress.Charm != v.Goal.Charm {
		return Step{}, false
	}
	for _, id := range slices.Sorted(maps.Keys(v.Related)) {
		s, _ := v.side(id)
		if _, entered := r.Relations[id]; entered || s.Life != domain.Alive || !s.isUsable(v) {
			continue
		}
		known := RelationRecord{Endpoint: s.local.Name, Remote: s.remote.Application, Implicit: s.isImplicit()}
		if known.Implicit {
			return save(r.enter(id, known).restate(v), "entering the relation "+s.String()), true
		}
		return r.run(known.hook(domain.RelationCreated, id, "")), true
	}
	return Step{}, false
}

// nextInRelations returns the step, if one is needed, for the relations that the unit is in.
func (r Record) nextInRelations(v View) (Step, bool) {
	ids := slices.Sorted(maps.Keys(r.Relations))
	for _, id := range ids {
		if known := r.Relations[id]; known.Joined != "" {
			return r.run(known.hook(domain.RelationChanged, id, known.Joined)), true
		}
	}
	if !v.Goal.Dying && r.statusIsStarved(v) {
		return r.run(domain.Hook{Kind: domain.UpdateStatus}), true
	}
	// The relations take turns, so that a busy one does not hold up the others.
	turn, _ := slices.BinarySearch(ids, r.LastRelation+1)
	for _, id := range slices.Concat(ids[turn:], ids[:turn]) {
		if step, needed := r.nextInRelation(v, id); needed {
			return step, true
		}
	}
	return Step{}, false
}

// statusIsStarved reports whether relation hooks have kept update-status waiting for a whole interval.
func (r Record) statusIsStarved(v View) bool {
	due := r.statusDue(v)
	return r.Attempt.Hook.Relation.Endpoint != "" && !due.IsZero() && v.Now.Sub(due) >= v.Environment.UpdateStatusInterval
}

func (r Record) nextInRelation(v View, id domain.RelationID) (Step, bool) {
	known := r.Relations[id]
	s, exists := v.sideOf(id, known)
	if !exists && v.Related[id] == nil && slices.Contains(v.Relations, id) && !v.Goal.Dying {
		// Telling a charm that a relation has gone can destroy data, so only the assignment is believed on that.
		return Step{}, false
	}
	ended := !exists || s.Life != domain.Alive
	leaving := ended || v.Goal.Dying
	if !leaving && (known.Implicit || !s.isUsable(v)) {
		return Step{}, false
	}
	if unit := known.firstGone(s, leaving); unit != "" {
		hook := known.hook(domain.RelationDeparted, id, unit)
		if hook.Relation.Departing = unit; v.Goal.Dying {
			hook.Relation.Departing = v.Unit.Key.Name
		}
		return r.run(hook), true
	}
	switch peer := known.Remote == v.Unit.Key.Name.Application(); {
	case !leaving:
		hook, owed := known.nextNews(s, id)
		return r.run(hook), owed
	case peer && v.Goal.Dying:
		return Step{}, false
	case peer || known.Implicit:
		return save(r.leave(id).restate(v), "leaving the relation of "+known.Endpoint+" with "+string(known.Remote)), true
	}
	return r.run(known.hook(domain.RelationBroken, id, "")), true
}

// firstGone returns the first known unit for which departed is owed, or "". With all, it is owed for each.
func (k RelationRecord) firstGone(s side, all bool) (first domain.UnitName) {
	for unit := range k.Units {
		if (all || s.counterpart(unit) == nil) && (first == "" || unit.Compare(first) < 0) {
			first = unit
		}
	}
	return first
}

// nextNews returns the next joined or changed hook. Units take turns for changed, so that a busy one hides no other.
func (k RelationRecord) nextNews(s side, id domain.RelationID) (_ domain.Hook, owed bool) {
	if s.version("") != k.Application {
		return k.hook(domain.RelationChanged, id, ""), true
	}
	var changed domain.UnitName
	itsTurn := false
	for unit, version := range s.counterparts() {
		switch shown, joined := k.Units[unit]; {
		case !joined:
			return k.hook(domain.RelationJoined, id, unit), true
		case shown == version || itsTurn:
		case unit.Compare(k.LastChanged) > 0:
			changed, itsTurn = unit, true
		case changed == "":
			changed = unit
		}
	}
	return k.hook(domain.RelationChanged, id, changed), changed != ""
}

// nextToCatchUp returns the step, if one is needed, that tells the controllers of a unit that owes no relation hook.
func (r Record) nextToCatchUp(v View) (Step, bool) {
	behind := false
	for id, known := range r.Relations {
		s, exists := v.sideOf(id, known)
		if !exists || !s.isUsable(v) {
			continue
		}
		latest := s.latest()
		isLatest := func(p domain.UnitProgress) bool {
			return p.Relations[id].Seen != nil && *p.Relations[id].Seen == latest
		}
		if !isLatest(r.Progress) || !isLatest(v.Unit.Progress) {
			r.Progress.Relations, behind = with(r.Progress.Relations, id, domain.RelationProgress{Seen: &latest}), true
		}
	}
	if !behind {
		return Step{}, false
	}
	return routine(r.restate(v), "up to date in its relations"), true
}
