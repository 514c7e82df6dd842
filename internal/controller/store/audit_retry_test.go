package store

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestWhatWasRefusedIsAuditedAsRefusedFromFormat2(t *testing.T) {
	for format, want := range map[int][]string{
		1: {"[] ", "[1 2] ", "[] cannot retry 2 machines on the one node a", "[] "},
		2: {
			"[0] it has started, and a retry would wipe it",
			"[1 2] ", "[8 9] it does not exist",
			"[1 2] cannot retry 2 machines on the one node a",
			"[] it is another's",
		},
	} {
		f := newFixture(t)
		must(f, AddMachines{Model: fixtureModel, Count: 2})
		must(f, ReportStarted{Claim: f.machine("0").Claim, Agent: domain.Agent{Version: "1.0"}})
		f.pretendFormat(format)
		asUser(f, "refused", RetryProvisioning{Model: fixtureModel, IDs: []domain.MachineID{"0"}})
		asUser(f, "in part", RetryProvisioning{Model: fixtureModel, IDs: []domain.MachineID{"1", "2", "8", "9"}})
		asUser(f, "invalid", RetryProvisioning{Model: fixtureModel, IDs: []domain.MachineID{"1", "2"}, Placement: parsePlacements(f, "a")[0]})
		asUser(f, "no command", Audit{AuditAction: AuditAction{Action: "adopt-machine"}, Refusal: "it is another's"})

		var got []string
		for _, entry := range slices.Backward(f.auditLog(AuditQuery{})) {
			reason := ""
			if entry.Refusal != nil {
				reason = entry.Refusal.Message
			}
			got = append(got, fmt.Sprint(entry.Machines, " ", reason))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("format %d: %s", format, diff)
		}
	}
}
