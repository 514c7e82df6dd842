package plugins

import (
	"github.com/muster-ha/muster/plugins/internal/wire"
)

// each converts a slice, keeping an empty one nil.
func each[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = convert(item)
	}
	return to
}

func encodeDescription(d Description, abilities *wire.Abilities) *wire.Description {
	return &wire.Description{
		Type:       d.Type,
		ApiVersion: int64(d.APIVersion),
		Settings: each(d.Settings, func(s Setting) *wire.Setting {
			return &wire.Setting{Key: s.Key, Type: string(s.Type), Default: s.Default, Choices: s.Choices, Help: s.Help}
		}),
		Credentials: each(d.Credentials, encodeCredentialSchema),
		Constraints: d.Constraints,
		NamedHosts:  d.NamedHosts,
		Traits: &wire.Traits{
			LocalProcesses: d.Traits.LocalProcesses, EnrolledHosts: d.Traits.EnrolledHosts,
			SizedOnHost: d.Traits.SizedOnHost, ConfigKeys: d.Traits.ConfigKeys,
		},
		Abilities: abilities,
	}
}

func decodeDescription(d *wire.Description) Description {
	return Description{
		Type:       d.GetType(),
		APIVersion: int(d.GetApiVersion()),
		Settings: each(d.GetSettings(), func(s *wire.Setting) Setting {
			return Setting{
				Key: s.GetKey(), Type: SettingType(s.GetType()), Default: s.GetDefault(),
				Choices: s.GetChoices(), Help: s.GetHelp(),
			}
		}),
		Credentials: each(d.GetCredentials(), decodeCredentialSchema),
		Constraints: d.GetConstraints(),
		NamedHosts:  d.GetNamedHosts(),
		Traits: Traits{
			LocalProcesses: d.GetTraits().GetLocalProcesses(), EnrolledHosts: d.GetTraits().GetEnrolledHosts(),
			SizedOnHost: d.GetTraits().GetSizedOnHost(), ConfigKeys: d.GetTraits().GetConfigKeys(),
		},
	}
}

func decodeAbilities(a *wire.Abilities) Abilities {
	return Abilities{
		Candidates: a.GetCandidates(), Zones: a.GetZones(), Spaces: a.GetSpaces(), Install: a.GetInstall(),
		Delegate: a.GetDelegate(), Adopt: a.GetAdopt(), Inspect: a.GetInspect(), Erase: a.GetErase(), Exchange: a.GetExchange(), ListOnly: a.GetListOnly(),
		Power: a.GetPower(), CheckReinstall: a.GetCheckReinstall(),
	}
}

func encodeCredentialSchema(s CredentialSchema) *wire.CredentialSchema {
	return &wire.CredentialSchema{
		AuthType: s.AuthType,
		Attributes: each(s.Attributes, func(a CredentialAttribute) *wire.CredentialAttribute {
			return &wire.CredentialAttribute{Name: a.Name, Optional: a.Optional, File: a.File}
		}),
	}
}

func decodeCredentialSchema(s *wire.CredentialSchema) CredentialSchema {
	return CredentialSchema{
		AuthType: s.GetAuthType(),
		Attributes: each(s.GetAttributes(), func(a *wire.CredentialAttribute) CredentialAttribute {
			return CredentialAttribute{Name: a.GetName(), Optional: a.GetOptional(), File: a.GetFile()}
		}),
	}
}

func encodeCloud(c Cloud) *wire.Cloud {
	return &wire.Cloud{
		Name:           c.Name,
		Region:         c.Region,
		Endpoint:       c.Endpoint,
		CaCertificates: c.CACertificates,
		SkipTlsVerify:  c.SkipTLSVerify,
		Config:         c.Config,
		AuthType:       c.Credential.AuthType,
		Credential:     c.Credential.Attributes,
	}
}

func decodeCloud(c *wire.Cloud) Cloud {
	return Cloud{
		Name:           c.GetName(),
		Region:         c.GetRegion(),
		Endpoint:       c.GetEndpoint(),
		CACertificates: c.GetCaCertificates(),
		SkipTLSVerify:  c.GetSkipTlsVerify(),
		Config:         c.GetConfig(),
		Credential:     Credential{AuthType: c.GetAuthType(), Attributes: c.GetCredential()},
	}
}

func encodeSpace(s Space) *wire.Space {
	return &wire.Space{
		Id:   s.ID,
		Name: s.Name,
		Subnets: each(s.Subnets, func(n Subnet) *wire.Subnet {
			return &wire.Subnet{Id: n.ID, Cidr: n.CIDR, VlanTag: int64(n.VLANTag), Zones: n.Zones}
		}),
	}
}

func decodeSpace(s *wire.Space) Space {
	return Space{
		ID:   s.GetId(),
		Name: s.GetName(),
		Subnets: each(s.GetSubnets(), func(n *wire.Subnet) Subnet {
			return Subnet{ID: n.GetId(), CIDR: n.GetCidr(), VLANTag: int(n.GetVlanTag()), Zones: n.GetZones()}
		}),
	}
}
