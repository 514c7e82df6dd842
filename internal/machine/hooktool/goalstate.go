package hooktool

import (
	"cmp"
	"context"

	"github.com/juju/errors"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

type goal struct {
	Status string `json:"status" yaml:"status"`
	Since  string `json:"since" yaml:"since"`
}

// goals is by the name of a unit or an application.
type goals map[string]goal

func (g goals) add(name, status string, life musterv1.Life, since *timestamppb.Timestamp) {
	if life != musterv1.Life_LIFE_ALIVE {
		status = "dying"
	}
	g[name] = goal{Status: status, Since: since.AsTime().Format("2006-01-02 15:04:05Z")}
}

func (g goals) addUnits(application *musterv1.Application) {
	for _, unit := range application.GetUnits() {
		since := cmp.Or(unit.GetWorkload().GetSince(), unit.GetAgent().GetSince())
		g.add(unit.GetName(), string(reportedStatus(unit.GetWorkload()).State), unit.GetLife(), since)
	}
}

func goalState(c *Context, _ *pflag.FlagSet) action {
	return func(ctx context.Context, _ []string, _ Files) (any, error) {
		reply, err := c.config.Unit.Application(ctx, true)
		if err != nil {
			return nil, errors.Annotate(err, "cannot read the goal state")
		}
		units, relations := goals{}, map[string]goals{}
		units.addUnits(reply.GetApplication())
		for endpoint, related := range reply.GetRelated() {
			remote := goals{}
			for _, application := range related.GetApplications() {
				// As in Juju, peers are listed only under units.
				if application.GetName() != string(c.unitName().Application()) {
					remote.add(application.GetName(), "joined", application.GetLife(), application.GetStatus().GetSince())
					remote.addUnits(application)
					relations[endpoint] = remote
				}
			}
		}
		return map[string]any{"units": units, "relations": relations}, nil
	}
}
