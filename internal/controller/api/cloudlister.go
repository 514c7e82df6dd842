package api

import (
	"context"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

// CloudLister lists the cluster's instances in every cloud, for doctor.
type CloudLister struct {
	Store  *store.Store
	Clouds *CloudReader
	// Lifetime ends when the worker does, and cancels the round that is under way.
	Lifetime context.Context

	rounds singleflight.Group
}

// cloudListings is a listing of every cloud.
type cloudListings struct {
	listings []diagnosis.Listing
	// holdings were read before the listings began.
	holdings diagnosis.Holdings
}

// list makes one round of listings at a time, and shares it among all who ask before
// it ends. It finishes a round even if they hang up, since the cloud would.
func (l *CloudLister) list(ctx context.Context) (cloudListings, error) {
	select {
	case round := <-l.rounds.DoChan("", func() (any, error) { return l.listNow(l.Lifetime) }):
		return round.Val.(cloudListings), round.Err
	case <-ctx.Done():
		return cloudListings{}, ctx.Err()
	}
}

// Wait returns once the last round has stopped its plugins. Lifetime must have ended.
func (l *CloudLister) Wait() {
	_, _, _ = l.rounds.Do("", func() (any, error) { return cloudListings{}, l.Lifetime.Err() })
}

func (l *CloudLister) listNow(ctx context.Context) (cloudListings, error) {
	var cluster domain.Cluster
	var clouds []domain.Cloud
	holdings := diagnosis.Holdings{}
	err := l.Store.View(ctx, func(r store.Reader) (err error) {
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
		return cloudListings{}, err
	}
	listings := make([]diagnosis.Listing, len(clouds))
	var asking sync.WaitGroup
	for i, cloud := range clouds {
		listings[i] = diagnosis.Listing{Cloud: cloud.Name, Endpoint: cloud.Spec.Endpoint}
		asking.Go(func() {
			err := l.Clouds.consultWithin(ctx, pluginhost.ListTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, _ pluginhost.Info) (err error) {
				listings[i].Instances, err = host.List(ctx, cluster.UUID)
				return err
			})
			listings[i].SwitchesPower = l.Clouds.switchesPower(cloud.Name)
			if err != nil {
				listings[i].Fault = err.Error()
			}
		})
	}
	asking.Wait()
	return cloudListings{holdings: holdings, listings: listings}, nil
}
