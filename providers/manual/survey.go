package manual

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/muster-ha/muster/plugins"
)

const (
	// surveyTimeout bounds the wait for a host that greets and then stalls.
	surveyTimeout = 30 * time.Second
	// A List waits this long for a greeting, and less from a host that gave none last time.
	listPatience   = 5 * time.Second
	silentPatience = time.Second
)

func (s *site) inspect(ctx context.Context, h host, patience time.Duration) (probe, error) {
	l, err := s.login(ctx, h, patience)
	if err != nil {
		return probe{}, err
	}
	defer l.close()
	return l.probe()
}

type sighting struct {
	host host
	seen probe
	err  error
}

// survey asks all the hosts at once, and leaves its caller time to answer.
func (s *site) survey(ctx context.Context, hosts []host, patience func(host) time.Duration) []sighting {
	timeout := surveyTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)*3/4)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sightings := make([]sighting, len(hosts))
	var asked sync.WaitGroup
	for i, h := range hosts {
		asked.Go(func() {
			seen, err := s.inspect(ctx, h, patience(h))
			sightings[i] = sighting{h, seen, err}
		})
	}
	asked.Wait()
	return sightings
}

func (p *provider) List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	patience := func(h host) time.Duration {
		if _, silent := p.silent.Load(h.address()); silent {
			return silentPatience
		}
		return listPatience
	}
	var listed []plugins.Instance
	for _, sighted := range s.survey(ctx, s.hosts, patience) {
		h := sighted.host
		if s.forget.explains(h, sighted.err) {
			continue
		}
		if sighted.err != nil {
			p.silent.Store(h.address(), struct{}{})
			listed = append(listed, plugins.Instance{ID: h.id(), Name: h.name, State: plugins.StateUnknown, Message: sighted.err.Error()})
			continue
		}
		p.silent.Delete(h.address())
		if sighted.seen.record != "" && sighted.seen.mark.Cluster == cluster {
			listed = append(listed, sighted.seen.instance())
		}
	}
	return listed, nil
}

func (p *provider) Lookup(ctx context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	hosts := s.hosts
	if req.Candidate.ID != "" {
		hosts = nil
		if h, enrolled := s.byID(plugins.InstanceID(req.Candidate.ID)); enrolled {
			hosts = []host{h}
		}
	}
	var doubt error
	for _, sighted := range s.survey(ctx, hosts, func(host) time.Duration { return greetTimeout }) {
		if sighted.seen.heldBy(req.Claim) {
			return []plugins.Instance{sighted.seen.instance()}, nil
		}
		if !s.forget.explains(sighted.host, sighted.err) {
			doubt = cmp.Or(doubt, sighted.err)
		}
	}
	return nil, doubt
}

// Inspect is a Lookup of the one host, which answers for itself.
func (p *provider) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	switch held, err := p.Lookup(ctx, plugins.LookupRequest{Claim: claim, Candidate: plugins.Candidate{ID: string(id)}}); {
	case err != nil:
		return plugins.Instance{}, err
	case len(held) == 0:
		return plugins.Instance{}, notHeld(id, claim)
	default:
		return held[0], nil
	}
}
