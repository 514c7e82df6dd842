package maas

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// noSuchNode is no system id: those have six characters.
const noSuchNode = "muster-no-such-node"

// compose has MAAS make a VM, through allocate: that needs no admin, stores the
// claim with the VM, and has the VM deleted on release.
//
// Each such request that lands makes another VM, so three things guard it. A
// process does not repeat one that may still land. A process that knows of none
// waits for any that MAAS is working on. And one that slips past both, having
// been held up on its way while the plugin was relaunched, makes a VM under the
// same claim, which is released as surplus.
func (s *site) compose(ctx context.Context, req plugins.AcquireRequest) ([]api.Node, error) {
	claim, name := req.Mark.Claim, req.Candidate.ID
	if !mayCompose(req.Spec) {
		return nil, plugins.Errorf(plugins.NoCapacity, "cannot compose a VM on %s: the machine's tags, its placement or %s rules that out", name, settingCompose)
	}
	if s.memory.composing.has(claim) {
		return nil, plugins.Errorf(plugins.Transient, "waiting up to %s for an unanswered request to compose a VM on %s", s.lifetime, name)
	}
	if err := s.awaitAllocations(ctx); err != nil {
		return nil, err
	}
	if claimed, err := s.ownership.named(ctx, claim); err != nil || len(claimed) > 0 {
		return claimed, err
	}
	host, err := s.suitableHost(ctx, name, req.Spec)
	if err != nil {
		return nil, err
	}
	order := orderFor(host, req.Spec)
	s.memory.composes.try(order, time.Now())
	node, err := s.client.Allocate(ctx, composeForm(host, req))
	if api.MayStillLand(err) {
		s.memory.composing.add(claim, s.lifetime)
	}
	if err != nil {
		err = allocationFailure("composing a VM on "+name, err)
		if plugins.KindOf(err) == plugins.NoCapacity {
			// MAAS gives its reason only to its own log.
			s.memory.composes.fail(order, "MAAS could not compose on "+name, time.Now())
		}
		return nil, err
	}
	s.memory.composes.forget(order)
	claimed, err := s.ownership.named(ctx, claim)
	if err != nil {
		return nil, asTransient(err)
	}
	if len(claimed) == 0 {
		// The listing may be wrong, and a repeat would compose another VM.
		return []api.Node{node}, nil
	}
	return claimed, nil
}

// awaitAllocations returns once the allocations that MAAS has begun are over.
// They hold one lock, so a request for a node that cannot exist queues behind
// them, and then does nothing.
func (s *site) awaitAllocations(ctx context.Context) error {
	_, err := s.client.Allocate(ctx, url.Values{"system_id": {noSuchNode}})
	if err == nil || api.RefusalOf(err).Cause == api.NoMatch {
		return nil
	}
	return failure("waiting for other allocations", err)
}

func (s *site) suitableHost(ctx context.Context, name string, spec plugins.Spec) (api.VMHost, error) {
	hosts, err := s.reader.vmHosts(ctx)
	if err != nil {
		return api.VMHost{}, err
	}
	hosts = slices.DeleteFunc(hosts, func(h api.VMHost) bool { return h.Name != name })
	suitable, shortfall := matchHosts(hosts, spec, &s.memory.composes, time.Now())
	if len(suitable) == 0 {
		return api.VMHost{}, plugins.Errorf(plugins.NoCapacity, "VM host %s no longer matches: %s", name, shortfall)
	}
	return suitable[0], nil
}

func composeForm(host api.VMHost, req plugins.AcquireRequest) url.Values {
	c := req.Spec.Constraints
	size := sizeFor(c)
	form := claimForm(req.Mark)
	form.Set("pod", host.Name)
	form.Set("zone", host.Zone.Name)
	// No node has this name, and composing ignores it. Without it MAAS could
	// hand over one of the host's idle VMs, which did not match.
	form.Set("name", agentName(req.Mark.Claim))
	form.Set("arch", chooseArch(hostAttributes(host).arches, req.Spec))
	form.Set("cpu_count", strconv.FormatUint(size.cores, 10))
	form.Set("mem", strconv.FormatUint(size.memMiB, 10))
	storage := fmt.Sprintf("root:%d", size.diskGB)
	if tags := storageTags(c); len(tags) > 0 {
		storage += "(" + strings.Join(tags, ",") + ")"
	}
	form.Set("storage", storage)
	// Two spaces under one label would mean either of them.
	var nics []string
	for i, space := range c.Spaces.Include {
		nics = append(nics, fmt.Sprintf("eth%d:space=%s", i, space))
	}
	form["interfaces"] = ifSet(strings.Join(nics, ";"))
	return form
}
