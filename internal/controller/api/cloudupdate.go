package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/clouddef"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

func (s *CloudService) UpdateCloud(ctx context.Context, request *musterv1.UpdateCloudRequest) (*musterv1.UpdateCloudResponse, error) {
	wanted := request.GetCloud()
	setting, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	present := setting.Cloud
	if err := checkDefinition(present, wanted); err != nil {
		return nil, err
	}
	update := store.UpdateCloud{
		Cloud: present.Name, Endpoint: wanted.GetEndpoint(), CACertificates: wanted.GetCaCertificates(),
		SkipTLSVerify: wanted.GetSkipTlsVerify(), Config: wanted.GetConfig(),
	}
	updated := update.On(present)
	if clouddef.SameDefinition(present.Spec, updated.Spec) {
		return &musterv1.UpdateCloudResponse{}, nil
	}
	if err := s.checkSameSite(ctx, setting.Cluster.UUID, updated); err != nil {
		return nil, err
	}
	_, err = write(ctx, s.Writer, update)
	return &musterv1.UpdateCloudResponse{Changed: true, UnappliedKeys: unappliedKeys(present, updated)}, err
}

// checkDefinition refuses what cannot be the cluster's cloud, without asking it.
func checkDefinition(present domain.Cloud, wanted *musterv1.CloudDefinition) error {
	switch {
	case wanted.GetName() != string(present.Name):
		return domain.NotFoundf("this controller is on cloud %q, not %q", present.Name, wanted.GetName())
	case present.Description.Traits.EnrolledHosts:
		return domain.NotValidf("cloud %q is manual: the controller knows each of its hosts, and has no endpoint to update", present.Name)
	case wanted.GetType() != present.Description.Type:
		return domain.NotValidf("cloud %q is of type %s, and cannot become %q", present.Name, present.Description.Type, wanted.GetType())
	case !strings.EqualFold(wanted.GetRegion(), present.Spec.Region):
		return domain.NotValidf("this controller is in region %q, and cannot move to %q", present.Spec.Region, wanted.GetRegion())
	case wanted.GetEndpoint() == "" && present.Spec.Endpoint != "":
		// A provider would look for the cloud on the controller's own machine.
		return domain.NotValidf("cloud %q needs an endpoint that the controllers can reach", present.Name)
	case strings.Contains(fmt.Sprint(wanted.GetEndpoint(), wanted.GetConfig()), config.Hidden):
		return domain.NotValidf("the definition holds %q, which stands for a secret in show-cloud's output; give the real value", config.Hidden)
	}
	return nil
}

// unappliedKeys returns the keys that differ between two definitions, of those that
// muster reads from a cloud only at bootstrap.
func unappliedKeys(before, after domain.Cloud) []string {
	schema := config.AllScopes(before.Description.Settings)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before.Spec.Config)), maps.Keys(after.Spec.Config))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		readAtBootstrap := schema.Has(key) || key == config.DefaultSeriesKey
		return !readAtBootstrap || before.Spec.Config[key] == after.Spec.Config[key]
	})
}

// checkSameSite fails unless a new definition leads to the site that has the cluster's
// instances. Any other would say that they are gone: machines would show as lost,
// and their removal would leave the real nodes allocated for ever.
func (s *CloudService) checkSameSite(ctx context.Context, cluster plugins.ClusterID, cloud domain.Cloud) error {
	read := func() (allocation, error) {
		return store.Read(ctx, s.Store, func(r store.Reader) (allocation, error) { return readAllocation(r, cloud.Name) })
	}
	before, err := read()
	if err != nil {
		return err
	}
	var listed []plugins.Instance
	err = s.Clouds.consultWithin(ctx, pluginhost.ListTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, _ pluginhost.Info) (err error) {
		if ids := clouds.InstanceIDs(before.attempts); len(ids) > 0 {
			listed, err = host.ListOnly(ctx, cluster, ids)
		}
		return err
	})
	if err != nil {
		return err
	}
	after, err := read()
	if err != nil {
		return err
	}
	// A machine that was removed during the listing need not be in it.
	maps.DeleteFunc(before.inUse, func(claim plugins.Claim, _ bool) bool { return !after.inUse[claim] })
	return fromCloud(cloud.Name, before.checkShownIn(listed))
}

// allocation is the instances that a cluster has, or may have, in one cloud.
type allocation struct {
	attempts []domain.Attempt
	// inUse has the claims whose instances the cloud must list. A machine that is
	// being removed is not among them, so one that has really gone cannot block an update.
	inUse map[plugins.Claim]bool
}

func readAllocation(r store.Reader, cloud domain.CloudName) (allocation, error) {
	found := allocation{inUse: map[plugins.Claim]bool{}}
	attempts, err := r.Attempts()
	for _, attempt := range attempts {
		if attempt.Cloud != cloud || attempt.Machine.ID.IsContainer() || !attempt.Live() || attempt.Lost {
			continue
		}
		found.attempts = append(found.attempts, attempt)
		if attempt.Phase.Watched() && attempt.Instance.ID != "" {
			machine, err := r.Machine(attempt.Machine)
			if err != nil && !errors.Is(err, errors.NotFound) {
				return allocation{}, err
			}
			found.inUse[attempt.Claim] = machine.Life == domain.Alive
		}
	}
	return found, err
}

// checkShownIn judges a listing. Ids prove nothing, since two sites may use the same
// ones, but a claim is random. One match is too little: a site that was restored
// from a backup of the real one has the older instances only.
func (a allocation) checkShownIn(listed []plugins.Instance) error {
	const mostNamed = 5
	claims := map[plugins.InstanceID]plugins.Claim{}
	for _, instance := range listed {
		claims[instance.ID] = instance.Mark.Claim
	}
	var missing []string
	recognised := false
	for _, attempt := range a.attempts {
		switch claim, shown := claims[attempt.Instance.ID]; {
		case claim == attempt.Claim:
			recognised = true
		case shown && claim == "":
			// Its mark cannot be read, which says nothing either way.
		case a.inUse[attempt.Claim]:
			missing = append(missing, attempt.NodeName())
		}
	}
	switch {
	case len(a.attempts) > 0 && !recognised:
		return errors.New("the new definition shows none of this cluster's instances, so nothing was changed; it must lead to the same site")
	case len(missing) > 0:
		return errors.Errorf("the new definition does not show %d of this cluster's instances, such as %s, so nothing was changed; "+
			`it must lead to the same site, and not to a copy (if they are really gone, run "muster remove-machine --force" for them first)`,
			len(missing), domain.JoinIDs(missing[:min(len(missing), mostNamed)]))
	}
	return nil
}
