package store

import "github.com/muster-ha/muster/internal/core/domain"

func (w *logWriter) nodes() {
	nodes := []domain.NodeName{{ID: "id-spare", Name: "spare"}, {ID: "id-worn", Name: "worn"}}
	system(w, NoteNodes{Cloud: goldenCloud, Nodes: nodes})
	id := operator(w, AddMachines{Model: prodModel, Count: 1}).IDs[0]
	claim := w.start(inProd(id), "dead")
	system(w, NoteLocked{Claim: claim})
	ids := []domain.MachineID{id}
	operator(w, LockMachines{Model: prodModel, IDs: ids, Unlock: true})
	system(w, RecordLockMark{Claim: claim})
	operator(w, LockMachines{Model: prodModel, IDs: ids})
	system(w, RecordLockMark{Claim: claim, Locked: true, Failure: "no answer"})
	system(w, RecordLockMark{Claim: claim, Locked: true})
	mistake(w, RemoveMachines{Model: prodModel, IDs: ids, Force: true})
	operator(w, LockMachines{Model: prodModel, IDs: ids, Unlock: true})
	operator(w, RemoveMachines{Model: prodModel, IDs: ids, Down: ids})
	operator(w, QuarantineNodes{Cloud: goldenCloud, Nodes: nodes, Reason: "DIMM errors"})
	operator(w, UnquarantineNodes{Cloud: goldenCloud, Nodes: nodes[:1]})
}
