package api

import (
	"context"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/clouddef"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// CloudService shows and changes the cluster's cloud: its definition, credential and spaces.
type CloudService struct {
	Store  *store.Store
	Writer *Writer
	Clouds *CloudReader
}

func (s *CloudService) GetCloud(ctx context.Context, _ *musterv1.GetCloudRequest) (*musterv1.GetCloudResponse, error) {
	setting, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	spec, description := setting.Cloud.Spec, setting.Cloud.Description
	response := &musterv1.GetCloudResponse{Cloud: &musterv1.CloudDefinition{
		Name: string(setting.Cloud.Name), Type: description.Type, Region: spec.Region,
		Endpoint: clouddef.RedactEndpoint(spec.Endpoint), CaCertificates: spec.CACertificates, SkipTlsVerify: spec.SkipTLSVerify,
	}}
	// A manual cloud keeps its hosts in its config.
	if !description.Traits.EnrolledHosts {
		response.Cloud.Config = clouddef.RedactConfig(spec.Config, description.Settings)
	}
	for _, schema := range description.Credentials {
		response.AuthTypes = append(response.AuthTypes, schema.AuthType)
	}
	for _, key := range description.Settings {
		response.Settings = append(response.Settings, &musterv1.CloudSetting{Key: key.Key, Type: string(key.Type), Help: key.Help})
	}
	return response, nil
}

func describeSpace(space plugins.Space) *musterv1.Space {
	described := &musterv1.Space{Id: space.ID, Name: space.Name}
	for _, subnet := range space.Subnets {
		described.Subnets = append(described.Subnets, &musterv1.Subnet{Id: subnet.ID, Cidr: subnet.CIDR, VlanTag: int32(subnet.VLANTag), Zones: subnet.Zones})
	}
	return described
}

func (s *CloudService) ListSpaces(ctx context.Context, request *musterv1.ListSpacesRequest) (*musterv1.ListSpacesResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	return &musterv1.ListSpacesResponse{Spaces: lists.Map(setting.Cloud.Spaces, describeSpace)}, err
}

func (s *CloudService) ReloadSpaces(ctx context.Context, request *musterv1.ReloadSpacesRequest) (*musterv1.ReloadSpacesResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	var spaces []plugins.Space
	err = s.Clouds.consult(ctx, setting.Cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		if info.Abilities.Spaces {
			spaces, err = host.Spaces(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s.Writer, store.SetSpaces{Cloud: setting.Cloud.Name, Spaces: spaces})
	return &musterv1.ReloadSpacesResponse{Spaces: lists.Map(spaces, describeSpace)}, err
}

func (s *CloudService) UpdateCredential(ctx context.Context, request *musterv1.UpdateCredentialRequest) (*musterv1.UpdateCredentialResponse, error) {
	var cloud domain.Cloud
	records, err := store.Read(ctx, s.Store, func(r store.Reader) (_ clouds.Records, err error) {
		if cloud, err = r.Cloud(domain.CloudName(request.GetCloud())); err != nil {
			return clouds.Records{}, err
		}
		return clouds.ReadRecords(r)
	})
	if err != nil {
		return nil, err
	}
	sentinels := clouds.InstanceIDs(records.Sentinels(cloud.Name))
	cloud.Spec.Credential = plugins.Credential{AuthType: request.GetAuthType(), Attributes: request.GetAttributes()}
	if _, err := clouddef.CheckCredential(cloud.Spec.Credential, cloud.Description.Credentials); err != nil {
		return nil, invalid(err)
	}
	err = s.Clouds.consult(ctx, cloud, func(ctx context.Context, host *pluginhost.Host, _ pluginhost.Info) error {
		// Another account's key would work, and make every instance look lost.
		listed, err := host.ListOnly(ctx, records.Controllers.Cluster.UUID, sentinels)
		seesOne := slices.ContainsFunc(listed, func(instance plugins.Instance) bool { return slices.Contains(sentinels, instance.ID) })
		if err == nil && len(sentinels) > 0 && !seesOne {
			return errors.New("the credential shows none of this cluster's instances; it must be for the same account")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s.Writer, store.SetCredential{Cloud: cloud.Name, Credential: cloud.Spec.Credential})
	return &musterv1.UpdateCredentialResponse{}, err
}
