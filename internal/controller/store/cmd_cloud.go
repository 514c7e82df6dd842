package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// UpdateCloud replaces how a cloud is reached, but for its credential. The
// caller has checked that this is still the same site.
type UpdateCloud struct {
	Cloud          domain.CloudName  `json:"cloud"`
	Endpoint       string            `json:"endpoint"`
	CACertificates []string          `json:"ca-certificates,omitempty"`
	SkipTLSVerify  bool              `json:"skip-tls-verify,omitempty"`
	Config         map[string]string `json:"config,omitempty"`
}

// On returns a cloud as the command leaves it.
func (c UpdateCloud) On(cloud domain.Cloud) domain.Cloud {
	spec := &cloud.Spec
	spec.Endpoint, spec.CACertificates, spec.SkipTLSVerify, spec.Config = c.Endpoint, c.CACertificates, c.SkipTLSVerify, c.Config
	return cloud
}

func (c UpdateCloud) apply(tx *tx) (Done, error) {
	cloud, err := tx.Cloud(c.Cloud)
	if err != nil {
		return Done{}, err
	}
	return Done{}, tx.putCloud(c.On(cloud))
}

// SetSpaces replaces a cloud's spaces.
type SetSpaces struct {
	Cloud  domain.CloudName `json:"cloud"`
	Spaces []plugins.Space  `json:"spaces"`
}

func (c SetSpaces) apply(tx *tx) (Done, error) {
	cloud, err := tx.Cloud(c.Cloud)
	if err != nil {
		return Done{}, err
	}
	cloud.Spaces = c.Spaces
	return Done{}, tx.putCloud(cloud)
}

// SetCredential replaces a cloud's credential.
type SetCredential struct {
	Cloud      domain.CloudName   `json:"cloud"`
	Credential plugins.Credential `json:"credential"`
}

func (c SetCredential) apply(tx *tx) (Done, error) {
	cloud, err := tx.Cloud(c.Cloud)
	if err != nil {
		return Done{}, err
	}
	cloud.Spec.Credential = c.Credential
	return Done{}, tx.putCloud(cloud)
}
