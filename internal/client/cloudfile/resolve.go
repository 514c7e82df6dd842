package cloudfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/plugins"
)

// defaultRegion is the one region of a cloud that lists none.
const defaultRegion = "default"

// Choice is a cloud, one of its regions and one of its credentials.
type Choice struct {
	// Type names the provider.
	Type string
	// CredentialName is "" if the cloud has no credential.
	CredentialName string
	// Cloud's Config is the cloud's config, with the region's overriding it.
	Cloud plugins.Cloud
}

// Resolve looks up target, which is "cloud" or "cloud/region". An empty
// credential means the cloud's default or only one. Having none is no error
// here, because only the provider knows whether it needs one: see Inline.
func Resolve(clouds Clouds, credentials Credentials, target, credential string) (Choice, error) {
	name, regionName, _ := strings.Cut(target, "/")
	cloud, ok := clouds[name]
	if !ok {
		return Choice{}, errors.Errorf("unknown cloud %q%s", name, suggest.Alternatives(name, slices.Sorted(maps.Keys(clouds))))
	}
	region, err := cloud.region(cmp.Or(regionName, credentials[name].DefaultRegion))
	if err != nil {
		return Choice{}, errors.Annotatef(err, "cloud %q", name)
	}
	if credential, err = credentials[name].choose(credential); err != nil {
		return Choice{}, errors.Annotatef(err, "cloud %q", name)
	}
	chosen := credentials[name].ByName[credential]
	chosen.Attributes = maps.Clone(chosen.Attributes)
	config := map[string]string{}
	maps.Copy(config, cloud.Config)
	maps.Copy(config, cloud.RegionConfig[region.Name])
	return Choice{Type: cloud.Type, CredentialName: credential, Cloud: plugins.Cloud{
		Name:           name,
		Region:         region.Name,
		Endpoint:       cmp.Or(region.Endpoint, cloud.Endpoint),
		CACertificates: slices.Clone(cloud.CACertificates),
		SkipTLSVerify:  cloud.SkipTLSVerify,
		Config:         config,
		Credential:     chosen,
	}}, nil
}

// EffectiveRegions returns the cloud's regions. A cloud that lists none has one.
func (c Cloud) EffectiveRegions() []Region {
	if len(c.Regions) == 0 {
		return []Region{{Name: defaultRegion}}
	}
	return c.Regions
}

// region finds a region whatever its case. The empty name is the first.
func (c Cloud) region(name string) (Region, error) {
	var names []string
	for _, region := range c.EffectiveRegions() {
		if name == "" || strings.EqualFold(name, region.Name) {
			return region, nil
		}
		names = append(names, region.Name)
	}
	return Region{}, errors.Errorf("unknown region %q%s", name, suggest.Alternatives(name, names))
}

// CheckDefaults refuses a default credential or region that does not exist.
func (c CloudCredentials) CheckDefaults(cloud Cloud) error {
	if _, err := c.choose(""); err != nil && c.DefaultCredential != "" {
		return errors.Annotate(err, defaultCredentialKey)
	}
	if _, err := cloud.region(c.DefaultRegion); err != nil {
		return errors.Annotate(err, defaultRegionKey)
	}
	return nil
}

func (c CloudCredentials) choose(name string) (string, error) {
	names := slices.Sorted(maps.Keys(c.ByName))
	name = cmp.Or(name, c.DefaultCredential)
	switch {
	case name != "" && !slices.Contains(names, name):
		return "", errors.Errorf("unknown credential %q%s", name, suggest.Alternatives(name, names))
	case name != "" || len(names) == 0:
		return name, nil
	case len(names) > 1:
		return "", errors.Errorf("it has several credentials and no default; choose one of %s with --credential", strings.Join(names, ", "))
	}
	return names[0], nil
}
