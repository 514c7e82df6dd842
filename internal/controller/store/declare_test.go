package store

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestHealthDecidesAPruneOnlyFromFormat2(t *testing.T) {
	for format, want := range map[int]domain.MachineID{1: "2", 2: "1"} {
		f := newFixture(t)
		web := func(count int) declaration.Declaration {
			return declaration.Declaration{Machines: []declaration.Group{{Label: "web", Count: count}}}
		}
		must(f, Declare{Model: fixtureModel, Declaration: web(2)})
		f.pretendFormat(format)
		done := must(f, Declare{Model: fixtureModel, Declaration: web(1), Options: declaration.Options{
			Prune: true, Health: map[domain.MachineID]declaration.Health{"1": declaration.Unhealthy},
		}})
		if len(done.Removals) != 1 || done.Removals[0].ID != want {
			t.Errorf("format %d: removed %+v, want machine %s", format, done.Removals, want)
		}
	}
}
