package replica

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/juju/clock/testclock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/controller/leadership"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file runs the keeper of applications' leads on real replicas.

var web = domain.ApplicationKey{Model: testModel, Name: "web"}

// agents is a presence in which all are attached but those that it names.
type agents map[domain.MachineID]presence.State

func (a agents) Snapshot(context.Context, domain.ModelUUID, []domain.MachineID) (presence.Snapshot, error) {
	return presence.Snapshot{States: a, Otherwise: presence.Attached}, nil
}

func commitOnce[R any](c *cluster, command store.Command[R]) (result R) {
	c.t.Helper()
	origin := store.Origin{User: "admin", Request: domain.RequestID(domain.NewUUID())}
	eventually(c.t, "a command", func() (err error) {
		if result, err = store.DoFor(c.t.Context(), c.nodes[0].Replica, origin, command); domain.IsRefusal(err) {
			c.t.Fatal(err)
		}
		return err
	})
	return result
}

// deployWeb starts web/0 on machine 1, which leads in epoch 1, and web/1 on machine 2.
func (c *cluster) deployWeb() {
	added := commitOnce(c, store.Deploy{
		Application: web, UUID: "web-uuid", Count: 2,
		Charm:    domain.Charm{SHA256: "charm", Definition: charm.Definition{Name: "web"}},
		Revision: domain.CharmRevision{SHA256: "charm", Name: "web", Origin: domain.LocalCharm},
	})
	for _, unit := range added.Units {
		name := "node-" + string(unit.Machine)
		event := domain.Event{
			Machine: domain.MachineKey{Model: testModel, ID: unit.Machine}, Claim: plugins.Claim(name),
			Candidate: plugins.Candidate{ID: name}, Instance: plugins.Instance{ID: plugins.InstanceID(name)},
		}
		for _, event.Kind = range []domain.EventKind{domain.EventClaimed, domain.EventAcquired} {
			commitOnce(c, store.Progress{Event: event})
		}
		commitOnce(c, store.ReportStarted{Claim: event.Claim, Agent: domain.Agent{Version: version.Number}})
		commitOnce(c, store.BeginUnit{Claim: event.Claim, Unit: unit.Name, Incarnation: "first"})
	}
}

func asks(unit domain.UnitName, epoch uint64) leadership.Question {
	return leadership.Question{Unit: domain.UnitKey{Model: testModel, Name: unit}, Epoch: epoch}
}

// lossyLeader loses each proposal while it is told to, and leaves its outcome unknown.
type lossyLeader struct {
	*Leadership
	loses bool
}

func (l *lossyLeader) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	if l.loses {
		return store.Outcome{}, context.DeadlineExceeded
	}
	return l.Leadership.Propose(ctx, envelope)
}

func TestConfirmingALeadAddsNothingToTheLog(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.deployWeb()
	var keeper *leadership.Keeper
	var kept *Leadership
	c.withoutLogGrowth(func(_ *node, term *Leadership) (err error) {
		if term != kept {
			if keeper, err = leadership.NewKeeper(t.Context(), term, agents{}, testclock.NewClock(time.Now())); err == nil {
				kept = term
			}
			return errors.Errorf("the keeper is new: %v", err)
		}
		var callers errgroup.Group
		for range 50 {
			for question, want := range map[leadership.Question]bool{asks("web/0", 1): true, asks("web/0", 2): false, asks("web/1", 1): false, asks("db/0", 1): false} {
				callers.Go(func() error {
					got, err := keeper.Confirm(t.Context(), question)
					if err == nil && got != want {
						t.Errorf("%+v: got %v", question, got)
					}
					return err
				})
			}
		}
		return callers.Wait()
	})
}

func TestALeadOutlastsItsPromiseAcrossAPartition(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	cut := c.partitions()
	c.deployWeb()
	clk, present := testclock.NewClock(time.Now()), agents{}
	var old *node
	var oldKeeper *leadership.Keeper
	eventually(t, "a yes", func() (err error) {
		var term *Leadership
		old, term = c.leader()
		if oldKeeper, err = leadership.NewKeeper(t.Context(), term, present, clk); err != nil {
			return err
		}
		clk.Advance(time.Hour)
		if yes, err := oldKeeper.Confirm(t.Context(), asks("web/0", 1)); !yes {
			return fmt.Errorf("there was none: %w", err)
		}
		return nil
	})

	cut(old)
	if yes, err := oldKeeper.Confirm(t.Context(), asks("web/0", 1)); yes || err == nil {
		t.Fatalf("a raft leader that is cut off answered %v, %v", yes, err)
	}
	present["1"] = presence.Absent
	eventually(t, "the new raft leader to move the lead", func() error {
		leader, term := c.leader()
		if leader == old {
			return errors.New("the old one has yet to step down")
		}
		keeper, err := leadership.NewKeeper(t.Context(), term, present, clk)
		if err != nil {
			return err
		}
		clk.Advance(leadership.Promise - 1)
		if early, _ := keeper.Pass(t.Context()); len(early.Moved) > 0 {
			t.Fatal("the lead moved while the old raft leader's yes may hold")
		}
		clk.Advance(1)
		if _, err := keeper.Pass(t.Context()); err != nil {
			return err
		}
		yes, err := keeper.Confirm(t.Context(), asks("web/1", 2))
		if err == nil && !yes {
			t.Fatal("web/1 does not lead")
		}
		return err
	})
}

func TestAMoveThatMayHaveLandedEndsTheEpoch(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.deployWeb()
	_, term := c.leader()
	leader, clk, present := &lossyLeader{Leadership: term, loses: true}, testclock.NewClock(time.Now()), agents{"1": presence.Absent}
	keeper := must(leadership.NewKeeper(t.Context(), leader, present, clk))(t)
	clk.Advance(leadership.Promise)
	if _, err := keeper.Pass(t.Context()); err == nil {
		t.Fatal("no move was proposed")
	}

	// The leader returns, and is the only unit that could lead.
	leader.loses, present["1"], present["2"] = false, presence.Attached, presence.Absent
	if must(keeper.Confirm(t.Context(), asks("web/0", 1)))(t) {
		t.Error("it was told yes after a successor had been proposed")
	}
	for range 2 {
		must(keeper.Pass(t.Context()))(t)
	}
	lead := must(store.Read(t.Context(), term.Store(), func(r store.Reader) (store.Lead, error) { return r.Lead(web) }))(t)
	if !must(keeper.Confirm(t.Context(), asks("web/0", lead.Epoch)))(t) {
		t.Errorf("it did not get the lead back in a new epoch: %+v", lead)
	}
}
