package provider

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	lockMarkTimeout   = 30 * time.Second
	parallelLockMarks = 8
)

// sightings are the marks that listings have shown since they were last taken.
type sightings struct {
	mu      sync.Mutex
	marks   map[plugins.Claim]plugins.Mark
	arrived chan struct{}
}

func (s *sightings) add(instances []plugins.Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.marks == nil {
		s.marks = map[plugins.Claim]plugins.Mark{}
	}
	for _, instance := range instances {
		if instance.Mark.Claim != "" {
			s.marks[instance.Mark.Claim] = instance.Mark
		}
	}
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *sightings) take() (marks map[plugins.Claim]plugins.Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	marks, s.marks = s.marks, nil
	return marks
}

// lockKeeper makes the instances' marks say which machines are locked, because
// kill-controller has nothing else to go by. It reads an instance when a lock
// changes, and when a listing that was made anyway disagrees with the records.
type lockKeeper struct {
	Config
	gate *clouds.Gate
	seen *sightings

	// wanted are the machines whose marks should bear a lock.
	wanted map[domain.MachineKey]bool
	// due are the machines whose marks are to be read and put right.
	due map[domain.MachineKey]*lockRetry
}

type lockRetry struct {
	failures int
	at       time.Time
}

func (k *lockKeeper) run(ctx context.Context) error {
	watch := k.Leader.Store().Watch(store.AnyProvisioning())
	defer watch.Close()
	k.wanted, k.due = map[domain.MachineKey]bool{}, map[domain.MachineKey]*lockRetry{}
	for first := true; ; first = false {
		changed, all := watch.Take()
		if err := k.Leader.Store().View(ctx, func(r store.Reader) error { return k.findDue(r, changed, all || first) }); err != nil {
			return errors.Annotate(err, "reading the locks")
		}
		timer := k.Clock.NewTimer(k.markDue(ctx))
		select {
		case <-watch.Changed():
		case <-k.seen.arrived:
		case <-timer.Chan():
		case <-ctx.Done():
		}
		timer.Stop()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (k *lockKeeper) findDue(r store.Reader, changed []domain.MachineKey, all bool) error {
	if recordable, err := r.HasFormat(2); err != nil || !recordable {
		return err
	}
	if all {
		machines, err := r.MachinesWithLockMarks()
		if err != nil {
			return err
		}
		for _, machine := range machines {
			changed = append(changed, machine.Key)
		}
	}
	for _, key := range changed {
		p, err := r.Provisioning(key)
		if err != nil {
			return err
		}
		if k.wanted[key] != p.Machine.WantsLockMark() {
			// An operator's new order does not wait out the last one's backoff.
			delete(k.due, key)
		}
		if delete(k.wanted, key); p.Machine.WantsLockMark() {
			k.wanted[key] = true
		}
		if p.Machine.LockMarkPending(k.gate.Cluster.Generation) {
			k.makeDue(key)
		}
	}
	for claim, mark := range k.seen.take() {
		key := domain.MarkedMachine(mark)
		if key.ID.IsContainer() || domain.BearsLock(mark) == k.wanted[key] {
			continue
		}
		if p, err := r.Provisioning(key); err != nil {
			return err
		} else if p.Machine != nil && p.Machine.Claim == claim {
			k.makeDue(key)
		}
	}
	return nil
}

func (k *lockKeeper) makeDue(key domain.MachineKey) {
	if k.due[key] == nil {
		k.due[key] = &lockRetry{}
	}
}

// markDue tries each machine whose time has come, and returns how long it is until the next one's.
func (k *lockKeeper) markDue(ctx context.Context) time.Duration {
	var marks errgroup.Group
	marks.SetLimit(parallelLockMarks)
	now := k.Clock.Now()
	for key, retry := range k.due {
		if retry.at.After(now) {
			continue
		}
		marks.Go(func() error {
			err := k.mark(ctx, key)
			if err == nil {
				*retry = lockRetry{}
				return nil
			}
			if retry.failures == 0 && ctx.Err() == nil {
				k.Logger.WarnContext(ctx, "could not bring an instance's mark into line with its lock", "model", key.Model, "machine", key.ID, "error", err)
			}
			retry.at = k.Clock.Now().Add(backoff.Policy{First: time.Second, Limit: recheckInterval}.Delay(retry.failures))
			retry.failures++
			return nil
		})
	}
	_ = marks.Wait()
	maps.DeleteFunc(k.due, func(_ domain.MachineKey, retry *lockRetry) bool { return retry.failures == 0 })
	pause := recheckInterval
	for _, retry := range k.due {
		pause = min(pause, retry.at.Sub(k.Clock.Now()))
	}
	return pause
}

// mark makes one machine's mark and record agree.
func (k *lockKeeper) mark(ctx context.Context, key domain.MachineKey) error {
	p, err := store.Read(ctx, k.Leader.Store(), func(r store.Reader) (domain.Provisioning, error) { return r.Provisioning(key) })
	of, _ := p.Current()
	if err != nil || p.Machine == nil || !of.CanBearLock() {
		return err
	}
	machine, generation := p.Machine, k.gate.Cluster.Generation
	outcome := store.RecordLockMark{Claim: of.Claim, Locked: machine.WantsLockMark()}

	call, cancel := context.WithTimeout(ctx, lockMarkTimeout)
	defer cancel()
	instance, err := k.gate.ReadMarked(call, of)
	if err == nil && missedLock(*machine, instance.Mark, generation) {
		_, err := store.Do(ctx, k.Leader, store.NoteLocked{Claim: of.Claim})
		return err
	} else if err == nil {
		err = k.gate.MarkLock(ctx, of, instance, outcome.Locked)
	}
	if err != nil {
		outcome.Failure = err.Error()
	}
	// A failure is recorded only where the records have a lock, or an order to remove one.
	newFailure := err != nil && machine.LockMark != nil && machine.LockMark.Note != outcome.Failure
	if newFailure || err == nil && machine.LockMarkPending(generation) {
		if _, err := store.Do(ctx, k.Leader, outcome); err != nil {
			return err
		}
	}
	return err
}

// missedLock reports whether a mark bears a lock that a restore or a recovery may have
// made the records forget. In a first generation it can only be a write that landed late.
func missedLock(machine domain.Machine, mark plugins.Mark, generation uint64) bool {
	return domain.BearsLock(mark) && machine.LockMark == nil && generation > 1
}
