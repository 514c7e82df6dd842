package apiserver

import "context"

// doorPerCore keeps the work that one barrier sets off well within an election timeout.
const doorPerCore = 32

// door bounds how many agents wait for a barrier, in order to attach. All who
// share one go on at the same instant, ahead of raft in the scheduler's queue.
// The busier the controller, the slower its barriers, and the fewer it lets in.
type door chan struct{}

func newDoor(cores int) door { return make(door, doorPerCore*cores) }

// pass calls sync once there is room, unless touch is lost first.
func (d door) pass(ctx context.Context, lostTouch <-chan struct{}, sync func(context.Context) error) error {
	select {
	case d <- struct{}{}:
		defer func() { <-d }()
		return sync(ctx)
	case <-lostTouch:
		return errLostTouch()
	case <-ctx.Done():
		return ctx.Err()
	}
}
