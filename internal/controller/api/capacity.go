package api

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// demand is every machine that would want a node of one cloud once a plan is applied.
type demand struct {
	setting store.ModelContext
	// jobs has the machines that wait already, of any model, and then the plan's new ones.
	jobs  []attempt.Job
	holds map[attempt.Label]domain.ZoneHolds
	// freed are the instances that the plan's removals give back.
	freed []attempt.Freed
	// groups holds the machines that the plan answers for.
	groups map[domain.MachineKey]demandGroup
}

// demandGroup is zero for the machines that are added for units.
type demandGroup struct {
	label       string
	controllers bool
}

// read takes the state as a plan would leave it. hosts are the machines that it adds for units.
func (d *demand) read(after store.Reader, done store.Declared, hosts []domain.Machine) error {
	added := d.noteGroups(done, hosts)
	waiting, err := after.AwaitingNodes(d.setting.Cloud.Name)
	// No other machine can take the node to which one is going back.
	waiting = lists.Filter(waiting, func(p domain.Provisioning) bool { return p.Machine.Reprovisioning.SameNode() == "" })
	if err != nil || !slices.ContainsFunc(waiting, func(p domain.Provisioning) bool { _, planned := d.groups[p.Key]; return planned }) {
		return err
	}
	d.holds = map[attempt.Label]domain.ZoneHolds{}
	for _, isNew := range []bool{false, true} {
		for _, p := range lists.Filter(waiting, func(p domain.Provisioning) bool { return added[p.Key] == isNew }) {
			job, err := clouds.JobFor(after, p)
			label := attempt.LabelOf(*p.Machine)
			if _, known := d.holds[label]; err == nil && !known && p.Machine.Group.OnePerZone {
				d.holds[label], err = after.ZoneHolds(label.Model, label.Name)
			}
			if err != nil {
				return err
			}
			d.jobs = append(d.jobs, job)
		}
	}
	return d.readFreed(after, done.Removals)
}

// readFreed notes the instances and the zones that the plan's removals give back.
func (d *demand) readFreed(after store.Reader, removals []store.Removal) error {
	values, cloud := d.setting.Model.EffectiveConfig(d.setting.Cluster), d.setting.Cloud.Description
	for _, removal := range lists.Filter(removals, func(r store.Removal) bool { return !r.ID.IsContainer() }) {
		p, err := after.Provisioning(domain.MachineKey{Model: d.setting.Model.UUID, ID: removal.ID})
		if err != nil {
			return err
		}
		if label := attempt.LabelOf(*p.Machine); len(d.holds[label]) > 0 {
			d.holds[label] = slices.DeleteFunc(d.holds[label], func(hold domain.ZoneHold) bool { return hold.Machine == removal.ID })
		}
		if current, found := p.Current(); found && current.Phase.Open() && current.Instance.ID != "" && !current.Lost && !removal.KeepInstance {
			pool := p.Machine.Spec(values, cloud, nil).Settings[domain.PoolSetting]
			d.freed = append(d.freed, attempt.Freed{Attempt: current, Pool: pool, Honoured: cloud.Constraints})
		}
	}
	return nil
}

func (d *demand) noteGroups(done store.Declared, hosts []domain.Machine) (added map[domain.MachineKey]bool) {
	d.groups, added = map[domain.MachineKey]demandGroup{}, map[domain.MachineKey]bool{}
	for _, host := range hosts {
		d.groups[host.Key], added[host.Key] = demandGroup{}, true
	}
	for _, entry := range done.Machines {
		if key := (domain.MachineKey{Model: d.setting.Model.UUID, ID: entry.ID}); entry.Fate != declaration.Surplus {
			d.groups[key], added[key] = demandGroup{label: entry.Label}, entry.Fate == declaration.Added
		}
	}
	for _, id := range done.Controllers.Maintained {
		d.groups[domain.MachineKey{Model: d.setting.Cluster.ControllerModel, ID: id}] = demandGroup{controllers: true}
	}
	for _, controller := range done.Controllers.Added {
		d.groups[controller.Key], added[controller.Key] = demandGroup{controllers: true}, true
	}
	return added
}

// capacity gives out the cloud's free nodes as the provisioner would, each once, and says who is left waiting.
func (c *CloudReader) capacity(ctx context.Context, d *demand) (*musterv1.Capacity, error) {
	if len(d.jobs) == 0 {
		return &musterv1.Capacity{}, nil
	}
	ledger := clouds.Ledger{Store: c.Store}
	usage, err := ledger.Usage(ctx, domain.Machine{Key: domain.MachineKey{Model: d.setting.Model.UUID}})
	if err != nil {
		return nil, err
	}
	usage.Promised = nil
	for _, job := range d.jobs {
		if job.Key.Model == d.setting.Model.UUID && job.Machine.Placement.NamesHost() {
			usage.Promised = append(usage.Promised, job.Machine.Placement.Plugin())
		}
	}
	ctx, cancel := context.WithTimeout(ctx, siteListTimeout)
	defer cancel()
	preview := attempt.Preview{Ledger: ledger, Usage: usage, ZoneHolds: d.holds, Freed: d.freed, Offer: c.offerOnce(d.setting.Cloud), Now: c.Clock.Now()}
	choices, err := preview.Choose(ctx, d.jobs)
	if domain.IsRefusal(err) {
		// The rest of the plan is still worth showing.
		return &musterv1.Capacity{Failure: err.Error()}, nil
	}
	return d.summarise(choices), err
}

// offerOnce is offer, and asks the cloud only once for each spec.
func (c *CloudReader) offerOnce(cloud domain.Cloud) func(context.Context, plugins.Spec) (plugins.Offer, time.Duration, error) {
	offers := map[string]plugins.Offer{}
	var requestLifetime time.Duration
	return func(ctx context.Context, spec plugins.Spec) (plugins.Offer, time.Duration, error) {
		key, err := json.Marshal(spec)
		offer, known := offers[string(key)]
		if err == nil && !known {
			offer, requestLifetime, err = c.offer(ctx, cloud, spec)
			offers[string(key)] = offer
		}
		offer.Candidates = slices.Clone(offer.Candidates)
		return offer, requestLifetime, err
	}
}

// summarise leaves out the machines that are not the plan's, of which the caller may know nothing.
func (d *demand) summarise(choices []attempt.Choice) *musterv1.Capacity {
	capacity, shortages := &musterv1.Capacity{}, map[demandGroup]*musterv1.Shortage{}
	for i, choice := range choices {
		key := d.jobs[i].Key
		group, planned := d.groups[key]
		if !planned {
			continue
		}
		if shortages[group] == nil {
			shortages[group] = &musterv1.Shortage{Label: group.label, Controllers: group.controllers}
			capacity.Shortages = append(capacity.Shortages, shortages[group])
		}
		prospect, shortage := wireProspect(key.ID, choice), shortages[group]
		if key.Model == d.setting.Model.UUID {
			capacity.Prospects = append(capacity.Prospects, prospect)
		}
		if shortage.Needed++; choice.Shortfall != nil {
			shortage.Machines = append(shortage.Machines, string(key.ID))
			if !slices.Contains(shortage.GetReasons(), prospect.GetShortfall()) {
				shortage.Reasons = append(shortage.Reasons, prospect.GetShortfall())
			}
		}
	}
	capacity.Shortages = lists.Filter(capacity.GetShortages(), func(s *musterv1.Shortage) bool { return len(s.GetMachines()) > 0 })
	return capacity
}

func wireProspect(machine domain.MachineID, choice attempt.Choice) *musterv1.Prospect {
	prospect := &musterv1.Prospect{Machine: string(machine), Zone: choice.Candidate.Hardware.Zone}
	if choice.Shortfall != nil {
		prospect.Shortfall = cmp.Or(choice.Shortfall.Message, "every node that matches is taken")
	} else if !choice.Candidate.Create {
		prospect.Node = cmp.Or(choice.Candidate.Name, choice.Candidate.ID)
	}
	return prospect
}
