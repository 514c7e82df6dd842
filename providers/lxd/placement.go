package lxd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const memberOnline = "Online"

func (p *provider) Zones(ctx context.Context) ([]string, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	members, _, err := s.members(ctx)
	var zones []string
	for _, member := range members {
		zones = append(zones, member.Name)
	}
	return zones, err
}

func (p *provider) Candidates(ctx context.Context, spec plugins.Spec) (plugins.Offer, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Offer{}, err
	}
	members, _, err := s.members(ctx)
	if err != nil {
		return plugins.Offer{}, err
	}
	return offer(members, spec), nil
}

// members lists a cluster's servers, or a lone server as the only member.
func (s *site) members(ctx context.Context) (members []rest.Member, clustered bool, err error) {
	server, err := s.server(ctx)
	if err != nil {
		return nil, false, err
	}
	if env := server.Environment; !env.Clustered {
		return []rest.Member{{Name: env.Name, Status: memberOnline, Architecture: env.Architecture}}, false, nil
	}
	members, err = rest.Get[[]rest.Member](ctx, s.api, rest.Path("", "cluster", "members").Expanded())
	slices.SortFunc(members, func(a, b rest.Member) int { return strings.Compare(a.Name, b.Name) })
	return members, true, err
}

// offer has a place on each member that suits the spec.
func offer(members []rest.Member, spec plugins.Spec) plugins.Offer {
	if spec.Placement.Instance != "" {
		return plugins.Offer{Shortfall: fmt.Sprintf("LXD makes each instance afresh, and cannot reuse %q", spec.Placement.Instance)}
	}
	var result plugins.Offer
	var reasons []string
	for _, member := range members {
		if reason := unsuitable(member, spec); reason != "" {
			reasons = append(reasons, member.Name+" "+reason)
			continue
		}
		want := spec.Constraints
		result.Candidates = append(result.Candidates, plugins.Candidate{
			ID: member.Name, Name: member.Name, Create: true,
			Hardware: plugins.Hardware{
				Arch: debianArch(member.Architecture), Zone: member.Name,
				Cores: want.Cores, MemMiB: want.MemMiB, RootDiskMiB: want.RootDiskMiB,
			},
		})
	}
	if len(result.Candidates) == 0 {
		result.Shortfall = "no LXD server matches: " + strings.Join(reasons, "; ")
	}
	return result
}

func unsuitable(member rest.Member, spec plugins.Spec) string {
	arch, zones, host := debianArch(member.Architecture), spec.Constraints.Zones, spec.Placement.Host
	shortName, _, _ := strings.Cut(member.Name, ".")
	switch {
	case host != "" && host != member.Name && host != shortName:
		return "is not host " + host
	case spec.Placement.Zone != "" && spec.Placement.Zone != member.Name:
		return "is not zone " + spec.Placement.Zone
	case len(zones.Include) > 0 && !slices.Contains(zones.Include, member.Name):
		return "is not in zones=" + strings.Join(zones.Include, ",")
	case slices.Contains(zones.Exclude, member.Name):
		return "is an excluded zone"
	case spec.Constraints.Arch != "" && spec.Constraints.Arch != arch:
		return fmt.Sprintf("is %s, not arch=%s", arch, spec.Constraints.Arch)
	case len(spec.Arches) > 0 && !slices.Contains(spec.Arches, arch):
		return fmt.Sprintf("is %s, for which there is no agent", arch)
	case member.Status != memberOnline:
		return "is " + strings.ToLower(member.Status)
	}
	return ""
}
