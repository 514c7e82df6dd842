package simulation

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// What the charms of a run with relations declare, and the key that they write.
const (
	peerEndpoint      = "ring"
	extraPeerEndpoint = "gossip"
	serialAction      = "compact"
	parallelAction    = "inspect"
	dataKey           = "token"
)

// archive returns a revision of the charm that this run deploys.
func (l *workloads) archive(revision int, subordinate bool) domain.Charm {
	archive := charmArchive(revision)
	if !l.related {
		return archive
	}
	d, anyParams := &archive.Definition, actionvalues.JSON(`{}`)
	d.Actions = map[string]charm.Action{serialAction: {Schema: anyParams}, parallelAction: {Schema: anyParams, Parallel: true}}
	d.Endpoints = map[string]charm.Endpoint{peerEndpoint: {Role: charm.Peers, Interface: "ring"}}
	if revision == 1 {
		// So a refresh can add a peer relation, or drop one.
		d.Endpoints[extraPeerEndpoint] = charm.Endpoint{Role: charm.Peers, Interface: "gossip"}
	}
	if subordinate {
		archive.SHA256, d.Name, d.Subordinate = "subordinate-"+archive.SHA256, "simulated-subordinate", true
		d.Endpoints["host"] = charm.Endpoint{Role: charm.Requires, Interface: domain.JujuInfo, ContainerScoped: true}
		d.Endpoints["source"] = charm.Endpoint{Role: charm.Requires, Interface: "log", ContainerScoped: true}
	} else {
		d.Endpoints["server"] = charm.Endpoint{Role: charm.Provides, Interface: "sql"}
		d.Endpoints["client"] = charm.Endpoint{Role: charm.Requires, Interface: "sql"}
		d.Endpoints["logs"] = charm.Endpoint{Role: charm.Provides, Interface: "log"}
	}
	return archive
}

// readRelations runs relation-list and relation-get as a hook or an action begins. The hook is zero for an action.
func (u *uniter) readRelations(f *folder, v unitstate.View, hook domain.Hook) {
	w, self, tools := u.world, v.Unit.Key.Name, f.record.HookRelations(v, hook)
	get := func(r unitstate.HookRelation, owner domain.DataOwner) string {
		settings, readable := r.Settings(owner)
		if !readable {
			w.failf("%s cannot read the data of %s in relation %d", self, owner, r.ID)
		}
		return settings[dataKey]
	}
	if event := hook.Relation; event.Endpoint != "" {
		r, _ := tools.Find(event.ID)
		owner := domain.DataOwner(event.RemoteUnit)
		if owner == "" {
			owner = domain.DataOwner(event.RemoteApplication)
		}
		f.diary.shown = get(r, owner)
	}
	told := f.diary.relations.after(hook, "")
	for _, id := range slices.Sorted(maps.Keys(told)) {
		known := told[id]
		r, found := tools.Find(id)
		switch {
		case !found && known.mayVanish():
		case !found:
			w.failf("%s cannot find relation %d, and has not been told that it is broken", self, id)
		case !slices.Equal(r.Units(), known.names()):
			w.failf("relation-list gives %s %v in relation %d, and its hooks have told it of %v", self, r.Units(), id, known.names())
		case r.Gone || u.deployer.attachedTo.generation > 1:
			// A new generation may have lost what was written.
		case get(r, domain.DataOwner(self)) != known.wrote:
			w.failf("%s wrote %q in relation %d, and reads %q", self, known.wrote, id, get(r, domain.DataOwner(self)))
		case known.ledIn != 0 && known.ledIn == v.Goal.LeaderEpoch && get(r, domain.DataOwner(self.Application())) != known.wroteAsLeader:
			w.failf("%s wrote %q for its application in relation %d, and reads something else", self, known.wroteAsLeader, id)
		}
	}
}

// writeRelations runs relation-set. A unit writes as it enters a relation, and now and then until the faults stop.
func (u *uniter) writeRelations(f *folder, changes *domain.UnitChanges) {
	w, run := u.world, u.hook
	if !w.workloads.related {
		return
	}
	value := func() map[string]*string {
		if w.chance(15) {
			return map[string]*string{dataKey: nil}
		}
		return map[string]*string{dataKey: new(w.unique("token-"))}
	}
	tools := f.record.HookRelations(run.view, run.hook)
	changes.Relations = map[domain.RelationID]domain.RelationChanges{}
	for _, endpoint := range slices.Sorted(maps.Keys(run.view.Definition.Endpoints)) {
		for _, id := range tools.IDs(endpoint) {
			if r, _ := tools.Find(id); r.Gone {
				continue
			}
			var written domain.RelationChanges
			entering := run.hook.Kind == domain.RelationCreated && run.hook.Relation.ID == id
			if entering && w.chance(70) || w.misbehaves(8) {
				written.Unit = value()
			}
			if run.leadsIn != 0 && (entering || w.misbehaves(12)) {
				written.Application, changes.LeaderEpoch = value(), run.leadsIn
			}
			if written.Unit != nil || written.Application != nil {
				changes.Relations[id] = written
			}
		}
	}
}
