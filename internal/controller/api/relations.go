package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// RelationService relates a model's applications, shows their data, and records which are exposed.
type RelationService struct {
	Store  *store.Store
	Writer *Writer
}

func (s *RelationService) Integrate(ctx context.Context, request *musterv1.IntegrateRequest) (*musterv1.IntegrateResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command := store.Integrate{Model: setting.Model.UUID}
	if command.Endpoints, err = parseEndpoints(setting, request.GetEndpoints()); err != nil {
		return nil, err
	}
	outcome, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	return &musterv1.IntegrateResponse{Relation: status.Relation(outcome.Relation), Already: outcome.Already}, nil
}

func (s *RelationService) RemoveRelation(ctx context.Context, request *musterv1.RemoveRelationRequest) (*musterv1.RemoveRelationResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command := store.RemoveRelation{Model: setting.Model.UUID, Force: request.GetForce()}
	switch {
	case request.Id == nil:
		command.Endpoints, err = parseEndpoints(setting, request.GetEndpoints())
	case len(request.GetEndpoints()) > 0:
		err = domain.NotValidf("give either a relation's id or its two endpoints, and not both")
	default:
		command.ID = new(domain.RelationID(request.GetId()))
	}
	if err != nil {
		return nil, err
	}
	outcome, err := write(ctx, s.Writer, command)
	if err != nil {
		return nil, err
	}
	return &musterv1.RemoveRelationResponse{Relation: status.Relation(outcome.Relation), Already: outcome.Already, Units: domain.Strings(outcome.Units)}, nil
}

func parseEndpoints(setting store.ModelContext, texts []string) (endpoints [2]domain.EndpointRef, err error) {
	if len(texts) != len(endpoints) {
		return endpoints, domain.NotValidf("a relation has two endpoints, each APPLICATION[:ENDPOINT], and %d were given", len(texts))
	}
	for i, text := range texts {
		if endpoints[i], err = domain.ParseEndpointRef(text); err != nil {
			return endpoints, err
		}
		if name := endpoints[i].Application; standsForControllers(setting, name) {
			return endpoints, domain.NotValidf("%s stands for the controller machines, and has no charm to relate", name)
		}
	}
	return endpoints, nil
}

func (s *RelationService) GetRelationData(ctx context.Context, request *musterv1.GetRelationDataRequest) (*musterv1.GetRelationDataResponse, error) {
	name, err := domain.ParseUnitName(request.GetUnit())
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	response := &musterv1.GetRelationDataResponse{}
	if standsForControllers(setting, name.Application()) {
		return response, nil
	}
	hide := !CallerOf(ctx).SeesSecrets()
	return response, s.Store.View(ctx, func(r store.Reader) error {
		c, err := r.UnitContext(domain.UnitKey{Model: setting.Model.UUID, Name: name})
		if err != nil {
			return err
		}
		for _, in := range c.Relations {
			seen, err := relationAsSeenBy(r, c.Unit, in.Relation, hide)
			if err != nil {
				return err
			}
			response.Relations = append(response.Relations, seen)
		}
		return nil
	})
}

func relationAsSeenBy(r store.Reader, unit domain.Unit, relation domain.Relation, hide bool) (*musterv1.UnitRelation, error) {
	settings := func(data domain.RelationData) map[string]string {
		shown := map[string]string{}
		for key, value := range data.Settings {
			if shown[key] = value; hide {
				shown[key] = config.Hidden
			}
		}
		return shown
	}
	name := unit.Key.Name
	own, entered, err := r.RelationDataOf(relation.Key, domain.DataOwner(name))
	if err != nil {
		return nil, err
	}
	seen := &musterv1.UnitRelation{
		Relation: status.Relation(relation), RelatedUnits: map[string]*musterv1.UnitRelationData{},
		LocalUnit: &musterv1.UnitRelationData{InScope: entered && !own.Departed, Data: settings(own)},
	}
	_, remote := relation.EndsFor(name.Application())
	records, err := r.RelationData(relation.Key, remote.Application, 0)
	for _, data := range records {
		switch other, isUnit := data.Owner.Unit(); {
		case !isUnit:
			seen.ApplicationData = settings(data)
		case other != name && !data.Departed && (!relation.ContainerScoped || data.Principal == unit.Scope()):
			seen.RelatedUnits[string(other)] = &musterv1.UnitRelationData{InScope: true, Data: settings(data)}
		}
	}
	return seen, err
}

func (s *RelationService) Expose(ctx context.Context, request *musterv1.ExposeRequest) (*musterv1.ExposeResponse, error) {
	name, err := domain.ParseApplicationName(request.GetApplication())
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	if standsForControllers(setting, name) {
		return nil, domain.NotValidf("%s stands for the controller machines, and has no endpoints to expose", name)
	}
	to := domain.ExposedTo{Spaces: request.GetTo().GetSpaces(), CIDRs: request.GetTo().GetCidrs()}
	changed, err := write(ctx, s.Writer, store.Expose{
		Application: domain.ApplicationKey{Model: setting.Model.UUID, Name: name}, Unexpose: request.GetUnexpose(), Endpoints: request.GetEndpoints(), To: to,
	})
	return &musterv1.ExposeResponse{Changed: changed}, err
}
