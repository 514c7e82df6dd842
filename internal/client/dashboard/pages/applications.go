package pages

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
)

// mostUnitsListed is how many of an application's units are on the page of all the applications.
const mostUnitsListed = 10

type applications struct {
	Graph        graph
	Applications []applicationView
	// DeployCommand is for a model with no application.
	DeployCommand []phrase
}

type applicationView struct {
	Name           link
	State          badge
	Charm, Message string
	Buttons        []button
	States         []share
	Units          []unitRow
	// MoreUnits is set on the page of all the applications, and the rest on an application's own.
	MoreUnits int
	Pager     pager
	Facts     []fact
	Relations []relationRow
}

// OwnMessage is Message, unless a unit's row has it.
func (a applicationView) OwnMessage() string {
	return when(!slices.ContainsFunc(a.Units, func(unit unitRow) bool { return strings.HasPrefix(unit.Message, a.Message) }), a.Message)
}

type relationRow struct {
	ID                           int64
	Endpoint, Interface, Message string
	Other                        link
}

func applicationBadge(application *musterv1.Application) badge {
	return badge{healthTones[describe.ApplicationHealth(application)], describe.Workload(application.GetStatus())}
}

func applicationsPage(v *view, m Model) Page {
	status, instead := v.status(m)
	if instead != nil {
		return *instead
	}
	content := applications{Graph: relationGraph(m, status.GetApplications()), DeployCommand: v.phrases(`"muster deploy -m ` + m.Name + ` CHARM"`)}
	for _, application := range status.GetApplications() {
		shown, units := viewApplication(m, application), application.GetUnits()
		if len(units) > mostUnitsListed {
			shown.MoreUnits, units = len(units)-mostUnitsListed, describe.WorstFirst(units, describe.UnitHealth)[:mostUnitsListed]
		}
		shown.Units = v.unitRows(m, units)
		content.Applications = append(content.Applications, shown)
	}
	return Page{template: "applications", Title: "Applications", Content: content}
}

func relationGraph(m Model, all []*musterv1.Application) graph {
	boxes := lists.Map(all, func(application *musterv1.Application) box {
		state := applicationBadge(application)
		return box{link: m.application(application.GetName()), State: state, Detail: state.Text + " · " + describe.Scale(application)}
	})
	arrows := lists.Map(describe.Relations(all), func(relation *musterv1.Relation) arrow {
		ends := relation.GetEnds()
		return arrow{
			From: ends[0].GetApplication(), To: ends[len(ends)-1].GetApplication(), Title: describe.Relation(relation), Dashed: relation.GetContainerScoped(),
			Text: joined(shorten(relation.GetInterface()), describe.Life(relation.GetLife())),
		}
	})
	return layOut("The applications; each arrow is a relation, from its provider to its requirer", boxes, arrows)
}

func viewApplication(m Model, application *musterv1.Application) applicationView {
	name, alive := application.GetName(), describe.Life(application.GetLife()) == ""
	return applicationView{
		Name: m.application(name), State: applicationBadge(application), Message: describe.ApplicationMessage(application),
		Charm:  joined(application.GetCharm().GetUrl(), application.GetVersion(), when(application.GetSubordinate(), "subordinate")),
		States: tally(application.GetUnits(), unitBadge),
		Buttons: m.offer(
			m.opens(when(alive && !application.GetSubordinate(), "Scale"), actions.Scale, target(name)),
			m.opens(when(alive, "Configure"), actions.Configure, target(name)),
			m.opens(when(len(application.GetUnits()) > 0, "Run an action"), actions.RunAction, url.Values{applicationField: {name}}),
		),
	}
}

func findApplication(status *musterv1.StatusResponse, name string) *musterv1.Application {
	application, _ := lists.Find(status.GetApplications(), func(a *musterv1.Application) bool { return a.GetName() == name })
	return application
}

func noApplication(name string) Page {
	return notFound(fmt.Sprintf("There is no application %.64q in this model", name), "It may have been removed. The audit log says by whom.")
}

func applicationPage(v *view, m Model) Page {
	status, instead := v.status(m)
	if instead != nil {
		return *instead
	}
	name := v.PathValue("application")
	application := findApplication(status, name)
	if application == nil {
		return noApplication(name)
	}
	content, charm := viewApplication(m, application), application.GetCharm()
	units, pager := paged(v, describe.WorstFirst(application.GetUnits(), describe.UnitHealth))
	content.Units, content.Pager = v.unitRows(m, units), pager
	content.Facts = known(
		fact{Name: "Charm", Value: joined(charm.GetName(), charm.GetOrigin(), charm.GetChannel(), fmt.Sprint("revision ", charm.GetRevision()))},
		fact{Name: "Version", Value: application.GetVersion()},
		fact{Name: "Scale", Value: describe.Scale(application)},
		fact{Name: "Base", Value: application.GetBase()},
		fact{Name: "Constraints", Value: application.GetConstraints()},
		fact{Name: "Exposed", Value: when(application.GetExposed(), "yes")},
		fact{Name: "Trusted", Value: when(application.GetTrusted(), "yes")},
	)
	content.Relations = lists.Map(application.GetRelations(), func(relation *musterv1.Relation) relationRow {
		local, remote := describe.Ends(relation, name)
		return relationRow{
			ID: relation.GetId(), Endpoint: local.GetEndpoint(), Interface: relation.GetInterface(),
			Other:   link{Text: describe.Endpoint(remote), URL: m.application(remote.GetApplication()).URL},
			Message: when(describe.Life(relation.GetLife()) != "", cmp.Or(relation.GetWaiting(), "being removed")),
		}
	})
	return Page{template: "application", Title: name, Content: content}
}
