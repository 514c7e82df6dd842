package store

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (f *fixture) advance(units ...domain.UnitName) AdvanceRefresh {
	return AdvanceRefresh{Application: web, Round: f.web().Refresh.Round, Units: units}
}

func TestRefreshGivesEveryAliveUnitTheCharm(t *testing.T) {
	f := newWebFixture(t, 2)
	same(f, "already", must(f, refreshTo(webCharm("one"))).Already, true)
	site := refreshTo(webCharm("one"))
	site.Revision.Resources = map[string]domain.Resource{"site": {SHA256: "site"}}
	same(f, "a new resource keeps the number", must(f, site).Revision.String(), "local:web-0")
	must(f, Configure{Application: web, Set: charm.Config{"port": "80"}})
	must(f, removeUnits("web/1"))

	done := must(f, refreshTo(webCharm("two", func(d *charm.Definition) {
		delete(d.Options, "port")
		d.Storage["logs"] = charm.StorageSpec{Min: 1, Max: 1}
	})))
	same(f, "revision", done.Revision.String(), "local:web-1")
	same(f, "dropped", done.Dropped, []string{"port"})
	same(f, "storage", f.unit("web/0").Unit.Storage, []domain.StorageID{"data/0", "logs/2"})
	same(f, "files", read(f, Reader.CharmFiles), []domain.Digest{"one", "site", "two"})
	f.finishUnit("web/1")
	same(f, "files", read(f, Reader.CharmFiles), []domain.Digest{"site", "two"})
}

func TestRefreshRefusesACharmThatDoesNotFit(t *testing.T) {
	f := newWebFixture(t, 1)
	for cause, edit := range map[string]func(*charm.Definition){
		"--switch":               func(d *charm.Definition) { d.Name = "other" },
		"--force-base":           func(d *charm.Definition) { d.Platforms = d.Platforms[:1] },
		"does not declare it":    func(d *charm.Definition) { d.Storage = nil },
		"makes it block storage": func(d *charm.Definition) { d.Storage["data"] = charm.StorageSpec{Block: true, Max: 1} },
		"subordinate":            func(d *charm.Definition) { d.Subordinate = true },
	} {
		refused(f, refreshTo(webCharm("two", edit)), cause)
	}
	same(f, "files", read(f, Reader.CharmFiles), []domain.Digest{"one"})
}

func TestABatchRefreshKeepsTheOldSettingsUntilItEnds(t *testing.T) {
	f := newWebFixture(t, 2)
	must(f, Configure{Application: web, Set: charm.Config{"port": "80"}})
	f.settle("web/1")
	refresh := refreshTo(webCharm("two", func(d *charm.Definition) { delete(d.Options, "port") }))
	refresh.Batch = 1
	must(f, refresh)
	first := f.advance("web/0")
	must(f, first)
	refused(f, first, "has moved on")
	same(f, "a unit that waits for its turn is settled", f.unit("web/1").Settled(), true)

	must(f, StopRefresh{Application: web, Round: f.web().Refresh.Round, Reason: "it broke"})
	refused(f, f.advance("web/1"), "has moved on")
	must(f, refresh)
	same(f, "the resumed batch", f.web().Refresh.Turn, []domain.UnitName{"web/0"})
	must(f, f.advance("web/1"))
	must(f, f.advance())
	same(f, "config", f.web().Config, nil)
	same(f, "refresh", f.web().Refresh, nil)
	same(f, "files", read(f, Reader.CharmFiles), []domain.Digest{"two"})
}

func TestGoingBackUndoesAFailedUpgrade(t *testing.T) {
	f := newWebFixture(t, 2)
	refresh := refreshTo(webCharm("two"))
	refresh.Batch = 1
	must(f, refresh)
	must(f, f.advance("web/0"))
	must(f, f.failure("web/0"))
	retry := f.failure("web/0")

	refresh.Charm = webCharm("one")
	must(f, refresh)
	same(f, "refresh", f.web().Refresh, nil)
	same(f, "the other unit is settled", f.unit("web/1").Settled(), true)
	must(f, retry)
	same(f, "forced after a late retry", f.unit("web/0").Unit.ForceRefresh, true)
	same(f, "the hook is to be tried again", f.unit("web/0").Unit.Resolution != nil, true)
	must(f, f.nextCommit("web/0"))
	same(f, "forced once it has worked", f.unit("web/0").Unit.ForceRefresh, false)
}
