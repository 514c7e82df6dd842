package attempt

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// preview returns the node or the shortfall of a new controller at each placement, on nodes a1 and a2.
func preview(t *testing.T, regenerated time.Time, placements ...placement.Directive) (got []string) {
	var jobs []Job
	for _, to := range placements {
		jobs = append(jobs, Job{
			Provisioning: domain.Provisioning{Machine: &domain.Machine{Controller: &domain.Role{}, Placement: to}},
			Cluster:      domain.Cluster{Regenerated: regenerated}, Spec: plugins.Spec{Placement: to.Plugin()},
		})
	}
	choices, err := Preview{Ledger: emptyLedger{}, Now: time.Now(), Offer: func(_ context.Context, spec plugins.Spec) (offer plugins.Offer, _ time.Duration, _ error) {
		for _, name := range []string{"a1", "a2"} {
			if host := spec.Placement.Host; host == "" || host == name {
				offer.Candidates = append(offer.Candidates, plugins.Candidate{ID: name, Name: name, Hardware: plugins.Hardware{Zone: "a"}})
			}
		}
		return offer, time.Minute, nil
	}}.Choose(t.Context(), jobs)
	if err != nil {
		t.Fatal(err)
	}
	for _, choice := range choices {
		if choice.Shortfall != nil {
			choice.Candidate.Name = choice.Shortfall.Message
		}
		got = append(got, choice.Candidate.Name)
	}
	return got
}

func TestADryRunLeavesANodeToTheControllerThatNamesIt(t *testing.T) {
	got := preview(t, time.Time{}, placement.Directive{Kind: placement.Zone, Value: "a"}, placement.Directive{Kind: placement.Host, Value: "a1"})
	if want := []string{"a2", "a1"}; !slices.Equal(got, want) {
		t.Errorf("chose %q; want %q", got, want)
	}
}

func TestADryRunTakesNoNodeThatALateReleaseCouldWipe(t *testing.T) {
	if got := preview(t, time.Now(), placement.Directive{}); !strings.Contains(got[0], "after a restore or recovery") {
		t.Errorf("chose %q; want the wait", got)
	}
}
