package statuscmd

import (
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

type applicationView struct {
	Charm         string                             `json:"charm" yaml:"charm"`
	Base          baseView                           `json:"base,omitzero" yaml:"base,omitempty"`
	CharmOrigin   string                             `json:"charm-origin" yaml:"charm-origin"`
	CharmName     string                             `json:"charm-name" yaml:"charm-name"`
	CharmRev      int32                              `json:"charm-rev" yaml:"charm-rev"`
	CharmChannel  string                             `json:"charm-channel,omitempty" yaml:"charm-channel,omitempty"`
	CharmVersion  string                             `json:"charm-version,omitempty" yaml:"charm-version,omitempty"`
	Exposed       bool                               `json:"exposed" yaml:"exposed"`
	Life          string                             `json:"life,omitempty" yaml:"life,omitempty"`
	Status        statusBlock                        `json:"application-status" yaml:"application-status"`
	Relations     map[string][]relationView          `json:"relations,omitempty" yaml:"relations,omitempty"`
	SubordinateTo []string                           `json:"subordinate-to,omitempty" yaml:"subordinate-to,omitempty"`
	Units         ordered[domain.UnitName, unitView] `json:"units,omitempty" yaml:"units,omitempty"`
	Version       string                             `json:"version,omitempty" yaml:"version,omitempty"`
	Bindings      map[string]string                  `json:"endpoint-bindings,omitempty" yaml:"endpoint-bindings,omitempty"`
	Refresh       *refreshView                       `json:"refresh,omitempty" yaml:"refresh,omitempty"`
}

type refreshView struct {
	Batch   int32    `json:"batch" yaml:"batch"`
	Turn    []string `json:"turn,omitempty" yaml:"turn,omitempty"`
	Left    []string `json:"left,omitempty" yaml:"left,omitempty"`
	Stopped string   `json:"stopped,omitempty" yaml:"stopped,omitempty"`
}

type unitView struct {
	Workload      statusBlock                        `json:"workload-status" yaml:"workload-status"`
	Agent         statusBlock                        `json:"juju-status" yaml:"juju-status"`
	Leader        bool                               `json:"leader,omitempty" yaml:"leader,omitempty"`
	UpgradingFrom string                             `json:"upgrading-from,omitempty" yaml:"upgrading-from,omitempty"`
	Machine       string                             `json:"machine,omitempty" yaml:"machine,omitempty"`
	OpenPorts     []string                           `json:"open-ports,omitempty" yaml:"open-ports,omitempty"`
	Address       string                             `json:"public-address,omitempty" yaml:"public-address,omitempty"`
	Subordinates  ordered[domain.UnitName, unitView] `json:"subordinates,omitempty" yaml:"subordinates,omitempty"`
	Running       *runningView                       `json:"running,omitempty" yaml:"running,omitempty"`
	Waiting       string                             `json:"waiting,omitempty" yaml:"waiting,omitempty"`
}

type runningView struct {
	Hook  string `json:"hook" yaml:"hook"`
	Since string `json:"since" yaml:"since"`
}

// applicationViews is never nil, so that a model without any has "applications: {}".
func (r report) applicationViews() map[string]applicationView {
	views := map[string]applicationView{}
	for _, application := range r.GetApplications() {
		views[application.GetName()] = r.applicationView(application)
	}
	// As in Juju, a subordinate is under its principal, and not under its own application.
	units, nested := r.nestedUnits()
	var principal *unitView
	for _, unit := range units {
		name, view := domain.UnitName(unit.GetName()), r.unitView(unit)
		if nested[unit.GetName()] {
			view.Machine, principal.Subordinates[name] = "", view
		} else {
			views[string(name.Application())].Units[name], principal = view, view
		}
	}
	return views
}

func (r report) applicationView(application *musterv1.Application) applicationView {
	charm := application.GetCharm()
	view := applicationView{
		Charm: termsafe.Line(charm.GetUrl()), CharmOrigin: charm.GetOrigin(), CharmName: termsafe.Line(charm.GetName()),
		CharmRev: charm.GetRevision(), CharmChannel: termsafe.Line(charm.GetChannel()), CharmVersion: termsafe.Line(charm.GetVersion()),
		Life: describe.Life(application.GetLife()), Status: r.workloadBlock(application.GetStatus()),
		Units: ordered[domain.UnitName, unitView]{}, Version: termsafe.Line(application.GetVersion()), Bindings: map[string]string{},
		Exposed: application.GetExposed(), Relations: relationViews(application), SubordinateTo: subordinateTo(application),
	}
	if strings.HasPrefix(view.Charm, "ch:") {
		// Juju gives the URL only of a local charm.
		view.Charm = view.CharmName
	}
	view.Base.Name, view.Base.Channel, _ = strings.Cut(termsafe.Line(application.GetBase()), "@")
	for endpoint, space := range application.GetBindings() {
		view.Bindings[termsafe.Line(endpoint)] = termsafe.Line(space)
	}
	if refresh := application.GetRefresh(); refresh != nil {
		view.Refresh = &refreshView{Batch: refresh.GetBatch(), Turn: refresh.GetTurn(), Left: refresh.GetLeft(), Stopped: termsafe.Line(refresh.GetStopped())}
	}
	return view
}

func (r report) unitView(unit *musterv1.Unit) *unitView {
	agent := unit.GetAgent()
	view := &unitView{
		Workload: r.workloadBlock(unit.GetWorkload()),
		Agent: statusBlock{
			Current: describe.UnitAgent(agent), Message: termsafe.Line(agent.GetMessage()), Since: r.times.Full(agent.GetSince()),
			Version: termsafe.Line(agent.GetVersion()), Life: describe.Life(unit.GetLife()),
		},
		Leader: unit.GetLeader(), UpgradingFrom: termsafe.Line(unit.GetUpgradingFrom()), Machine: unit.GetMachine(),
		OpenPorts: termsafe.Lines(unit.GetOpenPorts()), Address: termsafe.Line(unit.GetAddress()), Waiting: termsafe.Line(unit.GetWaiting()),
		Subordinates: ordered[domain.UnitName, unitView]{},
	}
	if running := unit.GetRunning(); running != nil {
		view.Running = &runningView{Hook: termsafe.Line(running.GetHook()), Since: r.times.Full(running.GetSince())}
	}
	return view
}

func (r report) workloadBlock(status *musterv1.WorkloadStatus) statusBlock {
	return statusBlock{Current: describe.Workload(status), Message: termsafe.Line(status.GetMessage()), Since: r.times.Full(status.GetSince())}
}
