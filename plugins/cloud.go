package plugins

import "time"

// Description is what a provider says about itself.
type Description struct {
	// Type is the cloud type, as in muster-provider-<type>.
	Type string
	// APIVersion is filled in by Serve.
	APIVersion int
	// Settings are the model config keys that the provider reads from a Spec.
	Settings []Setting
	// Credentials are the accepted kinds of credential; none means that the
	// cloud needs no credential.
	Credentials []CredentialSchema
	// Constraints are the keys that the provider honours, such as "mem".
	// muster checks each instance against these and ignores the others.
	Constraints []string
	// NamedHosts says that Placement.Host and Placement.Instance are honoured.
	NamedHosts bool
	// Traits are optional. Release 0.1.0 of muster ignores them.
	Traits Traits
}

// Traits say how a cloud differs from an ordinary one, whose instances are
// machines of their own that it supplies on request. The zero value suits most clouds.
type Traits struct {
	// LocalProcesses says that instances are processes on the client's own host, and
	// listen only on loopback. muster then refuses containers, ssh, and enrolling a host.
	LocalProcesses bool
	// EnrolledHosts says that the cloud has no machines to supply, only the hosts that
	// muster has enrolled over SSH and lists in the cloud's config. That list is not
	// part of the plugin API, so only the bundled manual provider may set this.
	EnrolledHosts bool
	// SizedOnHost says that a named host is where an instance is created, and not the
	// instance itself, so that constraints such as mem still apply to it.
	SizedOnHost bool
	// ConfigKeys are the keys of [Cloud.Config] that the provider reads. muster warns
	// of a key that is neither one of these nor its own.
	ConfigKeys []string
}

// SettingType says which values a setting accepts.
type SettingType string

// The types of setting. A duration is written as time.ParseDuration reads it.
const (
	SettingString   SettingType = "string"
	SettingBool     SettingType = "bool"
	SettingInt      SettingType = "int"
	SettingDuration SettingType = "duration"
)

// Setting declares one model config key.
type Setting struct {
	Key     string
	Type    SettingType
	Default string
	// Choices, if any, are the only values allowed.
	Choices []string
	Help    string
}

// CredentialSchema declares one auth-type of credentials.yaml.
type CredentialSchema struct {
	AuthType   string
	Attributes []CredentialAttribute
}

// CredentialAttribute declares one attribute of a credential.
type CredentialAttribute struct {
	Name     string
	Optional bool
	// File says that users may give a path, which the client replaces with
	// the file's content.
	File bool
}

// Cloud is where a cloud is, and how to log in to it.
type Cloud struct {
	Name     string
	Region   string
	Endpoint string
	// CACertificates are PEM certificates to trust for the endpoint.
	CACertificates []string
	SkipTLSVerify  bool
	// Config is the cloud's own config block, as in clouds.yaml.
	Config     map[string]string
	Credential Credential
}

// Credential holds secrets: keep its attributes out of logs and errors.
type Credential struct {
	AuthType   string
	Attributes map[string]string
}

// Site is what a provider learned about a configured cloud.
type Site struct {
	// RequestLifetime is how long the cloud may still act on a request after
	// its caller has given up. For this long after a call that got no answer,
	// muster keeps looking the claim up, and does not reuse the instance.
	RequestLifetime time.Duration
	// ExactListings says that List and Lookup read each instance directly, with
	// no server or index in between that could leave one out. muster then believes
	// an empty answer at once.
	ExactListings bool
	// SparesKept says that Release leaves alone an instance whose mark has Keep, as
	// [Spares] describes, and reports it Done and Kept. Otherwise muster reads the
	// mark before each Release.
	SparesKept bool
	// AppliesLXDProfiles says that Acquire honours [Spec.LXDProfile].
	AppliesLXDProfiles bool
	// Endpoint is where a [Delegator] found a cloud that was given no endpoint. The
	// client keeps it for the cluster's life: another search might find another
	// cloud, which would say that every instance is gone.
	Endpoint string
}

// AbsenceTime is how long lookups must stay empty to prove that a claim holds
// nothing, where there is no [Inspector] or no instance to ask it about.
func (s Site) AbsenceTime() time.Duration { return max(s.RequestLifetime, time.Minute) }

// Space is a set of subnets that can reach each other.
type Space struct {
	ID      string
	Name    string
	Subnets []Subnet
}

// Subnet is one address range of a space.
type Subnet struct {
	ID      string
	CIDR    string
	VLANTag int
	Zones   []string
}
