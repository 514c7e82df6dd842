package healing

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// stage is how far the removal of a controller has come.
type stage int

const (
	untouched stage = iota
	dying
	demoted
	dropped
	dead
	released
)

func (s stage) String() string {
	return [...]string{"untouched", "dying", "demoted", "dropped", "dead", "released"}[s]
}

// removal follows a voter's removal in the replicas' own databases: its steps
// are too close together for the API to show them.
type removal struct {
	id, member string
	node       harness.Node
}

func (r removal) stageIn(state *sql.DB) (stage, error) {
	var life sql.NullString
	var votes sql.NullBool
	err := state.QueryRow(`SELECT (SELECT life FROM machine WHERE id = ?),
		(SELECT m.value ->> 'voter' FROM singleton, json_each(record, '$.members') AS m WHERE name = 'membership' AND m.value ->> 'id' = ?)`,
		r.id, r.member).Scan(&life, &votes)
	switch {
	case err != nil || life.String == "alive":
		return untouched, err
	case votes.Bool:
		return dying, nil
	case votes.Valid:
		return demoted, nil
	case life.String == "dying":
		return dropped, nil
	default:
		return dead, nil
	}
}

// follow returns as soon as a stage is reached, with the stage it then saw.
func (r removal) follow(ctx context.Context, states []*sql.DB, until stage) (stage, error) {
	for ; ctx.Err() == nil; time.Sleep(200 * time.Microsecond) {
		// Looked at first, so that what the replicas show is no older.
		gone := !r.node.Running()
		furthest := untouched
		for _, state := range states {
			seen, err := r.stageIn(state)
			if err != nil {
				return furthest, err
			}
			furthest = max(furthest, seen)
		}
		if gone && furthest < dropped {
			return furthest, errors.New("the instance went while raft still had the member")
		}
		if furthest == dead && !r.node.Exists() {
			furthest = released
		}
		if furthest >= until {
			return furthest, nil
		}
	}
	return untouched, ctx.Err()
}

func TestTheNextLeaderFinishesARemovalFromEachOfItsSteps(t *testing.T) {
	t.Parallel()
	c := bootstrap(t)
	for after := dying; after <= released; after++ {
		step(t, "once it is "+after.String(), func(t *testing.T) {
			// Three must stay, for there to be a next leader.
			if len(c.shape(t).ids()) < 4 {
				c.MustRun(t, "enable-ha", "-n", "5", "--wait")
			}
			nodes := c.nodes(t)
			c.WaitForControllers(t, slices.Collect(maps.Keys(nodes))...)
			before := c.shape(t)
			leader := before.leader()
			id := without(before.voters(), leader)[0]
			r := removal{id: id, member: before.member(id), node: nodes[id]}
			staying := without(before.ids(), id)

			var states []*sql.DB
			for _, id := range staying {
				state, err := probe.OpenState(nodes[id])
				if err == nil {
					defer func() { _ = state.Close() }()
					_, err = r.stageIn(state)
				}
				if err != nil {
					t.Fatal(err)
				}
				states = append(states, state)
			}
			ctx, asked := harness.Context(t), make(chan error, 1)
			go func() {
				_, err := c.api.Machines().RemoveMachines(ctx, &musterv1.RemoveMachinesRequest{Model: model, Machines: []string{id}})
				asked <- err
			}()
			reached, err := r.follow(ctx, states, after)
			nodes[leader].PowerCut(t)
			if err := errors.Join(err, <-asked); err != nil {
				t.Fatal(err)
			}
			t.Logf("machine %s was last seen %s when its leader died", id, reached)

			// Until raft has dropped the member, its instance must stay.
			harness.Eventually(t, "the instance to be released", func() error {
				gone, member := !r.node.Running(), false
				c.waitForShape(t, "an answer", func(s shape) bool {
					member = slices.ContainsFunc(s.GetMembers(), func(m *musterv1.Member) bool { return m.GetId() == r.member })
					return true
				})
				if gone && member {
					t.Fatal("the instance went while raft still had the member")
				}
				if r.node.Exists() {
					return errors.New("it is still there")
				}
				return nil
			})
			c.WaitForRemoval(t, id)

			nodes[leader].PowerOn(t)
			c.WaitForControllers(t, staying...)
			c.waitForInstances(t, staying...)
		})
	}
}
