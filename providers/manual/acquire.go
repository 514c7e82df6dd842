package manual

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

const enrolHint = "name a host with add-machine ssh:user@host"

func (p *provider) Candidates(ctx context.Context, spec plugins.Spec) (plugins.Offer, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Offer{}, err
	}
	h, shortfall := s.place(spec.Placement)
	if shortfall != "" {
		return plugins.Offer{Shortfall: shortfall}, nil
	}
	seen, err := s.inspect(ctx, h, bannerTimeout)
	named := spec.Placement != plugins.Placement{}
	switch {
	case !named && s.forget.causedRefusal(h, err):
		return plugins.Offer{Shortfall: h.name + " has been removed, and no longer accepts the cluster's SSH key; " + enrolHint}, nil
	case err != nil:
		return plugins.Offer{}, err
	case named && seen.hasAgent:
		// That is an operator's mistake, and no reason to wait.
		return plugins.Offer{}, plugins.Errorf(plugins.Invalid, "%s", seen.taken())
	case seen.taken() != "":
		return plugins.Offer{Shortfall: seen.taken() + "; " + enrolHint}, nil
	case seen.mismatch(spec) != "":
		return plugins.Offer{Shortfall: seen.mismatch(spec)}, nil
	}
	return plugins.Offer{Candidates: []plugins.Candidate{{ID: string(h.id()), Name: h.name, Hardware: seen.hardware}}}, nil
}

// place returns the host that a placement means, or why there is none.
func (s *site) place(placement plugins.Placement) (h host, shortfall string) {
	name := cmp.Or(string(placement.Instance), placement.Host, s.endpoint)
	var enrolled bool
	switch {
	case placement.Zone != "":
		return h, "a manual cloud has no zones; " + enrolHint
	case name == "":
		return h, "a manual cloud has no spare machines; " + enrolHint
	case placement.Instance != "":
		h, enrolled = s.byID(placement.Instance)
	default:
		h, enrolled = s.byName(name)
	}
	if !enrolled {
		return h, fmt.Sprintf("%q is not enrolled; %s", name, enrolHint)
	}
	return h, ""
}

func (p probe) mismatch(spec plugins.Spec) string {
	switch arch := p.hardware.Arch; {
	case spec.Constraints.Arch != "" && spec.Constraints.Arch != arch:
		return fmt.Sprintf("%s is %s, not arch=%s", p.host.name, arch, spec.Constraints.Arch)
	case len(spec.Arches) > 0 && !slices.Contains(spec.Arches, arch):
		return fmt.Sprintf("%s is %s, for which there is no agent", p.host.name, arch)
	}
	return ""
}

func (p *provider) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Instance{}, err
	}
	placement := req.Spec.Placement
	if req.Candidate.ID != "" {
		placement = plugins.Placement{Instance: plugins.InstanceID(req.Candidate.ID)}
	}
	h, shortfall := s.place(placement)
	if shortfall != "" {
		return plugins.Instance{}, plugins.Errorf(plugins.NoCapacity, "%s", shortfall)
	}
	var acquired plugins.Instance
	err = s.withProbe(ctx, h, func(l *login, seen probe) error {
		if !seen.claimedBy(req.Mark.Claim) {
			if reason := seen.taken(); reason != "" {
				return plugins.Errorf(plugins.Invalid, "%s", reason)
			}
			if reason := seen.mismatch(req.Spec); reason != "" {
				return plugins.Errorf(plugins.NoCapacity, "%s", reason)
			}
			if _, err := l.run(nil, "acquire", "", encodeRecord(req.Mark, seen.address)); err != nil {
				return err
			}
			seen.mark, seen.phase = req.Mark, phaseAcquired
		}
		acquired = seen.instance()
		return nil
	})
	return acquired, err
}

// withProbe probes a host and calls act. It repeats both if the host's record
// changes in between.
func (s *site) withProbe(ctx context.Context, h host, act func(*login, probe) error) error {
	l, err := s.login(ctx, h, bannerTimeout)
	if err != nil {
		return err
	}
	defer l.close()
	for tries := 1; ; tries++ {
		seen, err := l.probe()
		if err != nil {
			return err
		}
		if err := act(l, seen); !errors.Is(err, errChanged) || tries == 5 {
			return err
		}
	}
}
