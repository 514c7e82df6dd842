package apiserver

import (
	"context"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

// census is a listing of every cloud.
type census struct {
	listings []diagnosis.Listing
	// holdings were read before the listings began.
	holdings diagnosis.Holdings
	err      error
}

// examineClouds notes the claims on both sides of the listings, so that a
// machine that comes or goes meanwhile does not look unknown.
func (s *server) examineClouds(ctx context.Context) ([]diagnosis.Listing, error) {
	taken, err := s.awaitCensus(ctx)
	if err != nil {
		return nil, err
	}
	if callerOf(ctx).stale == nil {
		if err := s.Replica.Sync(ctx); err != nil {
			return nil, err
		}
	}
	attempts, err := store.Read(ctx, s.store, store.Reader.Attempts)
	holdings, listings := maps.Clone(taken.holdings), slices.Clone(taken.listings)
	holdings.Add(attempts)
	for i := range listings {
		listings[i].Holdings = holdings
	}
	return listings, err
}

func (s *server) awaitCensus(ctx context.Context) (census, error) {
	reply := make(chan census, 1)
	select {
	case s.censusWanted <- reply:
	case <-ctx.Done():
		return census{}, ctx.Err()
	}
	select {
	case taken := <-reply:
		return taken, taken.err
	case <-ctx.Done():
		return census{}, ctx.Err()
	}
}

// keepTakingCensuses takes one at a time, for all who ask before it ends. It sees
// each through even if they hang up, since the cloud would.
func (s *server) keepTakingCensuses(ctx context.Context) error {
	for {
		var reply chan<- census
		select {
		case reply = <-s.censusWanted:
		case <-ctx.Done():
			return nil
		}
		for taken := s.takeCensus(ctx); reply != nil; {
			reply <- taken
			select {
			case reply = <-s.censusWanted:
			default:
				reply = nil
			}
		}
	}
}

func (s *server) takeCensus(ctx context.Context) census {
	var cluster domain.Cluster
	var clouds []domain.Cloud
	holdings := diagnosis.Holdings{}
	err := s.store.View(ctx, func(r store.Reader) (err error) {
		if cluster, err = r.Cluster(); err != nil {
			return err
		}
		if clouds, err = r.Clouds(); err != nil {
			return err
		}
		attempts, err := r.Attempts()
		holdings.Add(attempts)
		return err
	})
	if err != nil {
		return census{err: err}
	}
	return census{holdings: holdings, listings: inParallel(clouds, func(cloud domain.Cloud) (diagnosis.Listing, bool) {
		listing := diagnosis.Listing{Cloud: cloud.Name, Endpoint: cloud.Spec.Endpoint}
		err := s.consultWithin(ctx, pluginhost.ListTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, _ pluginhost.Info) (err error) {
			listing.Instances, err = host.List(ctx, cluster.UUID)
			return err
		})
		if err != nil {
			listing.Fault = err.Error()
		}
		return listing, true
	})}
}
