package store

import "github.com/muster-ha/muster/internal/core/domain"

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
