package api

import (
	"context"
	"sync"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

// CloudLister lists the cluster's instances in every cloud, for doctor.
type CloudLister struct {
	store  *store.Store
	clouds *CloudReader
	// requests takes the channel on which a caller awaits the listings.
	requests chan chan<- cloudListings
}

// NewCloudLister returns a lister, which answers while Run does.
func NewCloudLister(state *store.Store, clouds *CloudReader) *CloudLister {
	return &CloudLister{store: state, clouds: clouds, requests: make(chan chan<- cloudListings)}
}

// cloudListings is a listing of every cloud.
type cloudListings struct {
	listings []diagnosis.Listing
	// holdings were read before the listings began.
	holdings diagnosis.Holdings
	err      error
}

func (l *CloudLister) list(ctx context.Context) (cloudListings, error) {
	reply := make(chan cloudListings, 1)
	select {
	case l.requests <- reply:
	case <-ctx.Done():
		return cloudListings{}, ctx.Err()
	}
	select {
	case taken := <-reply:
		return taken, taken.err
	case <-ctx.Done():
		return cloudListings{}, ctx.Err()
	}
}

// Run makes one round of listings at a time, and shares it among all who ask before
// it ends. It finishes a round even if they hang up, since the cloud would.
func (l *CloudLister) Run(ctx context.Context) error {
	for {
		var reply chan<- cloudListings
		select {
		case reply = <-l.requests:
		case <-ctx.Done():
			return nil
		}
		for taken := l.listNow(ctx); reply != nil; {
			reply <- taken
			select {
			case reply = <-l.requests:
			default:
				reply = nil
			}
		}
	}
}

func (l *CloudLister) listNow(ctx context.Context) cloudListings {
	var cluster domain.Cluster
	var clouds []domain.Cloud
	holdings := diagnosis.Holdings{}
	err := l.store.View(ctx, func(r store.Reader) (err error) {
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
		return cloudListings{err: err}
	}
	listings := make([]diagnosis.Listing, len(clouds))
	var asking sync.WaitGroup
	for i, cloud := range clouds {
		listings[i] = diagnosis.Listing{Cloud: cloud.Name, Endpoint: cloud.Spec.Endpoint}
		asking.Go(func() {
			err := l.clouds.consultWithin(ctx, pluginhost.ListTimeout, cloud, func(ctx context.Context, host *pluginhost.Host, _ pluginhost.Info) (err error) {
				listings[i].Instances, err = host.List(ctx, cluster.UUID)
				return err
			})
			if err != nil {
				listings[i].Fault = err.Error()
			}
		})
	}
	asking.Wait()
	return cloudListings{holdings: holdings, listings: listings}
}
