package applicationcmd

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// leaderSuffix stands in for the number of whichever unit leads.
const leaderSuffix = "/leader"

// applicationView has Juju's keys, down to endpoint-bindings.
type applicationView struct {
	Charm       string                   `json:"charm,omitempty" yaml:"charm,omitempty"`
	Base        string                   `json:"base,omitempty" yaml:"base,omitempty"`
	Channel     string                   `json:"channel,omitempty" yaml:"channel,omitempty"`
	Constraints describe.ConstraintsView `json:"constraints" yaml:"constraints,omitempty"`
	Principal   bool                     `json:"principal" yaml:"principal"`
	Exposed     bool                     `json:"exposed" yaml:"exposed"`
	ExposedTo   map[string]exposedView   `json:"exposed-endpoints,omitempty" yaml:"exposed-endpoints,omitempty"`
	Remote      bool                     `json:"remote" yaml:"remote"`
	Life        string                   `json:"life" yaml:"life"`
	Bindings    map[string]string        `json:"endpoint-bindings,omitempty" yaml:"endpoint-bindings,omitempty"`

	CharmURL string       `json:"charm-url,omitempty" yaml:"charm-url,omitempty"`
	Trusted  bool         `json:"trusted" yaml:"trusted"`
	Status   statusView   `json:"application-status" yaml:"application-status"`
	Units    []string     `json:"units,omitempty" yaml:"units,omitempty,flow"`
	Refresh  *refreshView `json:"refresh,omitempty" yaml:"refresh,omitempty"`
}

type refreshView struct {
	Batch   int32    `json:"batch" yaml:"batch"`
	Turn    []string `json:"turn,omitempty" yaml:"turn,omitempty,flow"`
	Left    []string `json:"left,omitempty" yaml:"left,omitempty,flow"`
	Stopped string   `json:"stopped,omitempty" yaml:"stopped,omitempty"`
}

type statusView struct {
	Current string `json:"current" yaml:"current"`
	Message string `json:"message,omitempty" yaml:"message,omitempty"`
	Since   string `json:"since,omitempty" yaml:"since,omitempty"`
}

func showApplicationCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show-application <application>...",
		Short:   "Show applications' charms, constraints and bindings",
		Example: "  muster show-application web\n  muster show-application -m controller controller --format json",
		Args:    cobra.MatchAll(command.Needs("application"), command.ApplicationNames),
	}
	output := command.OutputFlags[map[string]applicationView](env, cmd, "yaml", nil)
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		applications, err := viewApplications(ctx, env, conn, args...)
		if err != nil {
			return err
		}
		views := map[string]applicationView{}
		for name, application := range applications {
			if views[name], err = viewApplication(application); err != nil {
				return err
			}
		}
		return output.Write(views)
	})
	return cmd
}

func viewApplication(application *musterv1.Application) (applicationView, error) {
	wanted, err := constraints.Parse(application.GetConstraints())
	revision := application.GetCharm()
	view := applicationView{
		Charm: revision.GetName(), Base: application.GetBase(), Channel: revision.GetChannel(), Constraints: describe.ViewConstraints(wanted),
		Principal: !application.GetSubordinate(), Exposed: application.GetExposed(), ExposedTo: viewExposure(application),
		Life: lifeText(application.GetLife()), Bindings: application.GetBindings(),
		CharmURL: revision.GetUrl(), Trusted: application.GetTrusted(), Status: viewWorkload(application.GetStatus()),
		Units: lists.Map(application.GetUnits(), (*musterv1.Unit).GetName),
	}
	if refresh := application.GetRefresh(); refresh != nil {
		view.Refresh = &refreshView{Batch: refresh.GetBatch(), Turn: refresh.GetTurn(), Left: refresh.GetLeft(), Stopped: refresh.GetStopped()}
	}
	return view, err
}

func lifeText(life musterv1.Life) string { return cmp.Or(describe.Life(life), "alive") }

func viewWorkload(status *musterv1.WorkloadStatus) statusView {
	return statusView{Current: describe.Workload(status), Message: status.GetMessage(), Since: describe.Times(false).Full(status.GetSince())}
}

// unitView has Juju's keys, down to relation-info.
type unitView struct {
	WorkloadVersion string         `json:"workload-version,omitempty" yaml:"workload-version,omitempty"`
	Machine         string         `json:"machine,omitempty" yaml:"machine,omitempty"`
	OpenedPorts     []string       `json:"opened-ports" yaml:"opened-ports"`
	PublicAddress   string         `json:"public-address,omitempty" yaml:"public-address,omitempty"`
	Charm           string         `json:"charm" yaml:"charm"`
	Leader          bool           `json:"leader" yaml:"leader"`
	Life            string         `json:"life" yaml:"life"`
	Relations       []relationView `json:"relation-info,omitempty" yaml:"relation-info,omitempty"`

	Principal string       `json:"principal,omitempty" yaml:"principal,omitempty"`
	Workload  statusView   `json:"workload-status" yaml:"workload-status"`
	Agent     statusView   `json:"juju-status" yaml:"juju-status"`
	Storage   []string     `json:"storage,omitempty" yaml:"storage,omitempty,flow"`
	Waiting   string       `json:"waiting,omitempty" yaml:"waiting,omitempty"`
	Running   *runningView `json:"running-hook,omitempty" yaml:"running-hook,omitempty"`
	Failure   *failureView `json:"failed-hook,omitempty" yaml:"failed-hook,omitempty"`
}

type runningView struct {
	Hook    string `json:"hook" yaml:"hook"`
	Since   string `json:"since" yaml:"since"`
	Elapsed string `json:"elapsed" yaml:"elapsed"`
}

type failureView struct {
	Hook     string   `json:"hook" yaml:"hook"`
	ExitCode int32    `json:"exit-code,omitempty" yaml:"exit-code,omitempty"`
	Reason   string   `json:"reason,omitempty" yaml:"reason,omitempty"`
	At       string   `json:"at" yaml:"at"`
	Tries    int32    `json:"tries" yaml:"tries"`
	NextTry  string   `json:"next-try,omitempty" yaml:"next-try,omitempty"`
	Resolved bool     `json:"resolved,omitempty" yaml:"resolved,omitempty"`
	Output   []string `json:"output,omitempty" yaml:"output,omitempty"`
}

func showUnitCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show-unit <unit>...",
		Short: "Show units, their relation data, and what each is doing or waiting for",
		Long: `Show units. One that has hooks left to run says what it waits for. A hook that has
been running for a while is shown with its time, and a failed one with its exit
code, its last lines of output, and when it is next tried.

relation-info has each relation's data as the unit sees it. A user who may only
read is shown the keys, and not the values.`,
		Example: "  muster show-unit web/0\n  muster show-unit web/leader db/1 --format json\n  muster show-unit web/0 --endpoint db --related-unit db/1",
		Args: cobra.MatchAll(command.Needs("unit"), func(cmd *cobra.Command, args []string) error {
			return command.UnitNames(cmd, lists.Filter(args, func(arg string) bool { return !strings.HasSuffix(arg, leaderSuffix) }))
		}),
	}
	output, filter := command.OutputFlags[map[string]unitView](env, cmd, "yaml", nil), addRelationFilter(cmd)
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		applications, err := viewApplications(ctx, env, conn, wait.ApplicationsOf(args)...)
		if err != nil {
			return err
		}
		views := map[string]unitView{}
		for _, name := range args {
			application := applications[string(domain.UnitName(name).Application())]
			unit, err := findUnit(application, name)
			if err != nil {
				return err
			}
			view := viewUnit(application, unit, time.Now())
			if view.Relations, err = filter.read(ctx, env, conn, application, unit.GetName()); err != nil {
				return err
			}
			views[unit.GetName()] = view
		}
		return output.Write(views)
	})
	return cmd
}

func findUnit(application *musterv1.Application, name string) (*musterv1.Unit, error) {
	wantsLeader := name == application.GetName()+leaderSuffix
	unit, found := lists.Find(application.GetUnits(), func(unit *musterv1.Unit) bool { return unit.GetName() == name || wantsLeader && unit.GetLeader() })
	switch {
	case found:
		return unit, nil
	case wantsLeader:
		return nil, errors.Errorf("%s has no leader at present", application.GetName())
	default:
		names := lists.Abridge(lists.Map(application.GetUnits(), (*musterv1.Unit).GetName), ", ", describe.MaxListed)
		return nil, errors.Errorf("unit %s not found; %s has %s", name, application.GetName(), cmp.Or(names, "no units"))
	}
}

func viewUnit(application *musterv1.Application, unit *musterv1.Unit, now time.Time) unitView {
	times, agent := describe.Times(false), unit.GetAgent()
	view := unitView{
		WorkloadVersion: unit.GetWorkloadVersion(), Machine: unit.GetMachine(), OpenedPorts: append([]string{}, unit.GetOpenPorts()...),
		PublicAddress: unit.GetAddress(), Charm: cmp.Or(unit.GetUpgradingFrom(), application.GetCharm().GetUrl()),
		Leader: unit.GetLeader(), Life: lifeText(unit.GetLife()), Workload: viewWorkload(unit.GetWorkload()),
		Agent:     statusView{Current: describe.UnitAgent(agent), Message: agent.GetMessage(), Since: times.Full(agent.GetSince())},
		Principal: unit.GetPrincipal(), Storage: unit.GetStorage(), Waiting: unit.GetWaiting(),
	}
	if running := unit.GetRunning(); running != nil {
		elapsed := max(now.Sub(running.GetSince().AsTime()), 0).Truncate(time.Second)
		view.Running = &runningView{Hook: running.GetHook(), Since: times.Full(running.GetSince()), Elapsed: elapsed.String()}
	}
	if failure := unit.GetFailure(); failure != nil {
		view.Failure = &failureView{
			Hook: failure.GetHook(), ExitCode: failure.GetExitCode(), Reason: failure.GetReason(), At: times.Full(failure.GetAt()),
			Tries: failure.GetTries(), NextTry: times.Full(failure.GetNextTry()), Resolved: failure.GetResolved(), Output: failure.GetOutput(),
		}
	}
	return view
}
