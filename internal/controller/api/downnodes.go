package api

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

// This file finds what a removal needs to know to quarantine the nodes of down machines.

// censusTimeout keeps a slow cloud from holding up a removal.
const censusTimeout = 5 * time.Second

// downMachines returns those of some machines whose agents are down, if the state's format can quarantine their nodes.
func (s *MachineService) downMachines(ctx context.Context, setting store.ModelContext, ids []domain.MachineID) ([]domain.MachineID, error) {
	down, err := findDown(ctx, s.Store, s.Observer, setting, ids)
	if err != nil {
		return nil, err
	}
	return down, s.Clouds.countNodes(ctx, s.Writer, setting, len(down))
}

// downMachines is [MachineService.downMachines] for the machines that would go with some units.
func (s *ApplicationService) downMachines(ctx context.Context, setting store.ModelContext, command store.RemoveUnits) ([]domain.MachineID, error) {
	if !domain.HasNodes(setting.Cloud.Description.Traits) {
		return nil, nil
	}
	// The command itself is refused for the same reason, which the audit log then has.
	plan, err := writeOrTry(ctx, s.Writer, true, command)
	if err != nil && !domain.IsRefusal(err) {
		return nil, err
	}
	down, err := findDown(ctx, s.Store, s.Observer, setting, lists.Map(plan.Machines, func(r store.Removal) domain.MachineID { return r.ID }))
	if err != nil {
		return nil, err
	}
	return down, s.Clouds.countNodes(ctx, s.Writer, setting, len(down))
}

func findDown(ctx context.Context, state *store.Store, observer *Observer, setting store.ModelContext, ids []domain.MachineID) ([]domain.MachineID, error) {
	hasFormat, err := store.Read(ctx, state, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if !hasFormat || len(ids) == 0 || !domain.HasNodes(setting.Cloud.Description.Traits) {
		return nil, err
	}
	agents, err := observer.Presence.Snapshot(ctx, setting.Model.UUID, ids)
	return lists.Filter(ids, func(id domain.MachineID) bool { return !id.IsContainer() && agents.Of(id).Down() }), err
}

// countNodes notes all the cloud's free nodes, if those that are known are too few for some more to be quarantined.
func (c *CloudReader) countNodes(ctx context.Context, writer *Writer, setting store.ModelContext, more int) error {
	if more == 0 || !domain.HasNodes(setting.Cloud.Description.Traits) {
		return nil
	}
	ledger := clouds.Ledger{Store: c.Store, Proposer: writer.Proposer}
	if near, err := ledger.NearLimit(ctx, setting.Cloud.Name, more, c.Clock.Now()); !near {
		return err
	}
	arches, err := store.Read(ctx, c.Store, store.Reader.Arches)
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	spec := domain.Machine{}.Spec(setting.Model.EffectiveConfig(setting.Cluster), setting.Cloud.Description, arches)
	offer, _, err := c.offer(asking, setting.Cloud, attempt.AnyNode(spec))
	if err != nil {
		// A removal must not depend on the cloud, and a low count only makes the limit stricter.
		c.Logger.WarnContext(ctx, "cannot count the cloud's free nodes", "cloud", setting.Cloud.Name, "error", err)
	}
	return ledger.NoteOffer(ctx, setting.Cloud.Name, offer.Candidates, c.Clock.Now())
}
