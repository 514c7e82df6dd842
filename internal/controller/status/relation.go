package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Relation describes a relation, without what it waits for.
func Relation(relation domain.Relation) *musterv1.Relation {
	return &musterv1.Relation{
		Id: int64(relation.Key.ID), Life: Life(relation.Life), Interface: relation.Interface, ContainerScoped: relation.ContainerScoped,
		Ends: lists.Map(relation.Ends, func(end domain.RelationEnd) *musterv1.RelationEnd {
			return &musterv1.RelationEnd{Application: string(end.Application), Endpoint: end.Name, Role: string(end.Role)}
		}),
	}
}

// addRelations completes the description of an application that has its units and their status.
func (v View) addRelations(described *musterv1.Application, application domain.Application, w Workloads) {
	for _, relation := range w.Relations[application.Key.Name] {
		shown := Relation(relation)
		if relation.Life != domain.Alive {
			shown.Waiting = v.RelationWaiting(relation, w)
		}
		described.Relations = append(described.Relations, shown)
	}
	if len(described.GetUnits()) > 0 {
		return
	}
	dying, hasDying := lists.Find(w.Relations[application.Key.Name], func(r domain.Relation) bool { return r.Life != domain.Alive })
	beside := slices.ContainsFunc(w.Relations[application.Key.Name], func(r domain.Relation) bool {
		return r.ContainerScoped && !r.IsPeer() && r.Life == domain.Alive
	})
	switch {
	case application.Life != domain.Alive && hasDying:
		described.Status = workload(workloadMaintenance, fmt.Sprintf("being removed, after relation %s: %s", dying, v.RelationWaiting(dying, w)), application.Since)
	case application.Life != domain.Alive || !application.Subordinate:
	case beside:
		described.Status = workload(workloadWaiting, "waiting for a principal unit to enter its relation", application.Since)
	default:
		described.Status = workload(workloadWaiting, "waiting for a relation to a principal; to add one: "+
			command(&v, "integrate", application.Key.Name+" APPLICATION"), application.Since)
	}
}

// RelationWaiting says what a dying relation waits for, and what to type.
func (v View) RelationWaiting(relation domain.Relation, w Workloads) string {
	units := w.Leaving[relation.Key.ID]
	switch {
	case len(units) == 0:
		return "no unit is left in it, so it goes in a moment"
	case relation.Forced:
		return "its removal was forced, so it goes within a minute, even if a hook fails or hangs"
	}
	down := func(unit domain.Unit) bool { return v.AgentDown(*w.Machines[unit.Machine].Machine) }
	// The unit that is named is the likeliest to need an operator.
	unit, found := lists.Find(units, func(unit domain.Unit) bool { return unit.Failure != nil && unit.Resolution == nil && !down(unit) })
	if !found {
		held := func(unit domain.Unit) bool {
			_, inAction := unit.StartedTask()
			return down(unit) || inAction || unit.Running != nil || unit.Obstacle != ""
		}
		if unit, found = lists.Find(units, held); !found {
			unit = units[0]
		}
	}
	name := unit.Key.Name
	local, _ := relation.EndsFor(name.Application())
	last := domain.RelationBroken
	if relation.IsPeer() {
		last = domain.RelationDeparted
	}
	var reason string
	switch task, inAction := unit.StartedTask(); {
	case down(unit):
		reason = fmt.Sprintf("%s, but the agent of machine %s is down", name, unit.Machine)
	case unit.Failure != nil && unit.Resolution == nil:
		reason = fmt.Sprintf("%s, whose %s hook%s has failed. To try it again: %s. To skip it: %s", name, unit.Failure.Hook.Name(), about(unit.Failure.Hook),
			command(&v, "resolved", name), command(&v, "resolved --no-retry", name))
	case inAction:
		reason = fmt.Sprintf("%s, which is running action %s. To stop that: %s", name, task.Action, command(&v, "cancel-task", fmt.Sprint(task.ID)))
	case unit.Running != nil:
		reason = fmt.Sprintf("%s, in its %s", name, runningSince(*unit.Running))
	case unit.Obstacle != "":
		reason = fmt.Sprintf("%s, which cannot run hooks: %s", name, unit.Obstacle)
	case w.Machines[unit.Machine].Machine.Held && unit.Life != domain.Alive:
		reason = fmt.Sprintf("%s, which runs no teardown hook while machine %s is held", name, unit.Machine)
	default:
		reason = fmt.Sprintf("%s, which has yet to run its %s-%s hook", name, local.Name, last)
	}
	if len(units) > 1 {
		reason = fmt.Sprintf("%d units, among them %s", len(units), reason)
	}
	return fmt.Sprintf("waiting for %s. To wait for no hook: %s", reason, command(&v, "remove-relation --force", strconv.Itoa(int(relation.Key.ID))))
}

func isOfRelation(hook domain.Hook) bool {
	return slices.Contains([]domain.HookKind{domain.RelationCreated, domain.RelationJoined, domain.RelationChanged, domain.RelationDeparted, domain.RelationBroken}, hook.Kind)
}

// inRelation names the relation in which a unit owes hooks. Only its agent knows which hooks those are.
func (u unitView) inRelation(owed domain.Hook) string {
	name := fmt.Sprint("relation ", owed.Relation.ID)
	if in, found := lists.Find(u.Relations, func(in domain.UnitRelation) bool { return in.Key.ID == owed.Relation.ID }); found {
		name += " (" + in.String() + ")"
	}
	switch owed.Kind {
	case domain.RelationCreated:
		return "entering " + name
	case domain.RelationDeparted, domain.RelationBroken:
		return "leaving " + name
	default:
		return "catching up in " + name
	}
}

// relationProgress follows inRelation with what, if anything, keeps the unit from its next hook.
func (u unitView) relationProgress() string {
	switch unit, holder := u.Unit, u.lockHolder; {
	case unit.Running != nil:
		return "; waiting for the " + runningSince(*unit.Running)
	case unit.Obstacle != "":
		return ", but cannot run hooks: " + unit.Obstacle
	case holder != nil:
		return fmt.Sprintf("; waiting for the lock of machine %s, held by %s for its %s", unit.Machine, holder.Key.Name, runningSince(*holder.Running))
	default:
		return ""
	}
}

// about names the other party to a relation hook, to follow the word "hook". It is empty for any other hook.
func about(hook domain.Hook) string {
	if other := cmp.Or(string(hook.Relation.RemoteUnit), string(hook.Relation.RemoteApplication)); other != "" {
		return " for " + other
	}
	return ""
}

func exposedEndpoints(exposure *domain.Exposure) map[string]*musterv1.ExposedEndpoint {
	if exposure == nil {
		return nil
	}
	described := map[string]*musterv1.ExposedEndpoint{}
	for endpoint, to := range exposure.Endpoints {
		described[endpoint] = &musterv1.ExposedEndpoint{Spaces: to.Spaces, Cidrs: to.CIDRs}
	}
	return described
}
