package storedjson

import (
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/cloudtraits"
	"github.com/muster-ha/muster/plugins"
)

type cloud struct {
	Name           string            `json:"Name"`
	Region         string            `json:"Region"`
	Endpoint       string            `json:"Endpoint"`
	CACertificates []string          `json:"CACertificates"`
	SkipTLSVerify  bool              `json:"SkipTLSVerify"`
	Config         map[string]string `json:"Config"`
	Credential     credential        `json:"Credential"`
}

func cloudOf(c plugins.Cloud) cloud {
	return cloud{
		Name: c.Name, Region: c.Region, Endpoint: c.Endpoint, CACertificates: c.CACertificates,
		SkipTLSVerify: c.SkipTLSVerify, Config: c.Config, Credential: credentialOf(c.Credential),
	}
}

func (c cloud) sdk() plugins.Cloud {
	return plugins.Cloud{
		Name: c.Name, Region: c.Region, Endpoint: c.Endpoint, CACertificates: c.CACertificates,
		SkipTLSVerify: c.SkipTLSVerify, Config: c.Config, Credential: c.Credential.sdk(),
	}
}

type credential struct {
	AuthType   string            `json:"AuthType"`
	Attributes map[string]string `json:"Attributes"`
}

func credentialOf(c plugins.Credential) credential { return credential(c) }
func (c credential) sdk() plugins.Credential       { return plugins.Credential(c) }

type description struct {
	Type        string             `json:"Type"`
	APIVersion  int                `json:"APIVersion"`
	Settings    []setting          `json:"Settings"`
	Credentials []credentialSchema `json:"Credentials"`
	Constraints []string           `json:"Constraints"`
	NamedHosts  bool               `json:"NamedHosts"`
	// Traits, from format 2, is left out if the type implies it.
	Traits traits `json:"Traits,omitzero"`
}

type traits struct {
	LocalProcesses bool     `json:"LocalProcesses,omitempty"`
	EnrolledHosts  bool     `json:"EnrolledHosts,omitempty"`
	SizedOnHost    bool     `json:"SizedOnHost,omitempty"`
	ConfigKeys     []string `json:"ConfigKeys,omitempty"`
}

func descriptionOf(d plugins.Description) description {
	if cloudtraits.Implied(d) {
		d.Traits = plugins.Traits{}
	}
	return description{
		Type: d.Type, APIVersion: d.APIVersion, Settings: lists.Map(d.Settings, settingOf),
		Credentials: lists.Map(d.Credentials, credentialSchemaOf), Constraints: d.Constraints, NamedHosts: d.NamedHosts,
		Traits: traits(d.Traits),
	}
}

func (d description) sdk() plugins.Description {
	return cloudtraits.Fill(plugins.Description{
		Type: d.Type, APIVersion: d.APIVersion, Settings: lists.Map(d.Settings, setting.sdk),
		Credentials: lists.Map(d.Credentials, credentialSchema.sdk), Constraints: d.Constraints, NamedHosts: d.NamedHosts,
		Traits: plugins.Traits(d.Traits),
	})
}

type setting struct {
	Key     string              `json:"Key"`
	Type    plugins.SettingType `json:"Type"`
	Default string              `json:"Default"`
	Choices []string            `json:"Choices"`
	Help    string              `json:"Help"`
}

func settingOf(s plugins.Setting) setting { return setting(s) }
func (s setting) sdk() plugins.Setting    { return plugins.Setting(s) }

type credentialSchema struct {
	AuthType   string                `json:"AuthType"`
	Attributes []credentialAttribute `json:"Attributes"`
}

func credentialSchemaOf(s plugins.CredentialSchema) credentialSchema {
	return credentialSchema{AuthType: s.AuthType, Attributes: lists.Map(s.Attributes, credentialAttributeOf)}
}

func (s credentialSchema) sdk() plugins.CredentialSchema {
	return plugins.CredentialSchema{AuthType: s.AuthType, Attributes: lists.Map(s.Attributes, credentialAttribute.sdk)}
}

type credentialAttribute struct {
	Name     string `json:"Name"`
	Optional bool   `json:"Optional"`
	File     bool   `json:"File"`
}

func credentialAttributeOf(a plugins.CredentialAttribute) credentialAttribute {
	return credentialAttribute(a)
}
func (a credentialAttribute) sdk() plugins.CredentialAttribute { return plugins.CredentialAttribute(a) }

type space struct {
	ID      string   `json:"ID"`
	Name    string   `json:"Name"`
	Subnets []subnet `json:"Subnets"`
}

func spaceOf(s plugins.Space) space {
	return space{ID: s.ID, Name: s.Name, Subnets: lists.Map(s.Subnets, subnetOf)}
}

func (s space) sdk() plugins.Space {
	return plugins.Space{ID: s.ID, Name: s.Name, Subnets: lists.Map(s.Subnets, subnet.sdk)}
}

type subnet struct {
	ID      string   `json:"ID"`
	CIDR    string   `json:"CIDR"`
	VLANTag int      `json:"VLANTag"`
	Zones   []string `json:"Zones"`
}

func subnetOf(s plugins.Subnet) subnet { return subnet(s) }
func (s subnet) sdk() plugins.Subnet   { return plugins.Subnet(s) }
