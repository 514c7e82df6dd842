package unitstate_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// relations is the controllers' record of them. A value is replaced, never changed, so a backup is a clone.
type relations map[domain.RelationID]domain.RelationUpdate

// applyToRelations makes an event of the form "VERB ID ARGUMENT..." happen, or returns false if it is not one.
func (w *world) applyToRelations(line string) bool {
	words := append(strings.Fields(line), "", "", "")
	number, _ := strconv.Atoi(words[1])
	id := domain.RelationID(number)
	switch relation, exists := w.relations[id]; words[0] {
	case "relate":
		if !exists {
			w.relate(id, words[2], domain.ApplicationName(words[3]), words[4])
		}
	case "declare":
		w.view.Definition.Endpoints = map[string]charm.Endpoint{"db": {}, "logs": {}, "ring": {}, words[1]: {}}
	case "write":
		w.changeData(id, domain.DataOwner(words[2]), func(data *domain.RelationData) {
			data.Version, data.Principal = w.stamp(), domain.UnitName(words[3])
		})
	case "depart":
		w.changeData(id, domain.DataOwner(words[2]), func(data *domain.RelationData) { data.Departed = true })
	case "unrelate":
		if relation.Relation.Life = domain.Dying; exists {
			w.relations[id] = relation
		}
	case "vanish":
		delete(w.relations, id)
	case "address":
		w.view.Networks = map[string]domain.Network{"": {Devices: []domain.NetworkDevice{{Addresses: []domain.NetworkAddress{{Address: words[1]}}}}}}
	default:
		return false
	}
	w.publish()
	return true
}

func (w *world) relate(id domain.RelationID, endpoint string, remote domain.ApplicationName, scope string) {
	end := func(application domain.ApplicationName, name string, role charm.Role) domain.RelationEnd {
		return domain.RelationEnd{EndpointRef: domain.EndpointRef{Application: application, Name: name}, Role: role}
	}
	ends := []domain.RelationEnd{end("web", endpoint, charm.Provides), end(remote, "in", charm.Requires)}
	if remote == "web" {
		ends = []domain.RelationEnd{end("web", endpoint, charm.Peers)}
	}
	if w.view.Definition.Endpoints == nil {
		w.applyToRelations("declare db")
	}
	relation := domain.Relation{Key: domain.RelationKey{ID: id}, Life: domain.Alive, Ends: ends, ContainerScoped: scope == "container"}
	w.relations[id] = domain.RelationUpdate{Relation: relation, Complete: true}
}

func (w *world) changeData(id domain.RelationID, owner domain.DataOwner, change func(*domain.RelationData)) {
	relation, exists := w.relations[id]
	if !exists {
		return
	}
	data, _ := lists.Find(relation.Data, func(data domain.RelationData) bool { return data.Owner == owner })
	change(&data)
	w.serial++
	data.Owner, data.Sequence = owner, domain.RelationSequence(w.serial)
	relation.Data = append(lists.Filter(relation.Data, func(data domain.RelationData) bool { return data.Owner != owner }), data)
	w.relations[id] = relation
}

// publish gives the unit the relations that it is in, or is to enter.
func (w *world) publish() {
	w.view.Related, w.view.Relations = map[domain.RelationID]*unitstate.Relation{}, nil
	for id, update := range w.relations {
		if _, in := w.view.Unit.Progress.Relations[id]; in || update.Relation.Life == domain.Alive && !w.view.Goal.Dying {
			w.view.Related[id], w.view.Relations = w.view.Related[id].Updated(update), append(w.view.Relations, id)
		}
	}
}

// commitToRelations does what the store does with a commit, before the unit's progress is replaced.
func (w *world) commitToRelations(commit domain.HookCommit) {
	for _, id := range slices.Sorted(maps.Keys(w.relations)) {
		_, was := w.view.Unit.Progress.Relations[id]
		progress, is := commit.Progress.Relations[id]
		if was != is {
			w.say("  %s %d", map[bool]string{true: "enters", false: "leaves"}[is], id)
			w.changeData(id, "web/0", func(data *domain.RelationData) {
				if data.Departed = !is; is {
					data.Settings = nil
				}
			})
		}
		if before := w.view.Unit.Progress.Relations[id].Seen; progress.Seen != nil && (before == nil || *before != *progress.Seen) {
			w.say("  seen %d", id)
		}
		w.commitSettings(id, "web/0", commit.Changes.Relations[id].Unit)
		w.commitSettings(id, "web", commit.Changes.Relations[id].Application)
	}
}

func (w *world) commitSettings(id domain.RelationID, owner domain.DataOwner, changes map[string]*string) {
	if len(changes) == 0 {
		return
	}
	var said []string
	w.changeData(id, owner, func(data *domain.RelationData) {
		settings := map[string]string{}
		maps.Copy(settings, data.Settings)
		for _, key := range slices.Sorted(maps.Keys(changes)) {
			settings[key], said = *changes[key], append(said, key+"="+*changes[key])
		}
		data.Settings, data.Version = settings, w.stamp()
	})
	w.say("  %s in %d: %s", owner, id, strings.Join(said, " "))
}

// relationOutcome is that of a relation hook which does something in its own relation.
func (w *world) relationOutcome(behaviour string) (_ unitstate.Outcome, known bool) {
	event := w.record.Attempt.Hook.Relation
	var written domain.RelationChanges
	switch behaviour {
	case "writes-app":
		written.Application = map[string]*string{"key": new("value")}
	case "sets-ingress":
		written.Unit = map[string]*string{"ingress-address": new("vip")}
	default:
		return unitstate.Outcome{}, false
	}
	changes := domain.UnitChanges{Relations: map[domain.RelationID]domain.RelationChanges{event.ID: written}}
	return unitstate.Outcome{Ending: unitstate.Succeeded, Changes: changes}, true
}

// aboutRelation describes a relation hook, and what relation-list prints in it. It is "" for any other.
func (w *world) aboutRelation() string {
	hook := w.record.Attempt.Hook
	event := hook.Relation
	if event.Endpoint == "" || w.record.Running != unitstate.RunningHook {
		return ""
	}
	words := []string{"", strconv.Itoa(int(event.ID)), string(event.RemoteApplication)}
	if event.RemoteUnit != "" {
		words[2] = string(event.RemoteUnit)
	}
	if event.Departing != event.RemoteUnit && event.Departing != "" {
		words = append(words, "departing", string(event.Departing))
	}
	relation, _ := w.record.HookRelations(w.view, hook).Find(event.ID)
	units := lists.Map(relation.Units(), func(unit domain.UnitName) string { return string(unit) })
	return strings.Join(words, " ") + " [" + strings.Join(units, " ") + "]"
}

// checkRelationsAgree holds whenever a unit that is not in error waits: its charm has been shown all that the controllers have.
func (w *world) checkRelationsAgree() {
	want, got := map[domain.RelationID]map[domain.DataOwner]domain.Stamp{}, map[domain.RelationID]map[domain.DataOwner]domain.Stamp{}
	for id, update := range w.relations {
		local, remote := update.Relation.EndsFor("web")
		if _, declared := w.view.Definition.Endpoints[local.Name]; !declared || update.Relation.Life != domain.Alive {
			continue
		}
		want[id] = map[domain.DataOwner]domain.Stamp{}
		var latest domain.RelationSequence
		for _, data := range update.Data {
			_, isUnit := data.Owner.Unit()
			if data.Owner.Application() != remote.Application || isUnit && update.Relation.ContainerScoped && data.Principal != "web/0" {
				continue
			}
			if latest = max(latest, data.Sequence); !data.Departed && data.Owner != "web/0" {
				want[id][data.Owner] = data.Version
			}
		}
		if seen := w.view.Unit.Progress.Relations[id].Seen; seen == nil || *seen != latest {
			w.t.Fatalf("the unit waits, but has not said that it has seen %d of relation %d:\n%s", latest, id, strings.Join(w.log, "\n"))
		}
	}
	for id, known := range w.record.Relations {
		if known.Implicit {
			continue
		}
		if got[id] = map[domain.DataOwner]domain.Stamp{}; known.Application != "" {
			got[id][domain.DataOwner(known.Remote)] = known.Application
		}
		for unit, version := range known.Units {
			got[id][domain.DataOwner(unit)] = version
		}
	}
	if !maps.EqualFunc(want, got, maps.Equal) {
		w.t.Fatalf("the unit waits, having been shown %v of %v:\n%s", got, want, strings.Join(w.log, "\n"))
	}
}
