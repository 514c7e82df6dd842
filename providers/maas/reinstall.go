package maas

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

var _ plugins.ReinstallChecker = (*provider)(nil)

func (p *provider) CheckReinstall(ctx context.Context, req plugins.ReinstallRequest) error {
	s, err := p.site()
	if err != nil {
		return err
	}
	var node api.Node
	var claimed bool
	if req.Instance != "" {
		if node, claimed, err = s.ownership.readClaimed(ctx, api.SystemID(req.Instance), req.Claim); err != nil {
			return err
		}
	}
	if claimed && node.Locked {
		return plugins.Errorf(plugins.Invalid, "%s is locked in MAAS; unlock it there first", node.Hostname)
	}
	arch := req.Spec.Constraints.Arch
	if claimed && req.Spec.Placement.Instance == req.Instance {
		if _, shortfall := applyRequirements([]api.Node{node}, verb{one: "node is to be taken again"}, nodeRequirements(req.Spec)[1:]); shortfall != "" {
			return plugins.Errorf(plugins.Invalid, "%s no longer matches: %s", node.Hostname, shortfall)
		}
		arch = debianArch(node.Architecture)
	}
	// A custom image goes by several names, so only a base is looked for.
	if req.Spec.Base == (plugins.Base{}) || req.Spec.Constraints.ImageID != "" {
		return nil
	}
	images, err := s.client.Images(ctx)
	if err != nil {
		return failure("listing images", err)
	}
	return checkImage(images, req.Spec.Base, arch)
}

// checkImage refuses a base that none of the images can be. arch is "" for any.
func checkImage(images []api.Image, base plugins.Base, arch string) error {
	wanted := distroSeries(plugins.Spec{Base: base})
	byNumber := strings.HasPrefix(wanted, "ubuntu/")
	if !strings.Contains(wanted, "/") {
		wanted = "ubuntu/" + wanted
	}
	known := slices.Collect(maps.Values(ubuntuSeries))
	mayBeIt := func(image api.Image) bool {
		// MAAS lists Ubuntu by name, so a release that is newer than this plugin may be any that has a strange one.
		series, isUbuntu := strings.CutPrefix(image.Name, "ubuntu/")
		named := image.Name == wanted || "custom/"+image.Name == wanted || byNumber && isUbuntu && !slices.Contains(known, series)
		return named && (arch == "" || debianArch(image.Architecture) == arch)
	}
	// A MAAS in trouble may answer any listing with nothing.
	if len(images) == 0 || slices.ContainsFunc(images, mayBeIt) {
		return nil
	}
	return plugins.Errorf(plugins.Invalid, "MAAS has no %s; import one first", strings.TrimSpace(arch+" image for "+base.OS+"@"+base.Channel))
}
