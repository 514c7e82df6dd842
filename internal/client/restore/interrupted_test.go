package restore

import (
	"testing"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/recovery/succession"
	"github.com/muster-ha/muster/plugins"
)

func TestOnlyANodeThatNeverWorkedIsALeftover(t *testing.T) {
	last := handover{Claim: "new", Generation: 2, Addresses: []string{"10.0.0.2:17070"}}
	marked := func(claim plugins.Claim, generation uint64) []plugins.Instance {
		return []plugins.Instance{{Mark: plugins.Mark{Claim: claim, Generation: generation}}}
	}
	seeded := teardown.Claim{Claim: "new", Seeded: true}
	for name, test := range map[string]struct {
		claim    teardown.Claim
		stage    teardown.Stage
		recorded []plugins.Claim
		listed   []plugins.Instance
		quorum   []string
		released bool
	}{
		"killed before it had the state": {claim: teardown.Claim{Claim: "bare"}, stage: teardown.Running, released: true},
		"killed once it had the state":   {claim: seeded, stage: teardown.Running, listed: marked("new", 2), released: true},
		"the old controllers are back":   {claim: seeded, stage: teardown.Running, listed: marked("old", 1), quorum: []string{"10.0.0.1:17070"}, released: true},
		"it answers":                     {claim: seeded, stage: teardown.Running, quorum: last.Addresses},
		"it has marked other instances":  {claim: seeded, stage: teardown.Running, listed: marked("old", 2)},
		"a later backup has it":          {claim: seeded, stage: teardown.Running, recorded: []plugins.Claim{"new"}},
		"the controller of a bootstrap":  {claim: teardown.Claim{Claim: "old", Seeded: true}, stage: teardown.Running},
		"a half-destroyed controller":    {claim: teardown.Claim{Claim: "old"}, stage: teardown.Drained},
	} {
		resources := teardown.Resources{Stage: test.stage, Claims: []teardown.Claim{test.claim}}
		if got := leftovers(resources, last, test.recorded, test.listed, succession.Answered{WithQuorum: test.quorum}); (len(got) == 1) != test.released {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
