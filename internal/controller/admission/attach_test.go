package admission

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestAgentsWaitToAttachUntilThereIsRoomOrContactIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const crowd = 3 * attachesPerCore
		limiter, barrier, lost := NewAttachLimiter(1), make(chan struct{}), make(chan struct{})
		inside, outcomes := make(chan struct{}, crowd), make(chan error, crowd)
		for range crowd {
			go func() {
				outcomes <- limiter.Do(t.Context(), lost, func(context.Context) error {
					inside <- struct{}{}
					<-barrier
					return nil
				})
			}()
		}
		want := func(entered, answered int) {
			t.Helper()
			if synctest.Wait(); len(inside) != entered || len(outcomes) != answered {
				t.Errorf("%d have entered and %d are answered; want %d and %d", len(inside), len(outcomes), entered, answered)
			}
		}
		want(attachesPerCore, 0)
		barrier <- struct{}{}
		want(attachesPerCore+1, 1)
		close(lost)
		want(attachesPerCore+1, crowd-attachesPerCore)
		close(barrier)
		want(attachesPerCore+1, crowd)
	})
}
