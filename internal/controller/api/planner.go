package api

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"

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

// Planner says which nodes a dry run would take.
type Planner struct {
	Store   *store.Store
	Replica LeaderFinder
	Peers   *peer.Network
	Clouds  *CloudReader
	Logger  *slog.Logger
}

// prospects chooses a node for each of some machines of one cloud, as the
// provisioner would now, and commits to none.
func (p *Planner) prospects(ctx context.Context, machines []domain.Machine) ([]*musterv1.Prospect, error) {
	if len(machines) == 0 {
		return nil, nil
	}
	cloud, err := store.Read(ctx, p.Store, func(r store.Reader) (domain.Cloud, error) { return r.Cloud(machines[0].Cloud) })
	if err != nil {
		return nil, err
	}
	books := clouds.Ledger{Store: p.Store}
	usage, err := books.Usage(ctx, machines[0])
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, siteListTimeout)
	defer cancel()
	var (
		prospects []*musterv1.Prospect
		asked     plugins.Spec
		offer     plugins.Offer
		taken     []plugins.Candidate
	)
	for _, machine := range machines {
		job, err := store.Read(ctx, p.Store, func(r store.Reader) (attempt.Job, error) {
			return clouds.JobFor(r, domain.Provisioning{Key: machine.Key, Machine: &machine})
		})
		job.Spec.Count = len(machines)
		if err == nil && !reflect.DeepEqual(job.Spec, asked) {
			asked = job.Spec
			offer, err = p.offer(ctx, cloud, asked)
			for _, candidate := range taken {
				offer.Candidates = attempt.Without(offer.Candidates, candidate)
			}
		}
		if err != nil {
			return nil, err
		}
		candidate, found, err := attempt.Take(ctx, books, cloud.Name, &offer, attempt.Preference{Usage: usage})
		if err != nil {
			return nil, err
		}
		prospect := &musterv1.Prospect{Machine: string(machine.Key.ID), Zone: candidate.Hardware.Zone}
		switch {
		case !found:
			prospect.Shortfall = cmp.Or(offer.Shortfall, "every node that matches is taken")
		case !candidate.Create:
			prospect.Node = cmp.Or(candidate.Name, candidate.ID)
			fallthrough
		default:
			usage.Add(candidate)
			taken = append(taken, candidate)
		}
		prospects = append(prospects, prospect)
	}
	return prospects, nil
}

// offer asks the plugin that the provisioner uses, so that the two share what it has
// listed. It launches its own only if no leader serves that call.
func (p *Planner) offer(ctx context.Context, cloud domain.Cloud, spec plugins.Spec) (offer plugins.Offer, err error) {
	if leader, _ := p.Replica.Leader(); leader != "" {
		reply, err := peer.Call(ctx, p.Peers, leader, clouds.OfferMethod, clouds.OfferRequest{Cloud: cloud.Name, Spec: spec})
		switch {
		case err != nil:
			p.Logger.DebugContext(ctx, "the leader makes no offer", "error", err)
		case reply.Failure != "":
			return offer, fromCloud(cloud.Name, errors.New(reply.Failure))
		default:
			return reply.Offer, nil
		}
	}
	err = p.Clouds.consultWithin(ctx, siteListTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		offer, err = attempt.Offer(ctx, host, info.Abilities, spec)
		return err
	})
	return offer, err
}
