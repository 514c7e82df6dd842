package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestReplicas(t *testing.T) {
	rows := func(digests ...domain.Digest) func(*Evidence) {
		return func(e *Evidence) {
			e.Comparison = domain.Comparison{Index: 7, Digests: map[domain.MemberID]domain.Digest{}}
			for i, digest := range digests {
				e.Comparison.Digests[domain.MemberID(fmt.Sprint("m", i))] = digest
			}
		}
	}
	damage := func(outcome domain.DamageOutcome) func(*Evidence) {
		return func(e *Evidence) {
			e.Controllers.Machines[1].Controller.Damage = &domain.Damage{Reason: "a bit", Outcome: outcome, Folder: "/kept"}
		}
	}
	for name, test := range map[string]struct {
		change func(*Evidence)
		want   []string
	}{
		"not compared": {rows(), nil},
		"alone":        {rows("a"), nil},
		"the same":     {rows("a", "a", "a"), []string{"ok  3 controllers have the same database rows at log entry 7"}},
		"outvoted":     {rows("a", "b", "a"), []string{"problem machine 1 its database rows at log entry 7 differ from those of a majority"}},
		"a tie":        {rows("a", "b"), []string{"problem  the controllers' database rows differ at log entry 7 (machine 0 against machine 1)"}},
		"failed":       {func(e *Evidence) { e.ComparisonFault = "busy" }, []string{"warning  the controllers' database rows could not be compared: busy"}},
		"set aside":    {damage(domain.DamageSetAside), []string{"warning machine 1 its replica was damaged (a bit)"}},
		"stopped":      {damage(domain.DamageStopped), []string{"problem machine 1 its replica is damaged (a bit)"}},
	} {
		t.Run(name, func(t *testing.T) {
			evidence := healthy()
			test.change(&evidence)
			var got []string
			for _, finding := range Diagnose(evidence) {
				if finding.Check == Replicas {
					got = append(got, fmt.Sprint(finding.Severity, " ", finding.Subject, " ", finding.Message))
				}
			}
			if !slices.EqualFunc(got, test.want, strings.HasPrefix) {
				t.Errorf("found %q; want %q", got, test.want)
			}
		})
	}
}
