package api

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// prospects chooses a node for each of some new machines of one cloud, as the provisioner
// would now, and commits to none. Converted are machines that become controllers with them.
func (c *CloudReader) prospects(ctx context.Context, machines []domain.Machine, converted ...domain.MachineID) ([]*musterv1.Prospect, error) {
	if len(machines) == 0 {
		return nil, nil
	}
	ledger := clouds.Ledger{Store: c.Store}
	usage, err := ledger.Usage(ctx, machines[0])
	if err != nil {
		return nil, err
	}
	jobs := make([]attempt.Job, len(machines))
	cloud, err := store.Read(ctx, c.Store, func(r store.Reader) (_ domain.Cloud, err error) {
		for _, id := range converted {
			provisioning, err := r.Provisioning(domain.MachineKey{Model: machines[0].Key.Model, ID: id})
			if err != nil {
				return domain.Cloud{}, err
			}
			current, _ := provisioning.Current()
			usage.AddAttempt(current)
		}
		for i, machine := range machines {
			if jobs[i], err = clouds.JobFor(r, domain.Provisioning{Key: machine.Key, Machine: &machine}); err != nil {
				return domain.Cloud{}, err
			}
		}
		return r.Cloud(machines[0].Cloud)
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, siteListTimeout)
	defer cancel()
	offer := func(ctx context.Context, spec plugins.Spec) (plugins.Offer, time.Duration, error) {
		return c.offer(ctx, cloud, spec)
	}
	choices, err := attempt.Preview{Ledger: ledger, Usage: usage, Offer: offer, Now: c.Clock.Now()}.Choose(ctx, jobs)
	var prospects []*musterv1.Prospect
	for i, choice := range choices {
		prospects = append(prospects, wireProspect(machines[i].Key.ID, choice))
	}
	return prospects, err
}

// offer asks the plugin that the provisioner uses, so that the two share what it has
// listed. It launches its own only if no leader serves that call.
func (c *CloudReader) offer(ctx context.Context, cloud domain.Cloud, spec plugins.Spec) (offer plugins.Offer, requestLifetime time.Duration, err error) {
	if leader, _ := c.Replica.Leader(); leader != "" {
		reply, err := peer.Call(ctx, c.Replica.Peers(), leader, clouds.OfferMethod, clouds.OfferRequest{Cloud: cloud.Name, Spec: spec})
		switch {
		case err != nil:
			c.Logger.DebugContext(ctx, "the leader makes no offer", "error", err)
		case reply.Failure != "":
			return offer, 0, fromCloud(cloud.Name, errors.New(reply.Failure))
		default:
			return reply.Offer, reply.RequestLifetime, nil
		}
	}
	err = c.consultWithin(ctx, siteListTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		requestLifetime = info.Site.RequestLifetime
		offer, err = attempt.Offer(ctx, host, info.Abilities, spec)
		return err
	})
	return offer, requestLifetime, err
}
