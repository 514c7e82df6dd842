package teardown

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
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
					Machine:    domain.MachineKey{Model: domain.ModelUUID(mark.Model), ID: domain.MachineID(mark.Machine)},
					generation: mark.Generation, listed: true,
				})
			}
		}
	}
	slices.SortFunc(survey.Claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Machine.Model, b.Machine.Model), a.Machine.ID.Compare(b.Machine.ID))
	})
	return survey, nil
}

// ServesAPI reports whether a listed instance is a controller at one of some addresses, given as host:port.
func ServesAPI(instance plugins.Instance, controllerModel domain.ModelUUID, addresses []string) bool {
	return domain.ModelUUID(instance.Mark.Model) == controllerModel && slices.ContainsFunc(addresses, func(text string) bool {
		address, err := netip.ParseAddrPort(text)
		return err == nil && slices.Contains(domain.Addresses(instance, ""), address.Addr())
	})
}
