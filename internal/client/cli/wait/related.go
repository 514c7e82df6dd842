package wait

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// Before is a model's applications before a change. It tells the failures that the change
// caused from those that it found, and it has the relations that the change removes.
type Before []*musterv1.Application

// ReadBefore is called ahead of a change to applications. Without --wait it reads nothing.
func (o *Options) ReadBefore(ctx context.Context, conn *command.Conn) (Before, error) {
	if !o.enabled {
		return nil, nil
	}
	return conn.ReadApplications(ctx)
}

// related is what a change to some applications reaches through relations: their peers, the applications
// at the other ends, and those at the other ends of their subordinates' relations. It goes no further, or
// one subordinate that is on every machine would make each command wait for the whole model.
type related struct {
	// whole has the applications of which every unit is reached.
	whole map[string]bool
	// beside has those that are reached only by container-scoped relations. Only their units in principals are.
	beside map[string]bool
	// principals has the changed applications' units, or the principals of those.
	principals map[string]bool
}

// relatedTo takes known from any number of answers, so it may have an application twice.
func relatedTo(changed []string, known []*musterv1.Application) related {
	r := related{whole: map[string]bool{}, beside: map[string]bool{}, principals: map[string]bool{}}
	for _, application := range known {
		if !slices.Contains(changed, application.GetName()) {
			continue
		}
		for _, unit := range application.GetUnits() {
			r.principals[principalOf(unit)] = true
		}
		for _, relation := range application.GetRelations() {
			if other := otherEnd(relation, application.GetName()); relation.GetContainerScoped() {
				r.beside[other] = true
			} else {
				r.whole[other] = true
			}
		}
	}
	for _, application := range known {
		if !application.GetSubordinate() || !r.beside[application.GetName()] {
			continue
		}
		for _, relation := range application.GetRelations() {
			if !relation.GetContainerScoped() {
				r.whole[otherEnd(relation, application.GetName())] = true
			}
		}
	}
	return r
}

func (r related) applications() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(r.whole)), maps.Keys(r.beside))
}

func (r related) has(application string, unit *musterv1.Unit) bool {
	return r.whole[application] || r.beside[application] && r.principals[principalOf(unit)]
}

// principalOf returns a subordinate's principal, or any other unit's own name.
func principalOf(unit *musterv1.Unit) string { return cmp.Or(unit.GetPrincipal(), unit.GetName()) }

// otherEnd returns the application itself for a peer relation.
func otherEnd(relation *musterv1.Relation, application string) string {
	_, remote := describe.Ends(relation, application)
	return remote.GetApplication()
}

// addRelated judges the units that a change reaches, and that the verdict does not have yet.
func (v *Verdict) addRelated(changed []string, before Before, seen []*musterv1.Application) {
	judged := map[string]bool{}
	for _, subject := range v.Subjects {
		judged[subject.Name] = true
	}
	reach, earlier, units := relatedTo(changed, slices.Concat(before, seen)), unitsByName(before...), unitsByName(seen...)
	for _, application := range seen {
		for _, unit := range application.GetUnits() {
			subject := "unit " + unit.GetName()
			if judged[subject] || unit.GetLife() != musterv1.Life_LIFE_ALIVE || !reach.has(application.GetName(), unit) {
				continue
			}
			if reason := whyNotAwaited(unit, earlier[unit.GetName()], units[principalOf(unit)]); reason != "" {
				v.add(subject, Reached, "not waited for, since "+reason)
			} else {
				v.addUnit(unit)
			}
		}
	}
	// A removal has not stalled while a related unit is still at work.
	if v.Stalled != "" && slices.ContainsFunc(v.Subjects, func(s Subject) bool { return s.State == Waiting && !judged[s.Name] }) {
		v.Stalled = ""
	}
}

// whyNotAwaited says why a related unit cannot answer a change, or is "". principal may be the unit itself.
func whyNotAwaited(unit, before, principal *musterv1.Unit) string {
	switch state := principal.GetAgent().GetState(); {
	case stillInError(unit, before):
		return "it was in error already"
	case state == musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST:
		return "its machine is down"
	case unit.GetMachineFailed(), state == musterv1.UnitAgentState_UNIT_AGENT_STATE_ALLOCATING:
		return "it has not started"
	}
	return ""
}

func stillInError(unit, before *musterv1.Unit) bool {
	return unit.GetFailure() != nil && before.GetFailure() != nil
}
