package clouds

import (
	"context"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// listOnly is a plugin that cannot be asked about one instance.
type listOnly struct {
	Provider
	listed []plugins.Instance
}

func (*listOnly) Info(context.Context) (pluginhost.Info, error) { return pluginhost.Info{}, nil }

func (c *listOnly) List(context.Context, plugins.ClusterID) ([]plugins.Instance, error) {
	return c.listed, nil
}

func TestAnEmptyListingOpensTheGateOnlyOnceItHasLasted(t *testing.T) {
	for name, test := range map[string]struct {
		later []plugins.Instance
		want  plugins.Kind
	}{
		"the instance is gone":      {nil, ""},
		"it hid a newer generation": {[]plugins.Instance{{ID: "node", Mark: plugins.Mark{Generation: 2}}}, plugins.Fenced},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, clock := &listOnly{}, testclock.NewClock(time.Now())
			gate := &Gate{
				Cluster:  domain.Cluster{Generation: 1},
				Provider: func(context.Context, domain.CloudName) (Provider, error) { return cloud, nil },
				Records: func(context.Context) (Records, error) {
					return Records{Attempts: []domain.Attempt{{Cloud: "cloud", Phase: domain.Joined, Instance: plugins.Instance{ID: "node"}}}}, nil
				},
				Clock: clock,
			}
			for range 2 {
				if _, err := gate.Open(t.Context(), "cloud"); plugins.KindOf(err) != plugins.Transient {
					t.Fatalf("while the listings are newly empty: %v", err)
				}
				clock.Advance(plugins.Site{}.AbsenceTime() / 2)
			}
			cloud.listed = test.later
			if _, err := gate.Open(t.Context(), "cloud"); plugins.KindOf(err) != test.want {
				t.Errorf("got %v; want kind %q", err, test.want)
			}
		})
	}
}

// blankListing lists nothing, and answers for one instance.
type blankListing struct {
	listOnly
	generation uint64
	failure    error
}

func (*blankListing) Info(context.Context) (info pluginhost.Info, err error) {
	info.Abilities.Inspect = true
	return info, nil
}

func (c *blankListing) Inspect(_ context.Context, id plugins.InstanceID, _ plugins.Claim) (plugins.Instance, error) {
	return plugins.Instance{ID: id, Mark: plugins.Mark{Generation: c.generation}}, c.failure
}

func TestAnEmptyListingIsCheckedAgainstAKnownInstance(t *testing.T) {
	for name, test := range map[string]struct {
		cloud blankListing
		want  plugins.Kind
	}{
		"of this generation":    {blankListing{generation: 1}, ""},
		"of a newer generation": {blankListing{generation: 2}, plugins.Fenced},
		"that is gone":          {blankListing{failure: plugins.Errorf(plugins.NotFound, "gone")}, ""},
		"that cannot be read":   {blankListing{failure: plugins.Errorf(plugins.Transient, "down")}, plugins.Transient},
	} {
		t.Run(name, func(t *testing.T) {
			gate := &Gate{
				Cluster:  domain.Cluster{Generation: 1},
				Provider: func(context.Context, domain.CloudName) (Provider, error) { return &test.cloud, nil },
				Records: func(context.Context) (Records, error) {
					return Records{Attempts: []domain.Attempt{{Cloud: "cloud", Phase: domain.Joined, Instance: plugins.Instance{ID: "node"}}}}, nil
				},
				Clock: testclock.NewClock(time.Now()),
			}
			if _, err := gate.Open(t.Context(), "cloud"); plugins.KindOf(err) != test.want {
				t.Errorf("got %v; want kind %q", err, test.want)
			}
		})
	}
}
