package fence

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

const (
	peerTimeout = 3 * time.Second
	// notifyInterval paces the repeats, which are for controllers that may have been away.
	notifyInterval = 2 * time.Second
)

// exchangeMethod tells a controller what the caller knows of a newer generation, and asks what it knows.
const exchangeMethod peer.Method[domain.Supersession, peerView] = "/muster.peer/Supersession"

type peerView struct {
	Known domain.Supersession `json:"known"`
	// Clear means that the controller has had no gap since its last check.
	Clear bool `json:"clear"`
}

func (f *Fence) answer(_ context.Context, _ domain.MemberID, theirs domain.Supersession) (peerView, error) {
	f.learn(theirs)
	gap, hasLeader := f.observe()
	cleared, _ := f.cleared.Get()
	known, _ := f.Known()
	return peerView{Known: known, Clear: hasLeader && cleared >= gap}, nil
}

// exchange trades what is known with every other member at once, and calls onClear
// for each that is clear. One that runs release 0.1.0 does not answer.
func (f *Fence) exchange(ctx context.Context, members domain.Membership, onClear func()) {
	known, _ := f.Known()
	others := slices.DeleteFunc(members.IDs(), func(member domain.MemberID) bool { return member == f.config.Replica.Member() })
	for answer := range peer.AskAll(ctx, others, exchangeMethod.With(f.config.Replica.Peers(), known)) {
		if answer.Err == nil {
			if f.learn(answer.Value.Known); answer.Value.Clear {
				onClear()
			}
		}
	}
}

// askControllers reports whether another controller had no gap, and so would know
// of a newer generation. That spares the cloud a listing. It also reads the
// certificate at each controller's address, since any may have survived a recovery.
func (f *Fence) askControllers(ctx context.Context) bool {
	controllers, err := store.Read(ctx, f.config.Replica.Store(), store.Reader.Controllers)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var probes sync.WaitGroup
	for _, machine := range controllers.Machines {
		if machine.Member() == f.config.Replica.Member() {
			continue
		}
		for _, address := range controllers.ListenAddresses(machine, "") {
			probes.Go(func() {
				if generation, err := redirect.GenerationAt(ctx, f.config.Agent.Get().CACert, address); err == nil {
					f.Heard(generation)
				}
			})
		}
	}
	vouched := false
	f.exchange(ctx, controllers.Membership, func() {
		vouched = true
		cancel()
	})
	probes.Wait()
	return vouched
}

// keepNotifyingPeers passes on what is known as soon as it changes, and then at intervals.
func (f *Fence) keepNotifyingPeers(ctx context.Context) error {
	var logged domain.Supersession
	for {
		known, changed := f.Known()
		if known.Generation == 0 {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if known != logged {
			logged = known
			f.config.Logger.WarnContext(ctx, known.Explain(f.own))
		}
		members, err := store.Read(ctx, f.config.Replica.Store(), store.Reader.Membership)
		if err != nil {
			return err
		}
		notifying, cancel := context.WithTimeout(ctx, peerTimeout)
		f.exchange(notifying, members, func() {})
		cancel()
		f.config.Agent.SetPassedOn(known)
		if err := loop.Pause(ctx, f.config.Clock, notifyInterval, changed); err != nil {
			return err
		}
	}
}
