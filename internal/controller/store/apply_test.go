package store

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

var addOne = AddMachines{Model: fixtureModel, Count: 1}

func TestARepeatedRequestHappensOnce(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		origin Origin
		want   domain.MachineID
	}{
		{Origin{User: "ann", Request: "r"}, "1"},
		{Origin{User: "ann", Request: "r"}, "1"},
		{Origin{User: "bob", Request: "r"}, "2"},
	} {
		added, err := DoFor(t.Context(), f, test.origin, addOne)
		if err != nil || !slices.Equal(added.IDs, []domain.MachineID{test.want}) {
			t.Fatalf("%+v: got %v, %v; want machine %s", test.origin, added.IDs, err, test.want)
		}
	}
}

func TestARefusedRequestStaysRefusedWhenItArrivesAgain(t *testing.T) {
	f := newFixture(t)
	remove := func() error {
		_, err := DoFor(t.Context(), f, Origin{Request: "r"}, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}})
		return err
	}
	first := remove()
	must(f, addOne)
	if again := remove(); !errors.Is(first, errors.NotFound) || !errors.Is(again, errors.NotFound) {
		t.Fatalf("got %v, then %v; want not found twice", first, again)
	}
}

func TestACommandFromAnEarlierTermIsRefused(t *testing.T) {
	f := newFixture(t)
	envelope, err := Seal(Origin{}, addOne)
	if err != nil {
		t.Fatal(err)
	}
	envelope.Term = 7
	if outcome, err := f.Propose(t.Context(), envelope); err != nil || outcome.Refusal == nil {
		t.Fatalf("got %+v, %v; want a refusal", outcome, err)
	}
}

func TestAnEntryFromANewerReleaseIsNeverSkipped(t *testing.T) {
	f := newFixture(t)
	before, _ := f.Applied()
	for _, envelope := range []Envelope{{Format: Format, Kind: "from-the-future"}, {Format: Format + 1, Kind: KindOf(addOne)}} {
		if _, err := f.Propose(t.Context(), envelope); err == nil || !strings.Contains(err.Error(), "newer musterd") {
			t.Errorf("%+v: got %v", envelope, err)
		}
	}
	if after, _ := f.Applied(); after != before {
		t.Errorf("the applied index moved from %d to %d", before, after)
	}
}

func TestAnEntryIsAppliedOnlyOnce(t *testing.T) {
	f := newFixture(t)
	must(f, addOne)
	before := f.everything()
	f.index--
	envelope, _ := Seal(Origin{}, addOne)
	if _, err := f.Propose(t.Context(), envelope); err != nil || f.everything() != before {
		t.Fatalf("replaying an entry gave %v, or changed the state", err)
	}
}

func TestTryChangesNothing(t *testing.T) {
	f := newFixture(t)
	tried, err := Try(f.Store, f.machine("0").Since, addOne)
	if added := must(f, addOne); err != nil || !slices.Equal(tried.IDs, added.IDs) {
		t.Fatalf("tried %v, %v; then added %v", tried.IDs, err, added.IDs)
	}
}

func TestASnapshotHoldsTheStateWhenItWasTaken(t *testing.T) {
	f := newFixture(t)
	must(f, addOne)
	want, wantIndex := f.everything(), f.index
	snapshot, err := f.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	must(f, addOne)
	var content bytes.Buffer
	if _, err := snapshot.WriteTo(&content); err != nil {
		t.Fatal(err)
	}
	if err := snapshot.Close(); err != nil {
		t.Fatal(err)
	}

	other := emptyFixture(t)
	watch := other.Watch(AnyMachine())
	defer watch.Close()
	if err := other.Restore(&content); err != nil {
		t.Fatal(err)
	}
	if index, _ := other.Applied(); other.everything() != want || index != wantIndex {
		t.Fatalf("at index %d, got\n%s\nwant index %d and\n%s", index, other.everything(), wantIndex, want)
	}
	if _, all := watch.Take(); !all {
		t.Error("a watch was not told that everything changed")
	}
	other.index = wantIndex
	if added := must(other, addOne); added.IDs[0] != "2" {
		t.Errorf("the next machine is %s, want 2", added.IDs[0])
	}
}

func TestASnapshotOfANewerSchemaIsRefused(t *testing.T) {
	f := newFixture(t)
	scripts, err := migrations()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := f.writer.Exec(fmt.Sprint("PRAGMA user_version = ", len(scripts)+1)); err != nil {
		t.Fatal(err)
	}
	snapshot, err := f.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = snapshot.Close() }()
	var content bytes.Buffer
	if _, err := snapshot.WriteTo(&content); err != nil {
		t.Fatal(err)
	}
	if err := emptyFixture(t).Restore(&content); err == nil || !strings.Contains(err.Error(), "knows only up to") {
		t.Fatalf("got %v", err)
	}
}

func TestAWatchWakesOnlyForWhatItWatches(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 2})
	one, controllers := f.Watch(Machine(keyOf("1"))), f.Watch(Controllers())
	defer one.Close()
	defer controllers.Close()
	f.acquire("2", "node-2")
	if len(one.Changed())+len(controllers.Changed()) > 0 {
		t.Fatal("another machine's change woke a watch")
	}
	f.acquire("1", "node-1")
	if changed, _ := one.Take(); len(one.Changed()) != 1 || !slices.Equal(changed, []domain.MachineKey{keyOf("1")}) {
		t.Fatalf("two changes gave %d wake-ups, for %v", len(one.Changed()), changed)
	}
}
