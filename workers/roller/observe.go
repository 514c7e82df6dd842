package roller

import (
	"context"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file fills in a View.

func readViews(r store.Reader) ([]View, error) {
	operations, err := r.UnfinishedRolling()
	if err != nil {
		return nil, err
	}
	views := make([]View, len(operations))
	for i, operation := range operations {
		if views[i], err = readView(r, operation); err != nil {
			return nil, err
		}
	}
	return views, nil
}

func readView(r store.Reader, operation store.RollingOperation) (View, error) {
	v := View{RollingOperation: operation, Machines: map[domain.MachineID]Machine{}, Timers: map[domain.TaskID]Timers{}}
	hasController := false
	for _, task := range v.Tasks {
		if task.Status.Ended() {
			continue
		}
		machine, err := r.Machine(domain.MachineKey{Model: v.Model, ID: task.Machine})
		if domain.IsNotFound(err) {
			continue
		} else if err != nil {
			return v, err
		}
		hasController = hasController || machine.Controller != nil
		if task.UnderWay() {
			err = v.readInFull(r, machine)
		} else if _, known := v.Machines[task.Machine]; !known {
			v.Machines[task.Machine] = Machine{Machine: machine}
		}
		if err != nil {
			return v, err
		}
	}
	var err error
	if hasController {
		v.Cluster.Controllers, err = r.Controllers()
	}
	return v, err
}

// readInFull adds a machine with its units, and its containers with theirs.
func (v *View) readInFull(r store.Reader, record domain.Machine) error {
	units, err := r.UnitsOn(record.Key)
	if err != nil {
		return err
	}
	machine := Machine{Machine: record}
	if machine.Units, err = r.UnitContexts(units); err != nil {
		return err
	}
	if record.BeingReinstalled() {
		provisioning, err := r.Provisioning(record.Key)
		if err != nil {
			return err
		}
		model, err := r.Model(record.Key.Model)
		if err != nil {
			return err
		}
		machine.Attempts, v.ModelName = provisioning.Attempts, model.Name
	}
	containers, err := r.Containers(record.Key)
	if err != nil {
		return err
	}
	for _, container := range containers {
		machine.Containers = append(machine.Containers, container.Key.ID)
		if err := v.readInFull(r, container); err != nil {
			return err
		}
	}
	v.Machines[record.Key.ID] = machine
	return nil
}

// observe adds what is not stored. It comes after the read, so that a controller which answers does so in the boot on record, or a later one.
func (d *Driver) observe(ctx context.Context, v *View) (err error) {
	v.Cluster.Leader = d.Leader.Member()
	traits, _ := v.Kind.Traits()
	var ids []domain.MachineID
	hasController := false
	for _, task := range v.Tasks {
		machine, found := v.Machines[task.Machine]
		if found && task.UnderWay() {
			ids = append(append(ids, task.Machine), machine.Containers...)
		}
		// Which controller is next depends on which are down.
		mayBegin := task.Status == domain.TaskPending && !v.Rolling.Stopped && !traits.NeedsAgent
		hasController = hasController || machine.Controller != nil && (task.UnderWay() || mayBegin)
	}
	if len(ids) > 0 {
		snapshot, err := d.Presence.Snapshot(ctx, v.Model, ids)
		if err != nil {
			return errors.Annotate(err, "asking which agents are attached")
		}
		for _, id := range ids {
			machine := v.Machines[id]
			machine.Presence = snapshot.Of(id)
			v.Machines[id] = machine
		}
	}
	if !hasController {
		return nil
	}
	if v.Cluster.Unreachable, err = d.Unreachable(ctx); err != nil {
		return errors.Annotate(err, "asking which controllers answer")
	}
	v.Cluster.CaughtUp = map[domain.MemberID]bool{}
	for member, health := range d.Leader.Health(v.Cluster.Membership) {
		v.Cluster.CaughtUp[member] = health.CaughtUp && !slices.Contains(v.Cluster.Unreachable, member)
	}
	return nil
}

type taskKey struct {
	model domain.ModelUUID
	id    domain.TaskID
}

// stopwatch is when this leader first saw a task under way, at its step, and at its revision.
type stopwatch struct {
	began, stepped, changed time.Time
	step                    domain.TaskStep
	revision                int
}

// time fills in the views' timers, and forgets the tasks that are no longer under way.
func (d *Driver) time(views []View) {
	now, before := d.Clock.Now(), d.watches
	d.watches = map[taskKey]stopwatch{}
	for _, v := range views {
		for _, task := range v.Tasks {
			if !task.UnderWay() {
				continue
			}
			key := taskKey{v.Model, task.ID}
			watch, seen := before[key]
			if !seen {
				watch.began = now
			}
			if watch.step != task.Progress.Step {
				watch.step, watch.stepped = task.Progress.Step, now
			}
			if watch.revision != task.Revision {
				watch.revision, watch.changed = task.Revision, now
			}
			d.watches[key], v.Timers[task.ID] = watch, Timers{Total: now.Sub(watch.began), InStep: now.Sub(watch.stepped), Unchanged: now.Sub(watch.changed)}
		}
	}
}
