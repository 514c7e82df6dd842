package store

import (
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (w *logWriter) bundles() {
	command := bundleOf(w.fixture, "0", "front: 0 new", "back: front")
	command.Declare.Model = prodModel
	command.Workloads.Applications[0].Annotations = map[string]string{"gui-x": "1"}
	command.Workloads.Applications[0].Exposed = map[string]domain.ExposedTo{"": {}}
	command.Workloads.Relations = [][2]domain.EndpointRef{{{Application: "front", Name: "website"}, {Application: "back"}}}
	operator(w, command)
	operator(w, command)
	command.Workloads.Applications[1].To = []declaration.Target{{Application: "back"}}
	mistake(w, command)
	removed := operator(w, RemoveUnits{Model: prodModel, Applications: []domain.ApplicationName{"front", "back"}})
	var units []domain.UnitKey
	for _, unit := range removed.Units {
		units = append(units, domain.UnitKey{Model: prodModel, Name: unit.Name})
	}
	system(w, ReapUnits{Units: units})
	for _, machine := range removed.Machines {
		w.finishOff(inProd(machine.ID))
	}
}
