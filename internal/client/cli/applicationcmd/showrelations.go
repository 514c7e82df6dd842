package applicationcmd

import (
	"context"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// relationView has Juju's keys, down to related-units.
type relationView struct {
	ID              int64                       `json:"relation-id" yaml:"relation-id"`
	Endpoint        string                      `json:"endpoint" yaml:"endpoint"`
	RelatedEndpoint string                      `json:"related-endpoint" yaml:"related-endpoint"`
	ApplicationData map[string]string           `json:"application-data" yaml:"application-data"`
	LocalUnit       *relationUnitView           `json:"local-unit,omitempty" yaml:"local-unit,omitempty"`
	RelatedUnits    map[string]relationUnitView `json:"related-units,omitempty" yaml:"related-units,omitempty"`

	RelatedApplication string `json:"related-application" yaml:"related-application"`
	Waiting            string `json:"waiting,omitempty" yaml:"waiting,omitempty"`
}

type relationUnitView struct {
	InScope bool              `json:"in-scope" yaml:"in-scope"`
	Data    map[string]string `json:"data" yaml:"data"`
}

// exposedView has Juju's keys.
type exposedView struct {
	Spaces []string `json:"expose-to-spaces,omitempty" yaml:"expose-to-spaces,omitempty"`
	CIDRs  []string `json:"expose-to-cidrs,omitempty" yaml:"expose-to-cidrs,omitempty"`
}

// viewExposure spells out "everyone" as Juju does.
func viewExposure(application *musterv1.Application) map[string]exposedView {
	views := map[string]exposedView{}
	for endpoint, to := range application.GetExposedEndpoints() {
		view := exposedView{Spaces: to.GetSpaces(), CIDRs: to.GetCidrs()}
		if len(view.Spaces)+len(view.CIDRs) == 0 {
			view.CIDRs = []string{"0.0.0.0/0", "::/0"}
		}
		views[endpoint] = view
	}
	return views
}

// relationFilter is the flags of show-unit that narrow relation-info.
type relationFilter struct {
	endpoint, relatedUnit string
	applicationOnly       bool
}

func addRelationFilter(cmd *cobra.Command) *relationFilter {
	f := &relationFilter{}
	cmd.Flags().StringVar(&f.endpoint, "endpoint", "", "show only the relations of this `endpoint`")
	cmd.Flags().StringVar(&f.relatedUnit, "related-unit", "", "show the relation data of only this related `unit`")
	cmd.Flags().BoolVar(&f.applicationOnly, "app", false, "show only the applications' relation data")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if f.relatedUnit == "" {
			return nil
		}
		return command.UnitNames(cmd, []string{f.relatedUnit})
	}
	return f
}

// read returns a unit's relation-info. That needs quorum, so without it the rest of the unit is shown with a warning.
func (f *relationFilter) read(ctx context.Context, env *command.Env, conn *command.Conn, application *musterv1.Application, unit string) ([]relationView, error) {
	if err := f.checkEndpoint(application); err != nil || len(application.GetRelations()) == 0 {
		return nil, err
	}
	response, err := command.Call(ctx, conn.Relations().GetRelationData, &musterv1.GetRelationDataRequest{Model: conn.Model, Unit: unit})
	if apierror.Unanswered(err) {
		env.Warnf("the relation data of %s is left out: %s", unit, command.Message(err))
		return nil, nil
	}
	return f.view(application.GetName(), response.GetRelations()), err
}

func (f *relationFilter) checkEndpoint(application *musterv1.Application) error {
	var endpoints []string
	for endpoint := range application.GetBindings() {
		endpoints = append(endpoints, endpoint)
	}
	endpoints = sorted(append(endpoints, "", "juju-info"))
	if slices.Contains(endpoints, f.endpoint) {
		return nil
	}
	return errors.Errorf("%s has no endpoint %q; it has %s", application.GetName(), f.endpoint, strings.Join(endpoints[1:], ", "))
}

func (f *relationFilter) view(application string, relations []*musterv1.UnitRelation) (views []relationView) {
	for _, relation := range relations {
		local, remote := describe.Ends(relation.GetRelation(), application)
		_, hasUnit := relation.GetRelatedUnits()[f.relatedUnit]
		if f.endpoint != "" && f.endpoint != local.GetEndpoint() || f.relatedUnit != "" && !hasUnit {
			continue
		}
		view := relationView{
			ID: relation.GetRelation().GetId(), Endpoint: local.GetEndpoint(), RelatedEndpoint: remote.GetEndpoint(),
			ApplicationData: relation.GetApplicationData(), RelatedApplication: remote.GetApplication(), Waiting: relation.GetRelation().GetWaiting(),
		}
		if !f.applicationOnly {
			own := viewRelationUnit(relation.GetLocalUnit())
			view.LocalUnit, view.RelatedUnits = &own, map[string]relationUnitView{}
			for name, data := range relation.GetRelatedUnits() {
				if f.relatedUnit == "" || f.relatedUnit == name {
					view.RelatedUnits[name] = viewRelationUnit(data)
				}
			}
		}
		views = append(views, view)
	}
	return views
}

func viewRelationUnit(data *musterv1.UnitRelationData) relationUnitView {
	return relationUnitView{InScope: data.GetInScope(), Data: data.GetData()}
}
