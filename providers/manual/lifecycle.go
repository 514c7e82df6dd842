package manual

import (
	"context"
	"encoding/base64"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

// change calls act if the mark's holder may change the host.
func (p *provider) change(ctx context.Context, id plugins.InstanceID, mark plugins.Mark, act func(*login, probe) error) error {
	s, err := p.site()
	if err != nil {
		return err
	}
	h, enrolled := s.byID(id)
	if !enrolled {
		return providerutil.NotClaimed(id, mark.Claim)
	}
	return s.withProbe(ctx, h, func(l *login, seen probe) error {
		if err := seen.allows(mark); err != nil {
			return err
		}
		return act(l, seen)
	})
}

func (p *provider) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.change(ctx, id, mark, func(l *login, seen probe) error {
		if seen.mark == mark {
			return nil
		}
		_, err := l.run(nil, "mark", seen.record, encodeRecord(mark, seen.address))
		return err
	})
}

// Start leaves a failure of the install script for List to report, as a failed boot.
func (p *provider) Start(ctx context.Context, req plugins.StartRequest) error {
	return p.change(ctx, req.Instance, req.Mark, func(l *login, seen probe) error {
		if len(req.Files) == 0 {
			_, err := l.run(nil, "await", seen.record)
			return err
		}
		return l.upload(req.Files, "start", seen.record)
	})
}

func (p *provider) Install(ctx context.Context, req plugins.InstallRequest) error {
	return p.change(ctx, req.Instance, req.Mark, func(l *login, seen probe) error {
		if err := l.upload(req.Files, "install", seen.record); err != nil {
			return err
		}
		after, err := l.probe()
		if err == nil && after.phase == phaseFailed {
			return plugins.Errorf(plugins.Invalid, "%s: %s", l.host.name, after.instance().Message)
		}
		return err
	})
}

func (p *provider) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	s, err := p.site()
	if err != nil {
		return plugins.ReleaseProgress{}, err
	}
	h, enrolled := s.byID(id)
	if !enrolled {
		return plugins.ReleaseProgress{Done: true}, nil
	}
	var kept bool
	err = s.withProbe(ctx, h, func(l *login, seen probe) error {
		forget := s.forget.applies(seen, mark.Claim)
		if seen.claimedBy(mark.Claim) {
			if err := seen.allows(mark); err != nil {
				return err
			}
			if kept = plugins.Spares(seen.mark, mark); kept {
				return nil
			}
		} else if !forget {
			return nil
		}
		var key string
		if forget {
			key = base64.StdEncoding.EncodeToString(s.key.PublicKey().Marshal())
		}
		_, err := l.run(nil, "release", seen.record, h.user, key)
		return err
	})
	if err != nil && !s.forget.causedRefusal(h, err) {
		return plugins.ReleaseProgress{}, err
	}
	return plugins.ReleaseProgress{Done: true, Kept: kept}, nil
}

// applies reports whether releasing a claim takes the key off a host. A host
// that is not named keeps it after a failed install, for the next attempt.
func (f keyRemoval) applies(seen probe, claim plugins.Claim) bool {
	if f.names(seen.host) {
		return seen.record == "" || seen.claimedBy(claim)
	}
	return f.all && seen.claimedBy(claim) && seen.phase == phaseInstalled
}
