package live

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// fleet holds each machine's latest version.
type fleet map[string]*musterv1.Machine

// status answers as the controller does: with all machines, or with those named and their containers.
func (f fleet) status(ids ...string) []*musterv1.Machine {
	return lists.Filter(slices.SortedFunc(maps.Values(f), compareIDs), func(m *musterv1.Machine) bool {
		return len(ids) == 0 || slices.Contains(ids, m.GetId()) || slices.Contains(ids, string(domain.MachineID(m.GetId()).Host()))
	})
}

func TestPartialReadsAddUpToAWholeOne(t *testing.T) {
	for seed := range uint64(50) {
		random, truth := rand.New(rand.NewPCG(seed, 0)), fleet{}
		var shown []*musterv1.Machine
		for range 100 {
			var news News
			for range 1 + random.IntN(6) {
				id := fmt.Sprint(random.IntN(13))
				if random.IntN(2) == 0 {
					id += fmt.Sprint("/lxd/", random.IntN(12))
				}
				if truth[id] = (&musterv1.Machine{Id: id}); random.IntN(3) == 0 {
					delete(truth, id)
				}
				news = append(news, &musterv1.WatchChangesResponse{Models: []*musterv1.ModelChanges{
					{Model: "other", AllMachines: true}, {Model: "prod", Machines: []string{id}},
				}})
			}
			ids, before := changesTo("prod", news).GetMachines(), slices.Clone(shown)
			next := withChanges(shown, ids, truth.status(ids...))
			if !slices.Equal(shown, before) {
				t.Fatalf("seed %d: the answer that pages were showing has changed", seed)
			}
			if shown = next; !slices.Equal(shown, truth.status()) {
				t.Fatalf("seed %d: after reading %v there is\n%v, want\n%v", seed, ids, shown, truth.status())
			}
		}
	}
}

func TestWhenAModelIsReadWhole(t *testing.T) {
	of := func(changes *musterv1.ModelChanges) *musterv1.WatchChangesResponse {
		return &musterv1.WatchChangesResponse{Models: []*musterv1.ModelChanges{changes}}
	}
	one, many := of(&musterv1.ModelChanges{Model: "prod", Machines: []string{"1"}}), &musterv1.ModelChanges{Model: "prod"}
	for n := range mostNamed + 1 {
		many.Machines = append(many.Machines, fmt.Sprint(n))
	}
	for name, test := range map[string]struct {
		news  News
		whole bool
	}{
		"one machine":   {News{one}, false},
		"another model": {News{one, of(&musterv1.ModelChanges{Model: "lab", AllMachines: true})}, false},
		"everything":    {News{{Everything: true}, one}, true},
		"all machines":  {News{of(&musterv1.ModelChanges{Model: "prod", AllMachines: true}), one}, true},
		"many machines": {News{of(many)}, true},
	} {
		if whole := changesTo("prod", test.news).GetAllMachines(); whole != test.whole {
			t.Errorf("%s: read whole is %t", name, whole)
		}
	}
}

func TestALogKeepsItsEndWithoutRepeats(t *testing.T) {
	records := func(from, to int64) (all []*musterv1.LogRecord) {
		for n := from; n < to; n++ {
			all = append(all, &musterv1.LogRecord{Sequence: n})
		}
		return all
	}
	got := withRecords(records(0, MostLogLines), records(MostLogLines-5, MostLogLines+10))
	if !slices.Equal(lists.Map(got, RecordID), lists.Map(records(10, MostLogLines+10), RecordID)) {
		t.Errorf("there are %d records, from %v to %v", len(got), got[0], got[len(got)-1])
	}
}
