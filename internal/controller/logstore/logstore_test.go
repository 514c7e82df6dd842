package logstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

func open(t *testing.T, dir string, budget int64) *Store {
	t.Helper()
	s, err := Open(dir, budget)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill appends records whose times are from, and so on up to but not including to.
func fill(t *testing.T, s *Store, model domain.ModelUUID, from, to int64) {
	t.Helper()
	batch := Batch{Model: model}
	for at := from; at < to; at++ {
		batch.Records = append(batch.Records, Record{Key: Key{Time: at, Entity: "machine-1"}, Module: "test", Message: strings.Repeat("x", 100)})
		if len(batch.Records) == 200 || at == to-1 {
			check(t, s.Append(batch))
			batch.Records = nil
		}
	}
}

func stored(t *testing.T, s *Store, model domain.ModelUUID) []Record {
	t.Helper()
	answer, err := s.Page(t.Context(), PageQuery{Query: Query{Model: model, Limit: 1 << 20}})
	check(t, err)
	return answer.Records
}

func TestEachModelKeepsToTheBudget(t *testing.T) {
	const budget = 2 << 20
	dir, quiet, loud := t.TempDir(), domain.ModelUUID(domain.NewUUID()), domain.ModelUUID(domain.NewUUID())
	s := open(t, dir, budget)
	fill(t, s, quiet, 0, 3)
	fill(t, s, loud, 0, 20000)
	wantFileWithin := func(most int64) {
		t.Helper()
		info, err := os.Stat(filepath.Join(dir, fileName))
		if check(t, err); info.Size() > most*5/4 || info.Size() < most/2 {
			t.Errorf("the file has %d bytes, and the budget is %d", info.Size(), most)
		}
	}
	check(t, s.Close())
	wantFileWithin(budget)

	// A replica that is behind must not shrink the budget by opening the store.
	s = open(t, dir, 1)
	fill(t, s, loud, 19999, 20400)
	if kept := stored(t, s, loud); len(kept) < 5000 || kept[len(kept)-1].Time-kept[0].Time != int64(len(kept)-1) || kept[len(kept)-1].Time != 20399 {
		t.Errorf("%d records are kept, from %d to %d", len(kept), kept[0].Time, kept[len(kept)-1].Time)
	}
	if kept := stored(t, s, quiet); len(kept) != 3 {
		t.Errorf("the quiet model has %d records", len(kept))
	}
	check(t, s.Clean(Cleanup{Budget: budget / 2, GoneModels: []domain.ModelUUID{quiet}}))
	wantFileWithin(budget / 2)
	if kept := stored(t, s, quiet); len(kept) != 0 {
		t.Errorf("a model that has gone has %d records", len(kept))
	}
}

func TestTailMissesNothing(t *testing.T) {
	s := open(t, t.TempDir(), 1<<20)
	fill(t, s, "model", 0, 100)
	query := TailQuery{Query: Query{Model: "model", Limit: 7}, Since: 90}
	count := func() (records int) {
		for more := true; more; {
			answer, err := s.Tail(t.Context(), query)
			check(t, err)
			records, more, query.Position = records+len(answer.Records), answer.More, &answer.Position
		}
		return records
	}
	if got := count(); got != 10 {
		t.Errorf("a first tail has %d records, want 10", got)
	}
	// An agent that was cut off sends old records late.
	fill(t, s, "model", -20, 0)
	if got, again := count(), count(); got != 20 || again != 0 {
		t.Errorf("later tails have %d and %d records, want 20 and 0", got, again)
	}
}

func TestPresenceIsBoundedForEachMachine(t *testing.T) {
	s, flapping, steady := open(t, t.TempDir(), 1<<20), domain.MachineKey{ID: "1"}, domain.MachineKey{ID: "2"}
	check(t, s.RecordChanges([]presence.Change{{Machine: steady, At: time.Unix(0, 0), Down: true}}))
	for i := range int64(200) {
		check(t, s.RecordChanges([]presence.Change{{Machine: flapping, At: time.Unix(i, 0), Down: i%2 == 0}}))
	}
	changes, err := s.Changes(t.Context(), flapping)
	check(t, err)
	latest, err := s.Latest(t.Context())
	check(t, err)
	if len(changes) != keptChanges || len(latest) != 2 || latest[0].At.Unix() != 199 || latest[0].Down || !latest[1].Down {
		t.Errorf("%d changes are kept, and the latest are %v", len(changes), latest)
	}
}

func TestADamagedStoreCanBeErased(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, fileName), []byte(strings.Repeat("rubbish", 1000)), 0o600))
	if _, err := Open(dir, 1<<20); !IsDamage(err) {
		t.Fatalf("got %v", err)
	}
	check(t, Erase(dir))
	fill(t, open(t, dir, 1<<20), "model", 0, 1)
}
