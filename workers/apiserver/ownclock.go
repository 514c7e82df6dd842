package apiserver

import (
	"context"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
)

const (
	clockCheckInterval = 5 * time.Minute
	// clockRecheck applies while too few controllers answer to settle the matter.
	clockRecheck = 5 * time.Second
)

// watchOwnClock warns when this controller's wall clock parts from the
// majority's. Each speaks only of its own, so a change of leader repeats nothing.
func (s *server) watchOwnClock(ctx context.Context) error {
	watch := s.store.Watch(store.Controllers())
	defer watch.Close()
	warned := false
	for {
		controllers, err := store.Read(ctx, s.store, store.Reader.Controllers)
		if err != nil {
			return err
		}
		self, _ := controllers.ByMember(s.Replica.Member())
		readings := s.readClocks(ctx, controllers)
		own := slices.IndexFunc(readings, func(r diagnosis.ClockReading) bool { return r.Machine == self.Key.ID })
		reference, agreeing := diagnosis.ReferenceClock(readings)
		pause := clockRecheck
		if own >= 0 && 2*agreeing > len(controllers.Membership.Members) {
			skewed := !readings[own].Agrees(reference)
			if skewed && !warned {
				s.Logger.WarnContext(ctx, "this controller's clock differs from the others'; check its time synchronisation",
					"ahead-by", (readings[own].Offset - reference.Offset).Round(time.Second))
			}
			warned, pause = skewed, clockCheckInterval
		}
		if loop.Pause(ctx, s.Clock, pause, watch.Changed()) != nil {
			return nil
		}
	}
}
