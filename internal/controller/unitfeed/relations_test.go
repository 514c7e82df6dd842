package unitfeed_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/unitfeed"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// oneRelation is a relation's records, and a stream that is told of them.
type oneRelation struct {
	t        *testing.T
	feed     unitfeed.Feed
	relation domain.Relation
	data     map[domain.DataOwner]domain.RelationData
	sequence domain.RelationSequence
	// rows counts the records that RelationData has returned.
	rows int
}

func relate(t *testing.T, applications ...domain.ApplicationName) *oneRelation {
	r := &oneRelation{t: t, relation: domain.Relation{Key: domain.RelationKey{ID: 7}, Life: domain.Alive}, data: map[domain.DataOwner]domain.RelationData{}}
	for _, name := range applications {
		r.relation.Ends = append(r.relation.Ends, domain.RelationEnd{EndpointRef: domain.EndpointRef{Application: name, Name: "e"}})
	}
	return r
}

func (r *oneRelation) Relation(domain.RelationKey) (domain.Relation, error) { return r.relation, nil }

func (r *oneRelation) RelationData(_ domain.RelationKey, application domain.ApplicationName, after domain.RelationSequence) (found []domain.RelationData, _ error) {
	for owner, data := range r.data {
		if owner.Application() == application && data.Sequence > after {
			found = append(found, data)
		}
	}
	r.rows += len(found)
	return found, nil
}

func (r *oneRelation) RelationDataBeside(key domain.RelationKey, application domain.ApplicationName, principal domain.UnitName, after domain.RelationSequence) ([]domain.RelationData, error) {
	found, err := r.RelationData(key, application, after)
	return slices.DeleteFunc(found, func(data domain.RelationData) bool { return data.Principal != "" && data.Principal != principal }), err
}

func (r *oneRelation) RelationDataOf(_ domain.RelationKey, owner domain.DataOwner) (domain.RelationData, bool, error) {
	data, found := r.data[owner]
	return data, found, nil
}

func (r *oneRelation) put(data domain.RelationData) {
	r.sequence++
	data.Sequence = r.sequence
	r.data[data.Owner] = data
}

func (r *oneRelation) write(owners ...domain.DataOwner) {
	for _, owner := range owners {
		r.put(domain.RelationData{Owner: owner})
	}
}

// next reads everything, with the units in the relation.
func (r *oneRelation) next(want string, units ...domain.UnitContext) *musterv1.UnitsUpdate {
	r.t.Helper()
	for i := range units {
		units[i].Relations = []domain.UnitRelation{{Relation: r.relation, Latest: r.sequence}}
	}
	update, err := r.feed.Next(unitfeed.Model{}, units, r)
	r.check(want, update, err)
	return update
}

func (r *oneRelation) nextData(want string, wantEnough bool) {
	r.t.Helper()
	update, enough, err := r.feed.NextData(r)
	if r.check(want, update, err); enough != wantEnough {
		r.t.Errorf("for %q, enough is %v", want, enough)
	}
}

func (r *oneRelation) check(want string, update *musterv1.UnitsUpdate, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	var words []string
	for _, encoded := range update.GetRelations() {
		var told domain.RelationUpdate
		if err := storedjson.Unmarshal(encoded, &told); err != nil {
			r.t.Fatal(err)
		}
		if told.Complete {
			words = append(words, "complete")
		}
		if told.Relation.Life != domain.Alive {
			words = append(words, "dying")
		}
		for _, data := range told.Data {
			if words = append(words, string(data.Owner)); data.Departed {
				words = append(words, "(departed)")
			}
		}
	}
	for _, id := range update.GetRemovedRelations() {
		words = append(words, fmt.Sprint("removed ", id))
	}
	if got := strings.Join(words, " "); got != want {
		r.t.Errorf("sent %q; want %q", got, want)
	}
}

func leading(c domain.UnitContext) domain.UnitContext {
	c.Application.Leader = c.Unit.Key.Name
	return c
}

func TestAMachineIsSentOnlyWhatItsUnitsMayRead(t *testing.T) {
	r, web := relate(t, "db", "web"), unitOn("web/0")
	r.write("db", "db/0", "web", "web/0", "web/1")
	r.next("complete db db/0 web/0", web)
	r.write("web", "web/1")
	r.next("", web)
	r.next("complete db db/0 web/0 web", leading(web))
	r.write("web")
	r.next("web", leading(web))
	r.next("complete db db/0 web/0", web)
	r.next("complete db db/0 web/0 web/1", web, unitOn("web/1"))
	r.write("web/2")
	r.next("complete db db/0 web/0 web/1 web web/2", web, unitOn("db/0"))
	r.next("removed 7")
}

func TestAWriteAmongPeersCostsOneRecord(t *testing.T) {
	r, db := relate(t, "db"), unitOn("db/0")
	r.write("db", "db/0", "db/1", "db/2")
	r.next("complete db db/0 db/1 db/2", db)
	r.rows = 0
	r.write("db/2")
	if update := r.next("db/2", db); len(update.GetChanged()) > 0 {
		t.Errorf("a peer's write resent %v", slices.Collect(maps.Keys(update.GetChanged())))
	}
	r.write("db/1")
	r.nextData("db/1", true)
	r.nextData("", true)
	r.next("", leading(db))
	if r.rows != 2 {
		t.Errorf("two writes had %d records read", r.rows)
	}
	delete(r.data, "db/2")
	r.relation.Pruned++
	r.next("complete db db/0 db/1", db)
}

func TestDataAloneIsNotEnough(t *testing.T) {
	r, web := relate(t, "db", "web"), unitOn("web/0")
	r.next("complete", leading(web))
	// A successor wrote this, and the stream has yet to hear that the lead has moved.
	r.write("db/0", "web")
	r.nextData("", false)
	r.next("complete db/0", web)

	r.relation.Life = domain.Dying
	r.write("db/1")
	r.nextData("", false)
	r.next("dying db/1", web)
}

func TestAContainerScopedRelationShowsOnlyTheCounterpart(t *testing.T) {
	r, agent := relate(t, "web", "agent"), unitOn("agent/5")
	r.relation.ContainerScoped, agent.Unit.Principal = true, "web/0"
	r.write("web", "agent")
	for owner, principal := range map[domain.DataOwner]domain.UnitName{"web/1": "web/1", "agent/6": "web/1"} {
		r.put(domain.RelationData{Owner: owner, Principal: principal})
	}
	r.put(domain.RelationData{Owner: "web/0", Principal: "web/0"})
	r.put(domain.RelationData{Owner: "agent/5", Principal: "web/0"})
	r.next("complete web agent web/0 agent/5", agent, unitOn("web/0"))
	r.put(domain.RelationData{Owner: "web/1", Principal: "web/1"})
	r.nextData("", true)
	r.next("complete web web/0 agent/5", agent)
}

func TestAHeldMachineDoesNotLearnOfItsRemovalFromARelation(t *testing.T) {
	r, web := relate(t, "db", "web"), unitOn("web/0")
	web.Machine.Held = true
	r.write("web/0")
	r.next("complete web/0", web)
	web.Unit.Life, r.relation.Life = domain.Dying, domain.Dying
	r.put(domain.RelationData{Owner: "web/0", Departed: true})
	r.put(domain.RelationData{Owner: "db/0", Departed: true})
	r.next("complete web/0 db/0 (departed)", web)
	web.Machine.Held = false
	r.next("complete dying web/0 (departed) db/0 (departed)", web)
}
