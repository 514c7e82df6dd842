package containerprovisioner

import (
	"context"
	"encoding/json"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

const callTimeout = time.Minute

// remoteLedger implements attempt.Ledger over the API.
type remoteLedger struct {
	api   musterv1connect.ContainerServiceClient
	agent string
}

func decode[T any](content []byte, err error) (T, error) {
	var value T
	if err == nil {
		err = json.Unmarshal(content, &value)
	}
	return value, err
}

func (l remoteLedger) Job(ctx context.Context, container domain.MachineKey) (attempt.Job, error) {
	response, err := loop.Call(ctx, callTimeout, l.api.GetContainerJob, &musterv1.GetContainerJobRequest{Container: string(container.ID)})
	return decode[attempt.Job](response.GetJob(), err)
}

func (l remoteLedger) Record(ctx context.Context, event domain.Event) error {
	content, err := json.Marshal(event)
	if err == nil {
		_, err = loop.Call(ctx, callTimeout, l.api.RecordContainerEvent, &musterv1.RecordContainerEventRequest{Event: content})
	}
	return err
}

// Usage is empty: one host has nothing to spread over.
func (remoteLedger) Usage(context.Context, domain.Machine) (attempt.Usage, error) {
	return attempt.Usage{}, nil
}

// Reserved is false: each attempt creates its container.
func (remoteLedger) Reserved(context.Context, domain.CloudName, plugins.InstanceID) (bool, error) {
	return false, nil
}

func (l remoteLedger) Boot(ctx context.Context, of domain.Attempt) (attempt.Boot, error) {
	response, err := loop.Call(ctx, callTimeout, l.api.GetContainerBoot, &musterv1.GetContainerBootRequest{Claim: string(of.Claim)})
	boot, err := decode[attempt.Boot](response.GetBoot(), err)
	for i, file := range boot.Files {
		if file.Name == plugins.AgentBinary {
			// The controller's path means nothing here.
			boot.Files[i].Source = l.agent
		}
	}
	return boot, err
}

func (l remoteLedger) attempts(ctx context.Context) ([]domain.Attempt, error) {
	response, err := loop.Call(ctx, callTimeout, l.api.ListContainerAttempts, &musterv1.ListContainerAttemptsRequest{})
	return decode[[]domain.Attempt](response.GetAttempts(), err)
}

func (l remoteLedger) recordStates(ctx context.Context, sightings []domain.ObservedInstance) error {
	content, err := json.Marshal(sightings)
	if err == nil {
		_, err = loop.Call(ctx, callTimeout, l.api.SightContainers, &musterv1.SightContainersRequest{Sightings: content})
	}
	return err
}
