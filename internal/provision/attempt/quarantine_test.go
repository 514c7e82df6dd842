package attempt

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestQuarantineBindsAProviderThatIgnoresIt(t *testing.T) {
	job := Job{Quarantined: []domain.NodeName{{ID: "id-bad", Name: "bad"}}}
	bad, member := plugins.Candidate{ID: "id-bad"}, plugins.Candidate{ID: "id-bad", Create: true}
	offering := func(candidates ...plugins.Candidate) plugins.Offer {
		offer, _, err := offerOutsideQuarantine(job, plugins.Spec{}, func(plugins.Spec) (plugins.Offer, error) {
			return plugins.Offer{Candidates: slices.Clone(candidates)}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return offer
	}
	if offer := offering(bad); len(offer.Candidates) > 0 || !strings.Contains(offer.Shortfall, "muster unquarantine bad") {
		t.Errorf("with only the quarantined node: got %+v", offer)
	}
	if offer := offering(bad, member); len(offer.Candidates) != 1 || !offer.Candidates[0].Create {
		t.Errorf("with a place of the same id: got %+v", offer)
	}
	picked := domain.Attempt{Candidate: plugins.Candidate{Create: true}, Instance: plugins.Instance{ID: "id-bad"}}
	if failure := quarantineFailure(job, picked); failure == nil || failure.Kind != domain.NodeQuarantined {
		t.Errorf("when the cloud picks the node: got %+v", failure)
	}
}
