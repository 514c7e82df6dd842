package logstore

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestFiltersNameUnitsAndApplications(t *testing.T) {
	s, batch := open(t, t.TempDir(), 1<<20), Batch{Model: "model"}
	for at, entity := range []Entity{"machine-0", "unit-web-0", "unit-web-10", "unit-web-2x-0", "unit-unit-test-1"} {
		batch.Records = append(batch.Records, Record{Key: Key{Time: int64(at), Entity: entity}, Module: "unit.web/0.juju-log"})
	}
	check(t, s.Append(batch))
	for include, want := range map[string]string{
		"0":          "machine-0",
		"web/0":      "unit-web-0",
		"unit-web-0": "unit-web-0",
		"web":        "unit-web-0 unit-web-10",
		"web/*":      "unit-web-0 unit-web-10",
		"web/1*":     "unit-web-10",
		"web*":       "unit-web-0 unit-web-10 unit-web-2x-0",
		"unit-web-*": "unit-web-0 unit-web-10 unit-web-2x-0",
		"unit-*":     "unit-web-0 unit-web-10 unit-web-2x-0 unit-unit-test-1",
		"unit-test":  "unit-unit-test-1",
		"we":         "",
	} {
		filter, err := ParseFilter(&musterv1.LogFilter{Include: []string{include}, IncludeModules: []string{"unit.web/0"}})
		check(t, err)
		answer, err := s.Page(t.Context(), PageQuery{Query: Query{Model: batch.Model, Filter: filter, Limit: 10}})
		check(t, err)
		var got []string
		for _, record := range answer.Records {
			got = append(got, string(record.Entity))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s includes %v, want %s", include, got, want)
		}
	}
	for _, bad := range []string{"", "web/leader", "web/[01]", "Web", "web/0/1"} {
		if _, err := ParseFilter(&musterv1.LogFilter{Exclude: []string{bad, "0"}}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestARecordIsAUnitsOnlyIfItsMachineSentIt(t *testing.T) {
	var known UnitMachines
	known.Remember([]domain.Unit{{Key: domain.UnitKey{Model: "a", Name: "web/0"}, Machine: "1"}})
	// The unit has been removed.
	known.Remember(nil)
	for _, c := range []struct {
		sender     domain.MachineKey
		unit, want string
	}{
		{domain.MachineKey{Model: "a", ID: "1"}, "web/0", "unit-web-0: said"},
		{domain.MachineKey{Model: "a", ID: "1"}, "", "machine-1: said"},
		{domain.MachineKey{Model: "a", ID: "1"}, "web/1", `machine-1: said unit="web/1"`},
		{domain.MachineKey{Model: "a", ID: "2"}, "web/0", `machine-2: said unit="web/0"`},
		{domain.MachineKey{Model: "b", ID: "1"}, "web/0", `machine-1: said unit="web/0"`},
	} {
		entity, message := known.Attribute(c.sender, &musterv1.LogRecord{Unit: c.unit, Message: "said"})
		if got := string(entity) + ": " + message; got != c.want {
			t.Errorf("%v for %q: got %s, want %s", c.sender, c.unit, got, c.want)
		}
	}
}
