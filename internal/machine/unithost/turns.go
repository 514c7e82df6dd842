package unithost

// unitsAtOnce is how many units may do one kind of work on the disk together.
const unitsAtOnce = 4

// Turns lets a few units use the disk at a time. A call that waits for the disk takes a thread,
// which Go never gives back, and hundreds of units may start at the same instant.
//
// As with a Lock, sending takes a turn.
type Turns chan struct{}

func newTurns() Turns { return make(Turns, unitsAtOnce) }

// Release ends a turn.
func (t Turns) Release() { <-t }

// Take does some short work in a turn.
func (t Turns) Take(work func()) {
	t <- struct{}{}
	defer t.Release()
	work()
}
