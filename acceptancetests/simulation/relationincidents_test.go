package simulation

import (
	"strconv"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// subordinate is the one application whose charm is a subordinate.
const subordinate domain.ApplicationName = "logger"

// pairings are the relations that the operator may ask for in the second model.
var pairings = [][2]domain.EndpointRef{
	{{Application: "db", Name: "server"}, {Application: "web", Name: "client"}},
	{{Application: "db", Name: "logs"}, {Application: subordinate, Name: "source"}},
	{{Application: "web", Name: "server"}, {Application: "db", Name: "client"}},
	{{Application: "web", Name: "logs"}, {Application: subordinate, Name: "source"}},
	{{Application: "web"}, {Application: subordinate, Name: "host"}},
	{{Application: "db"}, {Application: subordinate, Name: "host"}},
}

var relationIncidents = []incident{
	integrate, integrate, integrate, integrate, removeRelation, removeRelation, removeRelation, relateAgain, relateAgain, dismantle,
	runAction, runAction, runAction, cancelAction,
}

// deployRelatedUnits gives two peers a machine each. Beside one of them it puts a unit that they are related to, with a subordinate.
func (w *world) deployRelatedUnits() {
	c := w.latest()
	w.workloads.related = true
	c.operator.addSecondModel()
	c.operator.deploy(domain.ApplicationKey{Model: secondModel, Name: "web"}, 2, nil)
	c.operator.deploy(domain.ApplicationKey{Model: secondModel, Name: "db"}, 1, []placement.Directive{{Kind: placement.Machine, Value: strconv.Itoa(secondModelFrom)}})
	c.operator.deploy(domain.ApplicationKey{Model: secondModel, Name: subordinate}, 0, nil)
	for _, endpoints := range pairings[:2] {
		if _, accepted := order(c, store.Integrate{Model: secondModel, Endpoints: endpoints}); !accepted {
			w.failf("%v cannot be related", endpoints)
		}
	}
}

// integrate first deploys an application that has been removed.
func integrate(w *world) {
	c, endpoints := w.latest(), pick(w, pairings)
	for _, end := range endpoints {
		key := domain.ApplicationKey{Model: secondModel, Name: end.Application}
		switch {
		case len(where(c.applications(), func(a domain.Application) bool { return a.Key == key })) > 0:
		case key.Name == subordinate:
			c.operator.deploy(key, 0, nil)
		default:
			c.operator.deploy(key, 1, c.operator.placement(key.Model))
		}
	}
	order(c, store.Integrate{Model: secondModel, Endpoints: endpoints})
}

// removableRelations returns those that are not among peers.
func (c *cluster) removableRelations() []domain.Relation {
	all := read(c, func(r store.Reader) ([]domain.Relation, error) { return r.Relations(secondModel) })
	return where(all, func(r domain.Relation) bool { return len(r.Ends) == 2 })
}

func removeRelation(w *world) {
	c := w.latest()
	withAny(w, c.removableRelations(), c.operator.removeRelation)
}

func (c operator) removeRelation(relation domain.Relation) {
	force := c.chance(35)
	done, _ := order(c.cluster, store.RemoveRelation{Model: secondModel, ID: &relation.Key.ID, Force: force})
	for _, name := range done.Units {
		if force {
			c.workloads.forced[domain.UnitKey{Model: secondModel, Name: name}] = true
		}
	}
}

// relateAgain asks for a relation back as soon as it has gone, when its subordinates may still be dying.
func relateAgain(w *world) {
	c := w.latest()
	withAny(w, c.removableRelations(), func(relation domain.Relation) {
		c.operator.removeRelation(relation)
		again := store.Integrate{Model: secondModel, Endpoints: [2]domain.EndpointRef{relation.Ends[0].EndpointRef, relation.Ends[1].EndpointRef}}
		for range 8 {
			w.proceed(w.rand.IntN(16))
			if done, accepted := order(c, again); accepted && !done.Already {
				w.reached[relatedAgain]++
				return
			}
		}
	})
}

// dismantle removes every relation, unit and application, in any order.
func dismantle(w *world) {
	c := w.latest()
	var removals []func()
	for _, relation := range c.removableRelations() {
		removals = append(removals, func() { c.operator.removeRelation(relation) })
	}
	for _, u := range c.allUnits() {
		removals = append(removals, func() {
			c.operator.removeUnits(store.RemoveUnits{Model: u.Key.Model, Units: []domain.UnitName{u.Key.Name}})
		})
	}
	for _, a := range c.applications() {
		removals = append(removals, func() {
			c.operator.removeUnits(store.RemoveUnits{Model: a.Key.Model, Applications: []domain.ApplicationName{a.Key.Name}})
		})
	}
	for _, i := range w.rand.Perm(len(removals)) {
		removals[i]()
		w.proceed(w.rand.IntN(12))
	}
}
