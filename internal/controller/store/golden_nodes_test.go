package store

import "github.com/muster-ha/muster/internal/core/domain"

func (w *logWriter) nodes() {
	nodes := []domain.NodeName{{ID: "id-spare", Name: "spare"}, {ID: "id-worn", Name: "worn"}}
	system(w, NoteNodes{Cloud: goldenCloud, Nodes: nodes})
	id := operator(w, AddMachines{Model: prodModel, Count: 1}).IDs[0]
	w.start(inProd(id), "dead")
	ids := []domain.MachineID{id}
	operator(w, LockMachines{Model: prodModel, IDs: ids})
	mistake(w, RemoveMachines{Model: prodModel, IDs: ids, Force: true})
	operator(w, LockMachines{Model: prodModel, IDs: ids, Unlock: true})
	operator(w, RemoveMachines{Model: prodModel, IDs: ids, Down: ids})
	operator(w, QuarantineNodes{Cloud: goldenCloud, Nodes: nodes, Reason: "DIMM errors"})
	operator(w, UnquarantineNodes{Cloud: goldenCloud, Nodes: nodes[:1]})
}
