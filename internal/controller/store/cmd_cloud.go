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
	return Done{}, tx.changeCloud(c.Cloud, func(cloud *domain.Cloud) { *cloud = c.On(*cloud) })
}

// SetSpaces replaces a cloud's spaces.
type SetSpaces struct {
	Cloud  domain.CloudName `json:"cloud"`
	Spaces []plugins.Space  `json:"spaces"`
}

func (c SetSpaces) apply(tx *tx) (Done, error) {
	return Done{}, tx.changeCloud(c.Cloud, func(cloud *domain.Cloud) { cloud.Spaces = c.Spaces })
}

// SetCredential replaces a cloud's credential.
type SetCredential struct {
	Cloud      domain.CloudName   `json:"cloud"`
	Credential plugins.Credential `json:"credential"`
}

func (c SetCredential) apply(tx *tx) (Done, error) {
	return Done{}, tx.changeCloud(c.Cloud, func(cloud *domain.Cloud) { cloud.Spec.Credential = c.Credential })
}

func (tx *tx) changeCloud(name domain.CloudName, change func(*domain.Cloud)) error {
	cloud, err := tx.Cloud(name)
	if err != nil {
		return err
	}
	change(&cloud)
	return tx.putCloud(cloud)
}
