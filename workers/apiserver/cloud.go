package apiserver

import (
	"context"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/clouddef"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const cloudTimeout = 30 * time.Second

// consult launches a plugin for one request. Any controller may, since the
// request only reads from the cloud.
func (s *server) consult(ctx context.Context, cloud domain.Cloud, ask func(context.Context, *pluginhost.Host, pluginhost.Info) error) error {
	return s.consultWithin(ctx, cloudTimeout, cloud, ask)
}

func (s *server) consultWithin(ctx context.Context, timeout time.Duration, cloud domain.Cloud, ask func(context.Context, *pluginhost.Host, pluginhost.Info) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pool := &clouds.Pool{Store: s.store, Blobs: s.Blobs, Clock: s.Clock, Logger: s.Logger}
	defer pool.Close()
	host, err := pool.Try(ctx, cloud)
	if err != nil {
		return err
	}
	// A cloud that is down is given no longer for being large.
	reaching, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	info, err := host.Info(reaching)
	if err == nil {
		err = ask(ctx, host, info)
	}
	return fromCloud(cloud.Name, err)
}

// checkZones refuses a zone that the cloud does not have. A cloud that cannot
// be asked does not stop the request: the machine will say what is wrong.
func (s *server) checkZones(ctx context.Context, cloud domain.Cloud, wanted constraints.Value, directives []placement.Directive) error {
	var named, zones []string
	if slices.Contains(cloud.Description.Constraints, "zones") {
		named = slices.Clone(wanted.Plugin().Zones.Include)
	}
	for _, to := range directives {
		if to.Kind == placement.Zone {
			named = append(named, to.Value)
		}
	}
	if len(named) == 0 {
		return nil
	}
	err := s.consult(ctx, cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		if info.Abilities.Zones {
			zones, err = host.Zones(ctx)
		}
		return err
	})
	if err != nil {
		s.Logger.WarnContext(ctx, "could not check zones", "error", err)
		return nil
	}
	for _, zone := range named {
		switch {
		case len(zones) == 0:
			return domain.NotValidf("zone %q not found: cloud %q has no zones", zone, cloud.Name)
		case !slices.Contains(zones, zone):
			return domain.NotValidf("zone %q not found: cloud %q has %s", zone, cloud.Name, domain.JoinIDs(zones))
		}
	}
	return nil
}

func describeSpaces(spaces []plugins.Space) []*musterv1.Space {
	described := make([]*musterv1.Space, len(spaces))
	for i, space := range spaces {
		described[i] = &musterv1.Space{Id: space.ID, Name: space.Name}
		for _, subnet := range space.Subnets {
			described[i].Subnets = append(described[i].Subnets,
				&musterv1.Subnet{Id: subnet.ID, Cidr: subnet.CIDR, VlanTag: int32(subnet.VLANTag), Zones: subnet.Zones})
		}
	}
	return described
}

func (s *server) ListSpaces(ctx context.Context, request *musterv1.ListSpacesRequest) (*musterv1.ListSpacesResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	return &musterv1.ListSpacesResponse{Spaces: describeSpaces(setting.Cloud.Spaces)}, err
}

func (s *server) ReloadSpaces(ctx context.Context, request *musterv1.ReloadSpacesRequest) (*musterv1.ReloadSpacesResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	var spaces []plugins.Space
	err = s.consult(ctx, setting.Cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		if info.Abilities.Spaces {
			spaces, err = host.Spaces(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s, store.SetSpaces{Cloud: setting.Cloud.Name, Spaces: spaces})
	return &musterv1.ReloadSpacesResponse{Spaces: describeSpaces(spaces)}, err
}

func (s *server) UpdateCredential(ctx context.Context, request *musterv1.UpdateCredentialRequest) (*musterv1.UpdateCredentialResponse, error) {
	var cloud domain.Cloud
	var cluster domain.Cluster
	var records clouds.Records
	err := s.store.View(ctx, func(r store.Reader) (err error) {
		if cloud, err = r.Cloud(domain.CloudName(request.GetCloud())); err != nil {
			return err
		}
		if cluster, err = r.Cluster(); err != nil {
			return err
		}
		records, err = clouds.ReadRecords(r)
		return err
	})
	if err != nil {
		return nil, err
	}
	held := clouds.InstanceIDs(records.Sentinels(cloud.Name))
	cloud.Spec.Credential = plugins.Credential{AuthType: request.GetAuthType(), Attributes: request.GetAttributes()}
	if _, err := clouddef.CheckCredential(cloud.Spec.Credential, cloud.Description.Credentials); err != nil {
		return nil, invalid(err)
	}
	err = s.consult(ctx, cloud, func(ctx context.Context, host *pluginhost.Host, _ pluginhost.Info) error {
		// Another account's key would work, and make every instance look lost.
		listed, err := host.ListOnly(ctx, cluster.UUID, held)
		seesOne := slices.ContainsFunc(listed, func(instance plugins.Instance) bool { return slices.Contains(held, instance.ID) })
		if err == nil && len(held) > 0 && !seesOne {
			return errors.New("the credential shows none of this cluster's instances; it must be for the same account")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s, store.SetCredential{Cloud: cloud.Name, Credential: cloud.Spec.Credential})
	return &musterv1.UpdateCredentialResponse{}, err
}
