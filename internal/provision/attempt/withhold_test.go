package attempt

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestANewGenerationTakesNoNodeThatAnOldReleaseCouldWipe(t *testing.T) {
	const lifetime = 5 * time.Minute
	now := time.Unix(1_800_000_000, 0)
	node, machineToMake := plugins.Candidate{ID: "node"}, plugins.Candidate{Create: true}
	for name, test := range map[string]struct {
		regenerated time.Time
		lifetime    time.Duration
		offered     []plugins.Candidate
		withheld    bool
	}{
		"just restored":                {now.Add(-lifetime), lifetime, []plugins.Candidate{node, machineToMake}, true},
		"never restored":               {time.Time{}, lifetime, []plugins.Candidate{node}, false},
		"restored long enough ago":     {now.Add(-lifetime - fencingTime), lifetime, []plugins.Candidate{node}, false},
		"by a clock that is far ahead": {now.Add(time.Hour), lifetime, []plugins.Candidate{node}, false},
		"only new instances":           {now, lifetime, []plugins.Candidate{machineToMake}, false},
		"no request lands late":        {now, 0, []plugins.Candidate{node}, false},
	} {
		got := withhold(plugins.Offer{Candidates: test.offered}, Job{Cluster: domain.Cluster{Regenerated: test.regenerated}}, test.lifetime, now)
		if withheld := len(got.Candidates) == 0 && got.Shortfall != ""; withheld != test.withheld || !withheld && len(got.Candidates) != len(test.offered) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
