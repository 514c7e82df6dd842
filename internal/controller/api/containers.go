package api

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// ContainerService is how a host's agent provisions its own containers.
type ContainerService struct {
	Store   *store.Store
	Replica interface {
		SyncProposer
		CheckLeadersRows(ctx context.Context) error
	}
	Blobs   blobs.Dir
	Contact *admission.LeaderContact
}

// maxContainerReport bounds what a host can have stored with one call.
const maxContainerReport = 64 << 10

// errNotYours is the same whether or not the thing exists.
var errNotYours = domain.Forbiddenf("an agent may act only on its own containers")

func checkOwnContainer(ctx context.Context, key domain.MachineKey) error {
	if _, err := domain.ParseMachineID(string(key.ID)); err != nil || !key.ID.IsContainer() || key.Host() != CallerOf(ctx).Machine {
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

func (s *ContainerService) GetContainerJob(ctx context.Context, request *musterv1.GetContainerJobRequest) (*musterv1.GetContainerJobResponse, error) {
	key := domain.MachineKey{Model: CallerOf(ctx).Machine.Model, ID: domain.MachineID(request.GetContainer())}
	if err := checkOwnContainer(ctx, key); err != nil {
		return nil, err
	}
	// The host may have written through another controller.
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	job, err := clouds.Ledger{Store: s.Store, Proposer: s.Replica, Blobs: s.Blobs}.Job(ctx, key)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(job)
	return &musterv1.GetContainerJobResponse{Job: content}, err
}

func (s *ContainerService) RecordContainerEvent(ctx context.Context, request *musterv1.RecordContainerEventRequest) (*musterv1.RecordContainerEventResponse, error) {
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
			return nil, errors.WithType(err, apierror.Unavailable)
		}
	}
	_, err = store.Do(ctx, s.Replica, store.Progress{Event: event})
	return &musterv1.RecordContainerEventResponse{}, err
}

func (s *ContainerService) ownAttempts(ctx context.Context) ([]domain.Attempt, error) {
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.Store, func(r store.Reader) ([]domain.Attempt, error) { return r.ContainerAttempts(CallerOf(ctx).Machine) })
}

func (s *ContainerService) GetContainerBoot(ctx context.Context, request *musterv1.GetContainerBootRequest) (*musterv1.GetContainerBootResponse, error) {
	attempts, err := s.ownAttempts(ctx)
	if err != nil {
		return nil, err
	}
	attempt, found := lists.Find(attempts, func(a domain.Attempt) bool { return a.Claim == plugins.Claim(request.GetClaim()) })
	if !found {
		return nil, errNotYours
	}
	if attempt.Phase != domain.Acquired {
		return nil, domain.Conflictf("the attempt is not about to start")
	}
	boot, err := clouds.Ledger{Store: s.Store, Blobs: s.Blobs}.Boot(ctx, attempt)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(boot)
	return &musterv1.GetContainerBootResponse{Boot: content}, err
}

func (s *ContainerService) ListContainerAttempts(ctx context.Context, _ *musterv1.ListContainerAttemptsRequest) (*musterv1.ListContainerAttemptsResponse, error) {
	attempts, err := s.ownAttempts(ctx)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(attempts)
	return &musterv1.ListContainerAttemptsResponse{Attempts: content}, err
}

func (s *ContainerService) SightContainers(ctx context.Context, request *musterv1.SightContainersRequest) (*musterv1.SightContainersResponse, error) {
	sightings, err := decodeReport[[]domain.ObservedInstance](request.GetSightings())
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
	_, err = store.Do(ctx, s.Replica, store.RecordInstanceStates{Sightings: sightings})
	return &musterv1.SightContainersResponse{}, err
}

func (s *ContainerService) WatchContainers(ctx context.Context, request *musterv1.WatchContainersRequest, stream *connect.ServerStream[musterv1.WatchContainersResponse]) error {
	agent := CallerOf(ctx).Identity
	watch := s.Store.Watch(store.Machine(agent.Machine), store.Settings())
	defer watch.Close()
	lostContact := s.Contact.LostForAgent()
	if err := s.Replica.Sync(ctx); err != nil {
		return err
	}
	for first := true; ; first = false {
		changed, replaced := watch.Take()
		update, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.WatchContainersResponse, error) {
			host, attempt, err := r.Holder(agent.Claim)
			if err != nil {
				return nil, err
			}
			// With no machine changed, a setting has, and any container may be waiting on it.
			return containerUpdate(r, host, attempt, request.GetArch(), changed, first || replaced || len(changed) == 0)
		})
		if err != nil {
			return err
		}
		if err := stream.Send(update); err != nil {
			return err
		}
		select {
		case <-watch.Changed():
		case <-lostContact:
			return admission.ErrLostContact
		case <-ctx.Done():
			return nil
		}
	}
}

// containerUpdate returns what a host needs to know to make containers. attempt is the host's own.
func containerUpdate(r store.Reader, host domain.Machine, attempt domain.Attempt, arch string, changed []domain.MachineKey, all bool) (*musterv1.WatchContainersResponse, error) {
	setting, err := r.ModelContext(host.Key.Model)
	if err != nil {
		return nil, err
	}
	hostCloud, err := r.Cloud(host.Cloud)
	if err != nil {
		return nil, err
	}
	plugin, err := r.Binary(domain.PluginBinary(domain.ContainerType), arch)
	if err != nil && !errors.Is(err, errors.NotFound) {
		return nil, err
	}
	var spaces strings.Builder
	subnetSpaces := map[string]string{}
	for _, space := range setting.Cloud.Spaces {
		for _, subnet := range space.Subnets {
			fmt.Fprintln(&spaces, space.Name, subnet.CIDR)
			subnetSpaces[subnet.CIDR] = space.Name
		}
	}
	values := setting.Model.EffectiveConfig(setting.Cluster)
	model := config.ModelOf(values)
	update := &musterv1.WatchContainersResponse{
		PluginSha256: string(plugin.SHA256),
		CloudConfig:  map[string]string{"container-host": "true", "spaces": spaces.String()},
		Workers:      int32(model.ContainerProvisionWorkers),
		Deployed:     host.Adopted == "" && attempt.Tenure == plugins.Acquired && !hostCloud.Description.Traits.EnrolledHosts,
		ModelConfig:  config.ForContainerHost(values),
		SubnetSpaces: subnetSpaces,
	}
	if proxy := model.AgentProxy(); proxy.IsSet() {
		maps.Copy(update.CloudConfig, map[string]string{"http-proxy": proxy.HTTP, "https-proxy": proxy.HTTPS, "no-proxy": proxy.NoProxy})
	}
	if all {
		ids, err := r.ContainerIDs(host.Key)
		update.Changed = domain.Strings(ids)
		return update, err
	}
	for _, key := range changed {
		if key != host.Key {
			update.Changed = append(update.Changed, string(key.ID))
		}
	}
	return update, nil
}
