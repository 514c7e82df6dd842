package manual

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

const (
	// probeAllTimeout bounds the wait for a host that sends its SSH banner and then stalls.
	probeAllTimeout = 30 * time.Second
	// A List waits this long for an SSH banner, and less for a host that sent none last time.
	listWait   = 5 * time.Second
	silentWait = time.Second
)

func (s *site) inspect(ctx context.Context, h host, wait time.Duration) (probe, error) {
	l, err := s.login(ctx, h, wait)
	if err != nil {
		return probe{}, err
	}
	defer l.close()
	return l.probe()
}

type probeResult struct {
	host host
	seen probe
	err  error
}

// probeAll asks all the hosts at once, and leaves its caller time to answer.
func (s *site) probeAll(ctx context.Context, hosts []host, wait func(host) time.Duration) []probeResult {
	timeout := probeAllTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)*3/4)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results := make([]probeResult, len(hosts))
	var asked sync.WaitGroup
	for i, h := range hosts {
		asked.Go(func() {
			seen, err := s.inspect(ctx, h, wait(h))
			results[i] = probeResult{h, seen, err}
		})
	}
	asked.Wait()
	return results
}

func (p *provider) List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	wait := func(h host) time.Duration {
		if _, silent := p.silent.Load(h.address()); silent {
			return silentWait
		}
		return listWait
	}
	var listed []plugins.Instance
	for _, result := range s.probeAll(ctx, s.hosts, wait) {
		h := result.host
		if s.forget.causedRefusal(h, result.err) {
			continue
		}
		if result.err != nil {
			p.silent.Store(h.address(), struct{}{})
			listed = append(listed, plugins.Instance{ID: h.id(), Name: h.name, State: plugins.StateUnknown, Message: result.err.Error()})
			continue
		}
		p.silent.Delete(h.address())
		if result.seen.record != "" && result.seen.mark.Cluster == cluster {
			listed = append(listed, result.seen.instance())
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
	var failure error
	for _, result := range s.probeAll(ctx, hosts, func(host) time.Duration { return bannerTimeout }) {
		if result.seen.claimedBy(req.Claim) {
			return []plugins.Instance{result.seen.instance()}, nil
		}
		if !s.forget.causedRefusal(result.host, result.err) {
			failure = cmp.Or(failure, result.err)
		}
	}
	return nil, failure
}

// Inspect is a Lookup of the one host, which answers for itself.
func (p *provider) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	return providerutil.InspectByLookup(ctx, p, id, claim)
}
