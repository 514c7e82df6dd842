package logstore

import (
	"strconv"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestTheLargestFilterIsNotTooDeepForSQLite(t *testing.T) {
	s, wire := open(t, t.TempDir(), 1<<20), &musterv1.LogFilter{}
	fill(t, s, "model", 0, 3)
	for i := range maxPatterns {
		wire.Exclude = append(wire.Exclude, strconv.Itoa(1000+i))
	}
	filter, err := ParseFilter(wire)
	check(t, err)
	answer, err := s.Tail(t.Context(), TailQuery{Query: Query{Model: "model", Limit: 7, Filter: filter}, Since: -1})
	if check(t, err); len(answer.Records) != 3 {
		t.Errorf("got %d records, want 3", len(answer.Records))
	}
}
