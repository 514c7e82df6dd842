package domain

// Stage sorts machines coarsely, for counting.
type Stage string

// Every machine is at exactly one stage.
const (
	// StagePending means that muster is still trying to provision the machine.
	StagePending Stage = "pending"
	// StageFailed means that it has stopped trying until an operator asks.
	StageFailed  Stage = "failed"
	StageStarted Stage = "started"
	// StageRemoving covers the dying and the dead.
	StageRemoving Stage = "removing"
)

// Counts are the numbers of machines and attempts in every model.
type Counts struct {
	Machines map[Stage]int
	// Obstacles counts the pending and failed machines that have one.
	Obstacles map[FailureKind]int
	Attempts  map[Phase]int
}

// LogPosition is how far one replica has come in raft's log.
type LogPosition struct {
	Term, Last, Committed, Applied uint64
}
