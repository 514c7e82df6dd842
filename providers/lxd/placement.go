package lxd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const (
	memberOnline = "Online"
	// keyScheduler is "manual" or "group" on a member that takes only the instances sent to it.
	keyScheduler = "scheduler.instance"
	// keyTargeting says whether a restricted project's users may choose a member.
	keyTargeting = "restricted.cluster.target"
)

// servers are the places for a project's instances.
type servers struct {
	// members are a cluster's servers, or a lone server.
	members   []rest.Member
	clustered bool
	// groups, if any, are the cluster groups that the project is confined to.
	groups []string
	// untargeted says that only LXD may choose among the members.
	untargeted bool
}

func (p *provider) Zones(ctx context.Context) ([]string, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	all, err := s.servers(ctx, rest.Project{})
	var zones []string
	for _, member := range all.members {
		zones = append(zones, member.Name)
	}
	return zones, err
}

func (p *provider) Candidates(ctx context.Context, spec plugins.Spec) (plugins.Offer, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Offer{}, err
	}
	project, err := s.project(ctx, projectOf(spec))
	if err != nil {
		return plugins.Offer{}, err
	}
	available, err := s.servers(ctx, project)
	if err != nil {
		return plugins.Offer{}, err
	}
	return available.offer(spec), nil
}

func (s *site) servers(ctx context.Context, project rest.Project) (servers, error) {
	server, err := s.server(ctx)
	if err != nil {
		return servers{}, err
	}
	if env := server.Environment; !env.Clustered {
		return servers{members: []rest.Member{{Name: env.Name, Status: memberOnline, Architecture: env.Architecture}}}, nil
	}
	cluster := servers{clustered: true}
	cluster.members, err = rest.Get[[]rest.Member](ctx, s.api, rest.Path("", "cluster", "members").Expanded())
	slices.SortFunc(cluster.members, func(a, b rest.Member) int { return strings.Compare(a.Name, b.Name) })
	if project.Config.IsTrue("restricted") {
		cluster.groups = strings.Fields(strings.ReplaceAll(project.Config["restricted.cluster.groups"], ",", " "))
		cluster.untargeted = s.restricted.Load() && project.Config[keyTargeting] != "allow"
	}
	return cluster, err
}

// offer has a place on each member that suits the spec. Where only LXD may
// choose, it has one place, with no id and no zone.
func (s servers) offer(spec plugins.Spec) plugins.Offer {
	want := spec.Constraints
	switch {
	case spec.Placement.Instance != "":
		return plugins.Offer{Shortfall: fmt.Sprintf("LXD makes each instance afresh, and cannot reuse %q", spec.Placement.Instance)}
	case s.untargeted && (spec.Placement != plugins.Placement{} || len(want.Zones.Include)+len(want.Zones.Exclude) > 0):
		return plugins.Offer{Shortfall: fmt.Sprintf("project %q does not let this credential choose a cluster member; ask for no host or zone, or set %s=allow on the project", projectOf(spec), keyTargeting)}
	}
	var result plugins.Offer
	var reasons []string
	for _, member := range s.members {
		if reason := s.unsuitable(member, spec); reason != "" {
			reasons = append(reasons, member.Name+" "+reason)
			continue
		}
		hardware := plugins.Hardware{Arch: providerutil.DebianArch(member.Architecture), Cores: want.Cores, MemMiB: want.MemMiB, RootDiskMiB: want.RootDiskMiB}
		if s.untargeted {
			// The image's architecture keeps LXD to members like this one.
			return plugins.Offer{Candidates: []plugins.Candidate{{Create: true, Hardware: hardware}}}
		}
		hardware.Zone = member.Name
		result.Candidates = append(result.Candidates, plugins.Candidate{ID: member.Name, Name: member.Name, Create: true, Hardware: hardware})
	}
	if len(result.Candidates) == 0 {
		result.Shortfall = "no LXD server matches: " + strings.Join(reasons, "; ")
	}
	return result
}

// choose returns the request's candidate, if it is still on offer.
func (s servers) choose(req plugins.AcquireRequest) (plugins.Candidate, error) {
	offered := s.offer(req.Spec)
	chosen := cmp.Or(req.Candidate.ID, req.Candidate.Hardware.Zone)
	i := slices.IndexFunc(offered.Candidates, func(c plugins.Candidate) bool { return chosen == "" || c.ID == chosen })
	if i < 0 {
		return plugins.Candidate{}, plugins.Errorf(plugins.NoCapacity, "%s", cmp.Or(offered.Shortfall, "LXD server "+chosen+" no longer matches"))
	}
	return offered.Candidates[i], nil
}

func (s servers) unsuitable(member rest.Member, spec plugins.Spec) string {
	arch, zones, host := providerutil.DebianArch(member.Architecture), spec.Constraints.Zones, spec.Placement.Host
	shortName, _, _ := strings.Cut(member.Name, ".")
	// LXD heeds keyScheduler only when it chooses, and muster always names the member.
	scheduler := cmp.Or(member.Config[keyScheduler], "all")
	askedFor := host != "" || spec.Placement.Zone != "" || len(zones.Include) > 0
	switch {
	case host != "" && host != member.Name && host != shortName:
		return "is not host " + host
	case spec.Placement.Zone != "" && spec.Placement.Zone != member.Name:
		return "is not zone " + spec.Placement.Zone
	case len(zones.Include) > 0 && !slices.Contains(zones.Include, member.Name):
		return "is not in zones=" + strings.Join(zones.Include, ",")
	case slices.Contains(zones.Exclude, member.Name):
		return "is an excluded zone"
	case scheduler != "all" && !askedFor:
		return fmt.Sprintf("has %s=%s, and was not asked for by name", keyScheduler, scheduler)
	case len(s.groups) > 0 && !slices.ContainsFunc(member.Groups, func(group string) bool { return slices.Contains(s.groups, group) }):
		return "is in none of the project's cluster groups"
	case spec.Constraints.Arch != "" && spec.Constraints.Arch != arch:
		return fmt.Sprintf("is %s, not arch=%s", arch, spec.Constraints.Arch)
	case len(spec.Arches) > 0 && !slices.Contains(spec.Arches, arch):
		return fmt.Sprintf("is %s, for which there is no agent", arch)
	case member.Status != memberOnline:
		return "is " + strings.ToLower(member.Status)
	}
	return ""
}
