package apiserver

import (
	"context"
	"encoding/json"
	"slices"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func init() {
	registerService(v1.NewContainerServiceHandler, map[string]audience{
		v1.ContainerServiceWatchContainersProcedure:       agents,
		v1.ContainerServiceGetContainerJobProcedure:       agents,
		v1.ContainerServiceRecordContainerEventProcedure:  agents,
		v1.ContainerServiceGetContainerBootProcedure:      agents,
		v1.ContainerServiceListContainerAttemptsProcedure: agents,
		v1.ContainerServiceSightContainersProcedure:       agents,
	})
}

// maxContainerReport bounds what a host can have stored with one call.
const maxContainerReport = 64 << 10

// errNotYours is the same whether or not the thing exists.
var errNotYours = domain.Forbiddenf("an agent may touch only its own containers")

func checkOwnContainer(ctx context.Context, key domain.MachineKey) error {
	if _, err := domain.ParseMachineID(string(key.ID)); err != nil || !key.ID.IsContainer() || key.Host() != callerOf(ctx).Machine {
		return errNotYours
	}
	return nil
}

func decodeReport[T any](content []byte) (report T, err error) {
	if len(content) > maxContainerReport {
		return report, domain.NotValidf("the report is longer than %d bytes", maxContainerReport)
	}
	return report, invalid(json.Unmarshal(content, &report))
}

// hostLedger is up to date: the host may have written through another controller.
func (s *server) hostLedger(ctx context.Context) (clouds.Ledger, error) {
	return clouds.Ledger{Store: s.store, Proposer: s.Replica, Blobs: s.Blobs}, s.Replica.Sync(ctx)
}

func (s *server) GetContainerJob(ctx context.Context, request *musterv1.GetContainerJobRequest) (*musterv1.GetContainerJobResponse, error) {
	key := domain.MachineKey{Model: callerOf(ctx).Machine.Model, ID: domain.MachineID(request.GetContainer())}
	if err := checkOwnContainer(ctx, key); err != nil {
		return nil, err
	}
	books, err := s.hostLedger(ctx)
	if err != nil {
		return nil, err
	}
	job, err := books.Job(ctx, key)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(job)
	return &musterv1.GetContainerJobResponse{Job: content}, err
}

func (s *server) RecordContainerEvent(ctx context.Context, request *musterv1.RecordContainerEventRequest) (*musterv1.RecordContainerEventResponse, error) {
	event, err := decodeReport[domain.Event](request.GetEvent())
	if err != nil {
		return nil, err
	}
	// The store takes any other event only for a claim of the event's machine.
	if err := checkOwnContainer(ctx, event.Machine); err != nil {
		return nil, err
	}
	if event.Kind == domain.EventClaimed && !domain.MayClaim(event.Machine.Host(), event.Claim) {
		return nil, errNotYours
	}
	if event.Kind == domain.EventAbandoned || event.Kind == domain.EventFailed {
		// The host deletes the container once the leader's rows have taken this.
		if err := s.Replica.CheckLeadersRows(ctx); err != nil {
			return nil, connect.NewError(connect.CodeUnavailable, err)
		}
	}
	_, err = store.Do(ctx, s.Replica, store.Progress{Event: event})
	return &musterv1.RecordContainerEventResponse{}, err
}

func (s *server) ownAttempts(ctx context.Context) ([]domain.Attempt, error) {
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.store, func(r store.Reader) ([]domain.Attempt, error) { return r.ContainerAttempts(callerOf(ctx).Machine) })
}

func (s *server) GetContainerBoot(ctx context.Context, request *musterv1.GetContainerBootRequest) (*musterv1.GetContainerBootResponse, error) {
	attempts, err := s.ownAttempts(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(attempts, func(a domain.Attempt) bool { return a.Claim == plugins.Claim(request.GetClaim()) })
	if i < 0 {
		return nil, errNotYours
	}
	if attempts[i].Phase != domain.Acquired {
		return nil, domain.Conflictf("the attempt is not about to start")
	}
	boot, err := clouds.Ledger{Store: s.store, Blobs: s.Blobs}.Boot(ctx, attempts[i])
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(boot)
	return &musterv1.GetContainerBootResponse{Boot: content}, err
}

func (s *server) ListContainerAttempts(ctx context.Context, _ *musterv1.ListContainerAttemptsRequest) (*musterv1.ListContainerAttemptsResponse, error) {
	attempts, err := s.ownAttempts(ctx)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(attempts)
	return &musterv1.ListContainerAttemptsResponse{Attempts: content}, err
}

func (s *server) SightContainers(ctx context.Context, request *musterv1.SightContainersRequest) (*musterv1.SightContainersResponse, error) {
	sightings, err := decodeReport[[]domain.Sighting](request.GetSightings())
	if err != nil {
		return nil, err
	}
	attempts, err := s.ownAttempts(ctx)
	if err != nil {
		return nil, err
	}
	for _, sighting := range sightings {
		if !slices.ContainsFunc(attempts, func(a domain.Attempt) bool { return a.Claim == sighting.Claim }) {
			return nil, errNotYours
		}
	}
	_, err = store.Do(ctx, s.Replica, store.Sight{Sightings: sightings})
	return &musterv1.SightContainersResponse{}, err
}

func (s *server) WatchContainers(ctx context.Context, request *musterv1.WatchContainersRequest, stream *connect.ServerStream[musterv1.WatchContainersResponse]) error {
	agent := callerOf(ctx).Identity
	watch := s.store.Watch(store.Machine(agent.Machine), store.Settings())
	defer watch.Close()
	lostTouch := s.touch.lostForAgent()
	if err := s.Replica.Sync(ctx); err != nil {
		return s.apiError(err)
	}
	for first := true; ; first = false {
		changed, replaced := watch.Take()
		news, err := store.Read(ctx, s.store, func(r store.Reader) (*musterv1.WatchContainersResponse, error) {
			host, held, err := r.Holder(agent.Claim)
			if err != nil {
				return nil, err
			}
			// With no machine changed, a setting has, and any container may be waiting on it.
			return containerNews(r, host, held, request.GetArch(), changed, first || replaced || len(changed) == 0)
		})
		if err != nil {
			return s.apiError(err)
		}
		if err := stream.Send(news); err != nil {
			return err
		}
		select {
		case <-watch.Changed():
		case <-lostTouch:
			return errLostTouch()
		case <-ctx.Done():
			return nil
		}
	}
}
