package diagnosis

import (
	"slices"
	"testing"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// checkQuick checks that Quick, given no costly evidence, finds just what Diagnose does not mark as costly.
func checkQuick(t *testing.T, e Evidence) {
	t.Helper()
	all := Diagnose(e)
	costly := Costly(e, all)
	want := lists.Filter(all, func(f Finding) bool { return !costly[f] })

	e.Comparison, e.ComparisonFault = domain.Comparison{}, ""
	e.Listings = lists.Map(e.Listings, func(l Listing) Listing {
		return Listing{Cloud: l.Cloud, Endpoint: l.Endpoint, SwitchesPower: l.SwitchesPower}
	})
	e.SelfReports = lists.Map(e.SelfReports, func(report SelfReport) SelfReport {
		report.PluginFaults = nil
		return report
	})
	if got := Quick(e); !slices.Equal(got, want) {
		t.Errorf("found quickly:\n%v\nwant:\n%v", got, want)
	}
}

func TestFindingsOfModelsSayNothingOfTheControllers(t *testing.T) {
	e := healthy()
	e.Clocks, e.SelfReports[0].DiskFree, e.Superseded.Generation = e.Clocks[:1], 0, 2
	e.Machines[0].Down = true
	if got := OfModels(e); len(got) != 1 || got[0].Subject != "machine 3" {
		t.Errorf("found %v", got)
	}
}
