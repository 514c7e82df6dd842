package lxd

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

var _ plugins.ReinstallChecker = (*provider)(nil)

// CheckReinstall looks for the image only if there is no server to download one from.
func (p *provider) CheckReinstall(ctx context.Context, req plugins.ReinstallRequest) error {
	s, err := p.site()
	if server := req.Spec.Settings[settingImageServer]; err != nil || server != "" && server != noImageServer {
		return err
	}
	offer, err := p.Candidates(ctx, req.Spec)
	if err != nil || len(offer.Candidates) == 0 {
		return err
	}
	images, err := rest.Get[[]rest.Image](ctx, s.api, rest.Path(projectOf(req.Spec), "images").Expanded())
	if err != nil {
		return err
	}
	wanted := func(place plugins.Candidate) wantedImage {
		return wantedImage{base: req.Spec.Base, arch: place.Hardware.Arch, instanceType: cmp.Or(req.Spec.Constraints.VirtType, typeContainer)}
	}
	if slices.ContainsFunc(offer.Candidates, func(place plugins.Candidate) bool { return wanted(place).among(images) != "" }) {
		return nil
	}
	return plugins.Errorf(plugins.Invalid, "%s", wanted(offer.Candidates[0]).missing(s.api.Product, images))
}
