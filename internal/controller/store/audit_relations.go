package store

import (
	"strconv"

	"github.com/muster-ha/muster/internal/core/domain"
)

// What the audit log shows of the commands about relations. It never has their data.

func (c Integrate) audit(done RelationOutcome, _ int) AuditAction {
	return done.audit("integrate", c.Model, c.Endpoints, nil, false)
}

func (c RemoveRelation) audit(done RelationOutcome, _ int) AuditAction {
	return done.audit("remove-relation", c.Model, c.Endpoints, c.ID, c.Force)
}

// audit names the relation that was found, or else what the user asked for.
func (o RelationOutcome) audit(name string, model domain.ModelUUID, asked [2]domain.EndpointRef, id *domain.RelationID, force bool) AuditAction {
	action := AuditAction{Action: name, Model: model, Units: o.Units}
	var endpoints, number string
	switch {
	case len(o.Relation.Ends) > 0:
		endpoints, id = o.Relation.String(), &o.Relation.Key.ID
		for _, end := range o.Relation.Ends {
			action.Applications = append(action.Applications, end.Application)
		}
	case id == nil:
		endpoints = asked[0].String() + " " + asked[1].String()
		action.Applications = []domain.ApplicationName{asked[0].Application, asked[1].Application}
	}
	if id != nil {
		number = strconv.Itoa(int(*id))
	}
	action.Details = details("endpoints", endpoints, "relation", number, "force", ifSet(force))
	return action
}

func (c Expose) audit(bool, int) AuditAction {
	name := "expose"
	if c.Unexpose {
		name = "unexpose"
	}
	return applicationAction(name, c.Application,
		details("endpoints", domain.JoinIDs(c.Endpoints), "to-spaces", domain.JoinIDs(c.To.Spaces), "to-cidrs", domain.JoinIDs(c.To.CIDRs)))
}
