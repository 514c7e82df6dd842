package teardown

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// Survey is what the clouds show of a cluster.
type Survey struct {
	// Claims are those that mark an instance, in order of machine.
	Claims []Claim
	// Unreadable instances may be the cluster's, but nothing proves it.
	Unreadable []plugins.Instance
}

// Survey lists the cluster's instances, in every model and cloud. That it lacks
// an instance proves nothing.
func (r Releaser) Survey(ctx context.Context) (Survey, error) {
	return r.survey(func(cloud domain.CloudName) ([]plugins.Instance, error) {
		return ListOnce(ctx, r.Providers[cloud], r.Resources.Cluster)
	})
}

func (r Releaser) survey(list func(domain.CloudName) ([]plugins.Instance, error)) (Survey, error) {
	var survey Survey
	for _, cloud := range slices.Sorted(maps.Keys(r.Providers)) {
		instances, err := list(cloud)
		if err != nil {
			return Survey{}, errors.Annotatef(err, "listing the instances of cloud %q", cloud)
		}
		for _, instance := range instances {
			switch mark := instance.Mark; {
			case mark.Claim == "":
				survey.Unreadable = append(survey.Unreadable, instance)
			case mark.Cluster != r.Resources.Cluster:
			default:
				survey.Claims = append(survey.Claims, Claim{
					Cloud: cloud, Claim: mark.Claim, Instance: instance.ID, Name: instance.Name, Keep: mark.Keep,
					Adopted:    mark.Tenure != plugins.Acquired,
					Controller: ServesAPI(instance, r.Resources.ControllerModel, r.APIAddresses),
					Machine:    domain.MarkedMachine(mark),
					generation: mark.Generation, listed: true, locked: domain.BearsLock(mark),
				})
			}
		}
	}
	slices.SortFunc(survey.Claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Machine.Model, b.Machine.Model), a.Machine.ID.Compare(b.Machine.ID))
	})
	return survey, nil
}

// restFactor keeps a cloud that is slow to list from doing little else.
const restFactor = 2

// ListOnce returns a cluster's instances, or none if that is what the cloud says just now.
func ListOnce(ctx context.Context, provider Provider, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return askWithin(ctx, pluginhost.ListTimeout, func(ctx context.Context) ([]plugins.Instance, error) { return provider.List(ctx, cluster) })
}

// List returns a cluster's instances. A cloud in trouble may answer with an
// empty list, so it returns none only if that lasts, and tells waiting so.
func List(ctx context.Context, provider Provider, cluster plugins.ClusterID, waiting func(state string)) ([]plugins.Instance, error) {
	info, err := Ask(ctx, provider.Info)
	if err != nil {
		return nil, err
	}
	var absence attempt.Absence
	pauses := Polls(0)
	for {
		asked := time.Now()
		listed, err := askWithin(ctx, pluginhost.ListTimeout, func(ctx context.Context) ([]plugins.Instance, error) {
			listed, err := provider.List(ctx, cluster)
			if err != nil {
				absence = attempt.Absence{}
			}
			return listed, err
		})
		if err != nil || len(listed) > 0 || info.Site.ExactListings || absence.Observe(info.Site, asked, time.Now()) {
			return listed, err
		}
		state := "it lists none of the controller's instances; that is believed if it lasts until " + absence.ProvenAt(info.Site).Local().Format(time.TimeOnly)
		waiting(state)
		_ = loop.Pause(ctx, clock.WallClock, min(restFactor*time.Since(asked), time.Until(absence.ProvenAt(info.Site))), nil)
		if err := pauses.Wait(ctx); err != nil {
			return nil, fmt.Errorf("%w: %s", err, state)
		}
	}
}

// ServesAPI reports whether a listed instance is a controller at one of some addresses, given as host:port.
func ServesAPI(instance plugins.Instance, controllerModel domain.ModelUUID, addresses []string) bool {
	serves := func(endpoint string) bool { return IsAt(domain.Addresses(instance, ""), endpoint) }
	return domain.ModelUUID(instance.Mark.Model) == controllerModel && slices.ContainsFunc(addresses, serves)
}

// IsAt reports whether the host of a host:port is one of some addresses.
func IsAt(addresses []netip.Addr, endpoint string) bool {
	parsed, err := netip.ParseAddrPort(endpoint)
	return err == nil && slices.Contains(addresses, parsed.Addr())
}
