package pages

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

type controllers struct {
	Quorum *verdict
	Zones  []controllerZone
	Facts  []fact
}

type controllerZone struct {
	Name, Summary string
	Controllers   []controllerCard
}

type controllerCard struct {
	Machine link
	Host    string
	State   badge
	Leader  bool
	Facts   []fact
	Message string
}

func controllersPage(v *view) Page {
	if !v.seesControllers() {
		page := notFound("You may not see the controllers", fmt.Sprintf("Ask an administrator for read access to model %q.", domain.ControllerModelName))
		page.Status = http.StatusForbidden
		return page
	}
	cluster := v.cluster
	content := controllers{
		Quorum: v.quorum(live.Ask(v.Viewer, live.QuickFindings()).Value),
		Facts: known(
			fact{Name: "Cloud", Value: describe.CloudRegion(cluster.GetCloud(), cluster.GetRegion())},
			fact{Name: "Version", Value: cluster.GetVersion()},
			fact{Name: "Votes wanted", Value: fmt.Sprint(cluster.GetWantedVoters())},
			fact{Name: "Generation", Value: fmt.Sprint(cluster.GetGeneration())},
			fact{Name: "UUID", Value: cluster.GetUuid()},
		),
	}
	for _, zone := range byZone(cluster.GetMachines(), zonesOf(cluster.GetMachines())) {
		votes := len(lists.Filter(zone.machines, func(m *musterv1.Machine) bool { return m.GetController().GetVote() == musterv1.Vote_VOTE_HAS_VOTE }))
		content.Zones = append(content.Zones, controllerZone{Name: zone.name, Summary: count(votes, "vote"), Controllers: lists.Map(zone.machines, v.controllerCard)})
	}
	return Page{template: "controllers", Title: "Controllers", Content: content}
}

func (v *view) controllerCard(m *musterv1.Machine) controllerCard {
	role := m.GetController()
	card := controllerCard{
		Machine: Model{Name: domain.ControllerModelName}.machine(m.GetId()), Host: hostOf(m), State: machineBadge(m),
		Leader: role.GetLeader(), Message: describe.MachineCause(m),
	}
	var lag, maintenance string
	switch {
	case role.GetHaState() == musterv1.HAState_HA_STATE_DOWN, role.GetMember() == "", card.State.Tone == bad:
		lag = "not known"
	case role.GetLag() > 0:
		lag = fmt.Sprintf("%d log entries behind", role.GetLag())
		card.State = badge{warn, "lagging"}
	default:
		lag = "none"
	}
	if period := role.GetMaintenance(); period != nil {
		// The message says for how long.
		maintenance = cmp.Or(when(period.GetMayGoDown(), "it may go down"), "keep it up for now")
		card.State = badge{warn, joined("in maintenance", when(card.State.Tone == bad, card.State.Text))}
	}
	if v.lacksQuorum() || v.Link.State == live.Lost {
		// Only a leader knows which of them answer.
		card.State, card.Leader, lag = badge{idle, "was " + card.State.Text}, false, "not known"
	}
	card.Facts = known(
		fact{Name: "Vote", Value: joined(describe.Vote(m), when(role.GetHaState() == musterv1.HAState_HA_STATE_STANDBY, describe.HA(m)))},
		fact{Name: "Lag", Value: lag},
		fact{Name: "Maintenance", Value: maintenance},
		fact{Name: "Address", Value: addressOf(m)},
		fact{Name: "Version", Value: m.GetAgent().GetVersion()},
	)
	return card
}
