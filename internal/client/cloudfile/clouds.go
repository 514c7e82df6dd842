// Package cloudfile reads and writes clouds.yaml and credentials.yaml in
// Juju's format, and turns a choice of cloud and credential into what a
// provider is configured with. No error quotes a credential's attribute.
package cloudfile

import (
	"cmp"
	"crypto/x509"
	"maps"
	"regexp"
	"slices"

	"github.com/juju/errors"
	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/config"
)

// Clouds is a clouds.yaml: clouds by name.
type Clouds map[string]Cloud

// Cloud is the definition of one cloud.
type Cloud struct {
	Type        string
	Description string
	AuthTypes   []string
	Endpoints
	// HostCloudRegion means nothing to muster, which only keeps it.
	HostCloudRegion string
	// Regions are in the order written. The first is the default.
	Regions        []Region
	Config         map[string]string
	RegionConfig   map[string]map[string]string
	CACertificates []string
	SkipTLSVerify  bool
}

// Region is one region of a cloud. An empty endpoint is the cloud's.
type Region struct {
	Name string
	Endpoints
}

// Endpoints are where a cloud or a region is. muster uses only Endpoint, and
// keeps the others.
type Endpoints struct {
	Endpoint, IdentityEndpoint, StorageEndpoint string
}

var (
	endpointKeys = []string{"endpoint", "identity-endpoint", "storage-endpoint"}
	// "defined" is in what Juju prints, which people paste into files.
	cloudKeys = append([]string{
		"type", "description", "auth-types", "host-cloud-region", "regions", "config",
		"region-config", "ca-certificates", "skip-tls-verify", "defined",
	}, endpointKeys...)
	cloudName = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*$`)
)

// ReadClouds reads a clouds.yaml. A missing file is an fs.ErrNotExist.
func ReadClouds(path string) (Clouds, error) {
	entries, err := readSection(path, "clouds")
	if err != nil {
		return nil, err
	}
	clouds := Clouds{}
	for _, entry := range entries {
		if clouds[entry.Key], err = cloudOf(entry); err != nil {
			return nil, err
		}
	}
	return clouds, nil
}

// readSection returns the entries, one a cloud, under a file's only top-level key.
func readSection(path, key string) ([]yamlfile.Entry, error) {
	root, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	top, err := root.Map()
	if err != nil {
		return nil, err
	}
	if len(top) > 0 && top[0].Value.IsMap() && !slices.ContainsFunc(top, func(e yamlfile.Entry) bool {
		return suggest.Hint(e.Key, []string{key}) != ""
	}) {
		return nil, top[0].Errorf("the file must start with %q, and have the rest indented beneath", key+":")
	}
	fields, err := root.Fields(key)
	if err != nil {
		return nil, err
	}
	entries, err := fields[key].Map()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !cloudName.MatchString(entry.Key) {
			return nil, entry.Errorf("a cloud's name may hold only letters, digits, dots, hyphens and underscores")
		}
	}
	return entries, nil
}

// firstError lets a run of reads be checked once, at its end.
type firstError struct{ err error }

func read[T any](first *firstError, from func() (T, error)) T {
	value, err := from()
	first.err = cmp.Or(first.err, err)
	return value
}

func cloudOf(entry yamlfile.Entry) (Cloud, error) {
	fields, err := entry.Value.Fields(cloudKeys...)
	if err != nil {
		return Cloud{}, err
	}
	var first firstError
	cloud := Cloud{
		Type:            read(&first, fields["type"].Text),
		Description:     read(&first, fields["description"].Text),
		AuthTypes:       read(&first, fields["auth-types"].Texts),
		Endpoints:       endpointsOf(&first, fields),
		HostCloudRegion: read(&first, fields["host-cloud-region"].Text),
		CACertificates:  read(&first, fields["ca-certificates"].Texts),
		SkipTLSVerify:   read(&first, fields["skip-tls-verify"].Bool),
	}
	if values := configOf(&first, fields["config"]); len(values) > 0 {
		cloud.Config = values
	}
	for _, region := range read(&first, fields["regions"].Map) {
		endpoints, err := region.Value.Fields(endpointKeys...)
		if err != nil {
			return Cloud{}, err
		}
		cloud.Regions = append(cloud.Regions, Region{Name: region.Key, Endpoints: endpointsOf(&first, endpoints)})
	}
	for _, entry := range read(&first, fields["region-config"].Map) {
		region, err := cloud.region(entry.Key)
		if err != nil {
			return Cloud{}, entry.Errorf("region-config: %w", err)
		}
		if cloud.RegionConfig == nil {
			cloud.RegionConfig = map[string]map[string]string{}
		}
		cloud.RegionConfig[region.Name] = configOf(&first, entry.Value)
	}
	if first.err != nil {
		return Cloud{}, first.err
	}
	if cloud.Type == "" {
		return Cloud{}, entry.Errorf("cloud %q has no type", entry.Key)
	}
	for i, certificate := range cloud.CACertificates {
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(certificate)) {
			return Cloud{}, fields["ca-certificates"].Errorf(`item %d of ca-certificates is not a PEM certificate; give its text, after "- |"`, i+1)
		}
	}
	return cloud, nil
}

func configOf(first *firstError, section yamlfile.Node) map[string]string {
	values := map[string]string{}
	for _, entry := range read(first, section.Map) {
		values[entry.Key] = read(first, func() (string, error) { return config.ValueText(entry, entry.Value) })
	}
	return values
}

func endpointsOf(first *firstError, fields map[string]yamlfile.Node) Endpoints {
	return Endpoints{
		Endpoint:         read(first, fields["endpoint"].Text),
		IdentityEndpoint: read(first, fields["identity-endpoint"].Text),
		StorageEndpoint:  read(first, fields["storage-endpoint"].Text),
	}
}

// Marshal returns the content of a clouds.yaml.
func (c Clouds) Marshal() ([]byte, error) {
	all := newMapping()
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if !cloudName.MatchString(name) || c[name].Type == "" {
			return nil, errors.New("a cloud needs a type, and a name of letters, digits, dots, hyphens and underscores")
		}
		all.set(name, c[name].node())
	}
	return marshal("clouds", all)
}

// Write replaces the file at path, all at once, with one that only its owner may read.
func (c Clouds) Write(path string) error { return replaceFile(path, c.Marshal) }

func (c Cloud) node() *yaml.Node {
	out := newMapping()
	out.setText("type", c.Type)
	out.setText("description", c.Description)
	out.setTexts("auth-types", c.AuthTypes)
	c.addTo(out)
	out.setText("host-cloud-region", c.HostCloudRegion)
	regions := newMapping()
	for _, region := range c.Regions {
		endpoints := newMapping()
		region.addTo(endpoints)
		regions.set(region.Name, endpoints.Node)
	}
	out.setUnlessEmpty("regions", regions)
	out.setUnlessEmpty("config", newMapping().with(c.Config))
	regionConfig := newMapping()
	for _, name := range slices.Sorted(maps.Keys(c.RegionConfig)) {
		regionConfig.set(name, newMapping().with(c.RegionConfig[name]).Node)
	}
	out.setUnlessEmpty("region-config", regionConfig)
	out.setTexts("ca-certificates", c.CACertificates)
	if c.SkipTLSVerify {
		out.set("skip-tls-verify", &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	}
	return out.Node
}

func (e Endpoints) addTo(out mapping) {
	out.setText("endpoint", e.Endpoint)
	out.setText("identity-endpoint", e.IdentityEndpoint)
	out.setText("storage-endpoint", e.StorageEndpoint)
}
