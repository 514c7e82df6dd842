package lxd

import (
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestPowerIsSwitchedOnceAndOnlyAfterAStart(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		p := f.provider()
		inst := acquireIn(t, p, "team")
		_, err := p.PowerOn(t.Context(), inst.ID, testMark)
		failsAs(t, err, plugins.Invalid, "never been started")

		startInstance(t, p, inst)
		stored := f.instances["team/"+inst.Name]
		stored["last_used_at"] = "2026-01-01T00:00:00Z"
		older := testMark
		older.Generation--
		_, err = p.PowerOff(t.Context(), inst.ID, older)
		failsAs(t, err, plugins.Fenced, "generation")
		stored["ephemeral"] = true
		_, err = p.PowerOff(t.Context(), inst.ID, testMark)
		failsAs(t, err, plugins.Invalid, "would delete it")
		stored["ephemeral"] = false

		for range 2 {
			progress, err := p.PowerOff(t.Context(), inst.ID, testMark)
			succeeds(t, err)
			same(t, []any{progress.Done, stored["status"]}, []any{true, "Stopped"})
		}
		for range 2 {
			progress, err := p.PowerOn(t.Context(), inst.ID, testMark)
			succeeds(t, err)
			same(t, []any{progress.Done, stored["status"]}, []any{true, "Running"})
		}
		same(t, f.count("PUT /1.0/instances/"+inst.Name+"/state"), 3)
	})
}
