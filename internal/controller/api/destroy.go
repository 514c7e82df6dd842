package api

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (s *ControllerService) Destroy(ctx context.Context, request *musterv1.DestroyRequest) (*musterv1.DestroyResponse, error) {
	if request.GetDryRun() {
		if err := s.Store.View(ctx, store.Reader.CheckNoLocks); err != nil {
			return nil, err
		}
	}
	left, err := store.Read(ctx, s.Store, readLeftovers)
	if err != nil {
		return nil, err
	}
	// The command goes through every machine on every replica, so a call that only
	// asks how far the drain is does not repeat it.
	if request.GetDryRun() || left.underWay && (!request.GetForce() || !left.awaitsHooks) {
		// Only a call that the audit log records gets the clouds' credentials.
		left.Clouds = nil
		return left.DestroyResponse, nil
	}
	if _, err := write(ctx, s.Writer, store.Destroy{Force: request.GetForce()}); err != nil {
		return nil, err
	}
	left, err = store.Read(ctx, s.Store, readLeftovers)
	return left.DestroyResponse, err
}

type leftovers struct {
	*musterv1.DestroyResponse
	// underWay means that every machine has been ordered to go, and some have yet to.
	underWay bool
	// awaitsHooks means that some machine still has units.
	awaitsHooks bool
}

// readLeftovers sorts everything into what the cluster must still get rid of, and
// what only the client can.
func readLeftovers(r store.Reader) (leftovers, error) {
	controllers, err := r.Controllers()
	if err != nil {
		return leftovers{}, err
	}
	keys, err := r.MachineKeys()
	if err != nil {
		return leftovers{}, err
	}
	names, err := modelNames(r)
	if err != nil {
		return leftovers{}, err
	}
	left, allOrdered := &musterv1.DestroyResponse{Clouds: map[string][]byte{}}, controllers.Cluster.Destroying
	awaitsHooks := false
	for _, key := range keys {
		provisioning, err := r.Provisioning(key)
		if err != nil {
			return leftovers{}, err
		}
		if provisioning.Machine != nil && store.DestroyChanges(*provisioning.Machine, controllers.Membership) {
			allOrdered = false
		}
		remnant, forClient := divideWork(provisioning, controllers.Membership)
		// A controller's units are waited for too.
		switch wait, err := r.UnitWait(key); {
		case err != nil:
			return leftovers{}, err
		case wait != "" && controllers.Cluster.Destroying:
			remnant, awaitsHooks = cmp.Or(remnant, &musterv1.Remnant{}), true
			remnant.Message = wait + "; destroy-controller --force waits for no hook"
		}
		if remnant != nil {
			remnant.Model, remnant.Machine = names[key.Model], string(key.ID)
			left.Remaining = append(left.Remaining, remnant)
		}
		for _, attempt := range forClient {
			cloud, err := r.Cloud(attempt.Cloud)
			if err != nil {
				return leftovers{}, err
			}
			if left.Clouds[string(cloud.Name)], err = json.Marshal(cloud.Spec); err != nil {
				return leftovers{}, err
			}
			instance := &musterv1.HeldInstance{
				Cloud: string(cloud.Name), CloudType: cloud.Description.Type, ModelUuid: string(key.Model), Machine: string(key.ID),
				Claim: string(attempt.Claim), Generation: controllers.Cluster.Generation, CandidateId: attempt.Candidate.ID,
			}
			if attempt.Phase.Open() {
				instance.InstanceId, instance.DisplayName = string(attempt.Instance.ID), attempt.Instance.Name
				instance.Keep = status.KeepsInstance(provisioning, attempt)
			}
			left.Instances = append(left.Instances, instance)
		}
	}
	left.Drained = controllers.Cluster.Destroying && len(left.GetRemaining()) == 0
	return leftovers{DestroyResponse: left, underWay: allOrdered && !left.GetDrained(), awaitsHooks: awaitsHooks}, nil
}

// divideWork says why the cluster is not done with a machine, if it is not, and
// which of its attempts the client is to finish.
func divideWork(p domain.Provisioning, membership domain.Membership) (remnant *musterv1.Remnant, forClient []domain.Attempt) {
	isMember := p.Machine != nil && membership.Has(p.Machine.Member())
	if p.Machine != nil && !isMember {
		remnant = &musterv1.Remnant{Message: "removing"}
	}
	for _, attempt := range p.Attempts {
		switch {
		case isMember && p.Wants(attempt):
			forClient = append(forClient, attempt)
		case !attempt.Phase.Over() && status.KeepsInstance(p, attempt):
			remnant = &musterv1.Remnant{InstanceId: string(attempt.Instance.ID), Message: cmp.Or(attempt.Note, "leaving it running"), Keep: true}
		case !attempt.Phase.Over():
			remnant = &musterv1.Remnant{InstanceId: string(attempt.Instance.ID), Message: cmp.Or(attempt.Note, "releasing")}
		case attempt.Machine.ID.IsContainer():
			// Whatever a late request makes goes with the host.
		case attempt.Doubt.Acquire && attempt.Instance.ID == "":
			remnant = &musterv1.Remnant{Message: "waiting until an unanswered request can no longer take an instance"}
		case attempt.Doubt.Acquire && attempt.Phase == domain.Released:
			// The request is known to have landed once, so one more lookup is enough.
			forClient = append(forClient, attempt)
		}
	}
	return remnant, forClient
}
