package clouds

import (
	"context"
	"testing"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// oneMark is a cloud of one instance.
type oneMark struct{ listOnly }

func (c *oneMark) Mark(_ context.Context, _ plugins.InstanceID, mark plugins.Mark) error {
	c.listed[0].Mark = mark
	return nil
}

func TestARemarkFromAnOldListingLeavesTheLockAsItIsNow(t *testing.T) {
	for _, locked := range []bool{true, false} {
		of := domain.Attempt{Claim: "claim", Cloud: "cloud", Phase: domain.Joined, Machine: domain.MachineKey{ID: "3"}}
		old := plugins.Instance{ID: "node", Mark: domain.WithLock(domain.Cluster{Generation: 1}.Mark(of), !locked)}
		cloud := &oneMark{listOnly{listed: []plugins.Instance{old}}}
		gate := &Gate{
			Cluster:  domain.Cluster{Generation: 2},
			Provider: func(context.Context, domain.CloudName) (Provider, error) { return cloud, nil },
			Confirm:  func(context.Context) error { return nil },
			Clock:    clock.WallClock,
		}
		if err := gate.MarkLock(t.Context(), of, old, locked); err != nil {
			t.Fatal(err)
		}
		if err := gate.Remark(t.Context(), "cloud", []domain.Attempt{of}, []plugins.Instance{old}); err != nil {
			t.Fatal(err)
		}
		if got, want := cloud.listed[0].Mark, domain.WithLock(gate.Cluster.Mark(of), locked); got != want {
			t.Errorf("got mark %+v; want %+v", got, want)
		}
	}
}
